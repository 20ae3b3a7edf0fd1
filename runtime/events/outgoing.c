#include "events/outgoing.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/hex.h"
#include "base/options.h"
#include "bus/attempt.h"
#include "codec/codec.h"
#include "events/message.h"

#include <unistd.h>

idem_status idem_uuid_new(char uuid[IDEM_UUID_SIZE])
{
    unsigned char bytes[16];
    uuid[0] = '\0';
    if (getentropy(bytes, sizeof bytes) != 0) {
        idem_attempt_tell_parent(NULL, IDEM_ERR_FAILED);
        return IDEM_ERR_FAILED;
    }
    const uint64_t ms = (uint64_t)idem_wall_clock_ms();
    for (size_t i = 0; i < 6; i++)
        bytes[i] = (unsigned char)(ms >> (40 - 8 * i));
    bytes[6] = 0x70 | (bytes[6] & 0x0f); /* the version */
    bytes[8] = 0x80 | (bytes[8] & 0x3f); /* the variant */

    for (size_t i = 0; i < sizeof bytes; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *uuid++ = '-';
        uuid = idem_hex_write(uuid, &bytes[i], 1);
    }
    return IDEM_OK;
}

static bool is_sound(idem_bytes bytes)
{
    return bytes.data || bytes.size == 0;
}

static idem_status check_options(const idem_publish_options *options, const idem_event *event,
                                 idem_error *error)
{
    if (options->id && idem_is_blank_value(idem_text(options->id)))
        return idem_error_set(error, IDEM_ERR_KEY_MISSING, "the event's id is empty");
    if (options->id && strnlen(options->id, IDEM_KEY_MAX + 1) > IDEM_KEY_MAX)
        return idem_error_set(error, IDEM_ERR_KEY_INVALID,
                              "the event's id is longer than the limit of %d bytes", IDEM_KEY_MAX);
    if (!is_sound(options->key))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the key has a size, but no data");
    if (!options->headers != (options->header_count == 0) || options->header_count > INT32_MAX)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "headers and header_count must be set together");

    for (size_t i = 0; i < options->header_count; i++) {
        const idem_header *const header = &options->headers[i];
        if (!header->name || !is_sound(header->value))
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "header %zu lacks its name or its data",
                                  i + 1);
        if (((event || options->id) && idem_header_is(header, IDEM_EVENT_ID_HEADER)) ||
            (event && idem_header_is(header, IDEM_EVENT_TYPE_HEADER)))
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "the header '%s' would be set twice; leave it out of `headers`",
                                  header->name);
    }
    return IDEM_OK;
}

/* Give a message its key and headers. `event` is NULL for a raw one. */
static idem_status address(idem_message *message, const idem_event *event,
                           const idem_publish_options *given, idem_arena *memory, idem_error *error)
{
    idem_publish_options options;
    idem_status status =
        idem_options_read(&options, sizeof options, given, "idem_publish_options", error);
    if (status == IDEM_OK)
        status = check_options(&options, event, error);
    if (status != IDEM_OK)
        return status;

    idem_header *const headers =
        idem_arena_take(memory, (options.header_count + 2) * sizeof *headers);
    char *const uuid = idem_arena_take(memory, IDEM_UUID_SIZE);
    if (!headers || !uuid)
        return idem_error_no_memory(error);
    if (event && !options.id) {
        if (idem_uuid_new(uuid) != IDEM_OK)
            return idem_error_set(error, IDEM_ERR_FAILED,
                                  "the system gives no random numbers for an id");
        options.id = uuid;
    }

    size_t count = 0;
    if (options.id)
        headers[count++] = (idem_header){ IDEM_EVENT_ID_HEADER, idem_text(options.id) };
    if (event)
        headers[count++] = (idem_header){ IDEM_EVENT_TYPE_HEADER, idem_text(event->name) };
    for (size_t i = 0; i < options.header_count; i++)
        headers[count++] = options.headers[i];
    message->key = options.key;
    message->headers = headers;
    message->header_count = count;
    return IDEM_OK;
}

idem_status idem_outgoing_event(idem_message *message, const char *topic, const idem_event *event,
                                const void *payload, const idem_publish_options *options,
                                idem_arena *memory, idem_error *error)
{
    idem_buffer value = { .arena = memory };
    const idem_status status = idem_encode(event->type, payload, &value, error);
    *message = (idem_message){ .topic = topic, .value = idem_buffer_bytes(&value) };
    return status == IDEM_OK ? address(message, event, options, memory, error) : status;
}

idem_status idem_outgoing_raw(idem_message *message, const char *topic, idem_bytes value,
                              const idem_publish_options *options, idem_arena *memory,
                              idem_error *error)
{
    *message = (idem_message){ .topic = topic, .value = value };
    return is_sound(value)
               ? address(message, NULL, options, memory, error)
               : idem_error_set(error, IDEM_ERR_ARGUMENT, "the value has a size, but no data");
}

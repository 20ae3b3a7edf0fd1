/* Turning events into messages, and waiting for the broker to take them. */
#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/hex.h"
#include "base/options.h"
#include "base/thread.h"
#include "bus/attempt.h"
#include "codec/codec.h"
#include "events/message.h"
#include "events/send.h"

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

static idem_status send_all(idem_transport *transport, const idem_message *messages, size_t count,
                            idem_arena *memory, idem_error *error)
{
    const int cancellation = idem_cancellation_off();
    const idem_receipt *const receipts =
        idem_send(transport, messages, count, (idem_send_options){ .chain_keyless = true }, memory);
    idem_cancellation_restore(cancellation);
    if (!receipts)
        return idem_error_no_memory(error);

    const char *cause = NULL;
    bool any_written = false; /* or may be */
    for (size_t i = 0; i < count; i++) {
        cause = cause ? cause : receipts[i].cause;
        any_written |=
            receipts[i].fate == IDEM_FATE_PUBLISHED || receipts[i].fate == IDEM_FATE_UNKNOWN;
    }
    const idem_status status =
        cause
            ? idem_error_set(error, any_written ? IDEM_ERR_ABANDONED : IDEM_ERR_FAILED, "%s", cause)
            : IDEM_OK;
    idem_attempt_tell_parent(NULL, status);
    return status;
}

static idem_status check_target(const idem_transport *transport, const char *topic,
                                idem_error *error)
{
    idem_error_clear(error);
    return transport ? idem_topic_check(topic, "topic", error)
                     : idem_error_set(error, IDEM_ERR_ARGUMENT, "the transport is NULL");
}

/* The caller's structs may be smaller or larger than this library's. */
static const idem_publish_options *nth(const idem_publish_options *options, size_t index)
{
    if (!options)
        return NULL;
    const size_t size = options->size ? (size_t)options->size : sizeof *options;
    return (const void *)((const char *)options + index * size);
}

idem_status idem_publish(idem_transport *transport, const char *topic, const idem_event *event,
                         const void *payloads, size_t count, const idem_publish_options *options,
                         idem_error *error)
{
    idem_status status = check_target(transport, topic, error);
    if (status != IDEM_OK || count == 0)
        return status;
    if (!event || !payloads)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the event is NULL");

    idem_arena memory = { 0 };
    idem_message *const messages = count < SIZE_MAX / sizeof *messages
                                       ? idem_arena_take(&memory, count * sizeof *messages)
                                       : NULL;
    if (!messages)
        return idem_error_no_memory(error);
    for (size_t i = 0; i < count && status == IDEM_OK; i++) {
        idem_buffer value = { .arena = &memory };
        status =
            idem_encode(event->type, (const char *)payloads + i * event->type->size, &value, error);
        messages[i] = (idem_message){ .topic = topic, .value = idem_buffer_bytes(&value) };
        if (status == IDEM_OK)
            status = address(&messages[i], event, nth(options, i), &memory, error);
    }
    if (status == IDEM_OK)
        status = send_all(transport, messages, count, &memory, error);
    idem_arena_free(&memory);
    return status;
}

idem_status idem_publish_raw(idem_transport *transport, const char *topic, idem_bytes value,
                             const idem_publish_options *options, idem_error *error)
{
    idem_status status = check_target(transport, topic, error);
    if (status != IDEM_OK)
        return status;
    if (!is_sound(value))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the value has a size, but no data");

    idem_arena memory = { 0 };
    idem_message message = { .topic = topic, .value = value };
    status = address(&message, NULL, options, &memory, error);
    if (status == IDEM_OK)
        status = send_all(transport, &message, 1, &memory, error);
    idem_arena_free(&memory);
    return status;
}

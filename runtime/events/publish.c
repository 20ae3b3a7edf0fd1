/* Publishing, and waiting for the broker. */
#include "base/arena.h"
#include "base/error.h"
#include "base/thread.h"
#include "bus/attempt.h"
#include "events/message.h"
#include "events/outgoing.h"
#include "events/send.h"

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
    for (size_t i = 0; i < count && status == IDEM_OK; i++)
        status = idem_outgoing_event(&messages[i], topic, event,
                                     (const char *)payloads + i * event->type->size,
                                     nth(options, i), &memory, error);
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

    idem_arena memory = { 0 };
    idem_message message;
    status = idem_outgoing_raw(&message, topic, value, options, &memory, error);
    if (status == IDEM_OK)
        status = send_all(transport, &message, 1, &memory, error);
    idem_arena_free(&memory);
    return status;
}

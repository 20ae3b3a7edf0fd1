/* Adding an event to a handler's transaction. */
#include "bus/call.h"
#include "bus/transaction.h"
#include "events/message.h"
#include "events/outgoing.h"
#include "outbox/row.h"

static idem_status add(idem_call *call, const char *topic, const idem_event *event,
                       const void *payload, const idem_publish_options *options, idem_arena *memory,
                       idem_error *error)
{
    if (!idem_call_transaction(call) || !call->owner.attempt->running)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "no transaction is open outside its handler");
    if (!call->engine->methods.emit)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "its store has no outbox");
    if (!event || !payload)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the event is NULL");
    idem_message message;
    idem_outbox_row row;
    idem_status status = idem_topic_check(topic, "topic", error);
    if (status == IDEM_OK)
        status = idem_outgoing_event(&message, topic, event, payload, options, memory, error);
    if (status == IDEM_OK)
        status = idem_row_pack(&row, &message, call->engine, memory, error);
    return status == IDEM_OK ? idem_transaction_emit(call->owner.attempt, &row, error) : status;
}

idem_status idem_emit(idem_call *call, const char *topic, const idem_event *event,
                      const void *payload, const idem_publish_options *options)
{
    if (!call)
        return IDEM_ERR_ARGUMENT;
    const char *const name = event ? event->name : "";
    /* Such a handler may have taken effect already, so a retry must not simply run it again. */
    if (!call->command->transactional) {
        call->lacks_event = true;
        return idem_abandon(call, IDEM_ERR_ARGUMENT,
                            "'%s' cannot emit '%s', since it has no transaction; mark its handler "
                            "IDEM_TRANSACTIONAL, on a SQLite or PostgreSQL store",
                            call->command->name, name);
    }

    alignas(max_align_t) unsigned char seed[2048];
    idem_arena memory = idem_arena_seeded(seed, sizeof seed);
    idem_error error;
    const idem_status status = add(call, topic, event, payload, options, &memory, &error);
    idem_arena_free(&memory);
    if (status == IDEM_OK)
        return IDEM_OK;
    call->lacks_event = true;
    return idem_fail(call, (int)status, "'%s' cannot emit '%s': %s", call->command->name, name,
                     error.message);
}

#include "bus/recorder.h"

#include "base/clock.h"
#include "base/thread.h"
#include "bus/engine.h"

#include <poll.h>

bool idem_recorder_open(idem_recorder *recorder, idem_engine *engine)
{
    const idem_store_methods *const methods = &engine->methods;
    *recorder = (idem_recorder){ .engine = engine, .forks = engine->forks };
    while (methods->has_sent && recorder->slot_count < IDEM_RECORDER_CONNECTIONS) {
        idem_connection *const connection = methods->connect(engine->store);
        if (!connection)
            return false;
        connection->store = engine->store;
        if (methods->descriptor(connection) < 0) {
            methods->disconnect(connection, false);
            break;
        }
        recorder->slots[recorder->slot_count++].connection = connection;
    }
    return true;
}

void idem_recorder_close(idem_recorder *recorder)
{
    const idem_engine *const engine = recorder->engine;
    while (recorder->slot_count > 0)
        engine->methods.disconnect(recorder->slots[--recorder->slot_count].connection,
                                   recorder->forks != engine->forks);
}

bool idem_recorder_sends_ahead(const idem_recorder *recorder)
{
    return recorder->slot_count > 0 && recorder->forks == recorder->engine->forks;
}

bool idem_recorder_is_ready(const idem_recorder *recorder)
{
    bool any_free = false;
    for (size_t i = 0; i < recorder->slot_count; i++) {
        const idem_recorder_slot *const slot = &recorder->slots[i];
        if (slot->busy && !recorder->engine->methods.has_sent(slot->connection))
            return false;
        any_free |= !slot->busy;
    }
    return any_free;
}

void idem_recorder_submit(idem_recorder *recorder, idem_op *op)
{
    const idem_engine *const engine = recorder->engine;
    idem_recorder_slot *slot = recorder->slots;
    while (slot->busy)
        slot++;
    slot->busy = true;
    const int cancellation = idem_cancellation_off();
    engine->methods.submit(slot->connection, &op, 1, engine->options.timeout_ms);
    idem_cancellation_restore(cancellation);
}

/* Free connections are watched too, or an outcome could go to one that the server has closed. */
size_t idem_recorder_collect(idem_recorder *recorder, idem_op *answered[IDEM_RECORDER_CONNECTIONS],
                             bool waits)
{
    const idem_store_methods *const methods = &recorder->engine->methods;
    struct pollfd watched[IDEM_RECORDER_CONNECTIONS];
    int patience_ms[IDEM_RECORDER_CONNECTIONS], wait_ms = waits ? -1 : 0;
    for (size_t i = 0; i < recorder->slot_count; i++) {
        idem_connection *const connection = recorder->slots[i].connection;
        watched[i] = (struct pollfd){ .fd = methods->descriptor(connection), .events = POLLIN };
        patience_ms[i] = methods->patience_ms(connection);
        wait_ms = idem_sooner_ms(wait_ms, patience_ms[i]);
    }
    const int cancellation = idem_cancellation_off();
    poll(watched, recorder->slot_count, wait_ms);
    size_t count = 0;
    for (size_t i = 0; i < recorder->slot_count; i++) {
        idem_recorder_slot *const slot = &recorder->slots[i];
        if ((watched[i].revents || patience_ms[i] == 0) &&
            methods->collect(slot->connection, &answered[count], 1) == 1) {
            slot->busy = false;
            count++;
        }
    }
    idem_cancellation_restore(cancellation);
    return count;
}

void idem_recorder_watch(idem_recorder *recorder, const idem_state *state)
{
    /* No handler starts once one is missed, so the list has room for all that were on their way. */
    if (state->unsettled && state->op.kind == IDEM_OP_COMPLETE &&
        recorder->missed_count < sizeof recorder->missed / sizeof *recorder->missed)
        recorder->missed[recorder->missed_count++] = state->op.owner;
}

bool idem_recorder_is_behind(idem_recorder *recorder)
{
    idem_backlog *const backlog = &recorder->engine->keeper.backlog;
    size_t kept = 0;
    for (size_t i = 0; i < recorder->missed_count; i++)
        if (idem_backlog_hurry(backlog, recorder->missed[i]))
            recorder->missed[kept++] = recorder->missed[i];
    recorder->missed_count = kept;
    return kept > 0;
}

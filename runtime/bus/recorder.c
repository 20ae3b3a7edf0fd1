#include "bus/recorder.h"

#include "base/thread.h"
#include "bus/engine.h"
#include "bus/round_trip.h"

#include <poll.h>

bool idem_recorder_open(idem_recorder *recorder, idem_engine *engine)
{
    *recorder = (idem_recorder){ .engine = engine, .forks = engine->forks };
    if (!engine->methods.submit)
        return true;
    recorder->connection = engine->methods.connect(engine->store);
    if (!recorder->connection)
        return false;
    recorder->connection->store = engine->store;
    if (engine->methods.descriptor(recorder->connection) < 0)
        idem_recorder_close(recorder);
    return true;
}

void idem_recorder_close(idem_recorder *recorder)
{
    const idem_engine *const engine = recorder->engine;
    if (recorder->connection)
        engine->methods.disconnect(recorder->connection, recorder->forks != engine->forks);
    recorder->connection = NULL;
}

bool idem_recorder_sends_ahead(const idem_recorder *recorder)
{
    return recorder->connection && recorder->forks == recorder->engine->forks;
}

void idem_recorder_execute(idem_recorder *recorder, idem_op *const *ops, size_t count)
{
    idem_engine *const engine = recorder->engine;
    if (!idem_recorder_sends_ahead(recorder)) {
        idem_pool_execute(&engine->pool, ops, count);
        return;
    }
    const int cancellation = idem_cancellation_off();
    engine->methods.execute(recorder->connection, ops, count, engine->options.timeout_ms);
    idem_cancellation_restore(cancellation);
}

void idem_recorder_submit(idem_recorder *recorder, idem_op *op)
{
    const idem_engine *const engine = recorder->engine;
    const int cancellation = idem_cancellation_off();
    engine->methods.submit(recorder->connection, &op, 1, engine->options.timeout_ms);
    idem_cancellation_restore(cancellation);
}

size_t idem_recorder_collect(idem_recorder *recorder, idem_op *answered[IDEM_RECORDER_AHEAD_MAX],
                             bool waits)
{
    const idem_store_methods *const methods = &recorder->engine->methods;
    idem_connection *const connection = recorder->connection;
    const int cancellation = idem_cancellation_off();
    if (waits)
        poll(&(struct pollfd){ .fd = methods->descriptor(connection), .events = POLLIN }, 1,
             methods->patience_ms(connection));
    const size_t count = methods->collect(connection, answered, IDEM_RECORDER_AHEAD_MAX);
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

/* Dispatching an array of commands, a chunk of claims and a chunk of completions at a time. */
#include "base/clock.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/reply.h"
#include "bus/stages.h"
#include "bus/transaction.h"

#include <stdlib.h>

/* A crash abandons what is claimed ahead or not yet recorded, so both are kept small. */
enum { CHUNK_CALLS = 64, UNRECORDED_MS_MAX = 10, UNRECORDED_BYTES_MAX = 1 << 20 };

typedef struct batch_chunk {
    idem_call *calls;
    idem_job *jobs[CHUNK_CALLS];
    size_t count;
    int64_t waiting_since_ms; /* the whole batch shares one wait_ms */
} batch_chunk;

/* Whether the call's claim met that of another in the chunk. */
static bool follows_sibling(const batch_chunk *chunk, const idem_call *call)
{
    const idem_op *const op = &call->job.ticket.op;
    if (!call->keyed || op->kind != IDEM_OP_CLAIM || op->verdict != IDEM_VERDICT_PENDING)
        return false;
    for (const idem_call *other = chunk->calls; other < chunk->calls + chunk->count; other++)
        if (other != call && other->keyed && other->job.ticket.op.owner == op->record.owner)
            return true;
    return false;
}

static void run_claimed(batch_chunk *chunk)
{
    int64_t recorded_at_ms = 0;
    size_t unrecorded_bytes = 0;
    for (idem_call *call = chunk->calls; call < chunk->calls + chunk->count; call++) {
        if (call->job.ticket.step != IDEM_STEP_RUN)
            continue;
        if (recorded_at_ms == 0)
            recorded_at_ms = idem_now_ms();
        idem_call_run(call);
        unrecorded_bytes += call->keyed ? call->job.ticket.op.outcome.size : 0;
        if (unrecorded_bytes > UNRECORDED_BYTES_MAX ||
            idem_now_ms() - recorded_at_ms > UNRECORDED_MS_MAX) {
            idem_jobs_ask(chunk->jobs, chunk->count);
            recorded_at_ms = 0;
            unrecorded_bytes = 0;
        }
    }
    idem_jobs_ask(chunk->jobs, chunk->count);
}

/* A duplicate asks again once its first occurrence has ended. False if there is none. */
static bool retry_followers(batch_chunk *chunk)
{
    bool any = false;
    for (idem_call *call = chunk->calls; call < chunk->calls + chunk->count; call++) {
        if (call->job.ticket.step == IDEM_STEP_WAIT && follows_sibling(chunk, call)) {
            idem_ticket_retry(&call->job.ticket);
            any = true;
        }
    }
    return any;
}

static void drive_chunk(batch_chunk *chunk, bool together)
{
    while (together) {
        idem_jobs_ask(chunk->jobs, chunk->count);
        run_claimed(chunk);
        together = retry_followers(chunk);
    }
    /* No claim is held now, so what is left may wait, one call after another. */
    for (idem_call *call = chunk->calls; call < chunk->calls + chunk->count; call++) {
        if (call->job.ticket.step >= IDEM_STEP_REPLAY)
            continue;
        call->job.waiting_since_ms = chunk->waiting_since_ms;
        idem_call_drive(call);
        chunk->waiting_since_ms = call->job.waiting_since_ms;
    }
}

static idem_status refuse_all(const idem_command *command, size_t count, void *results,
                              idem_reply *replies, idem_status status, const char *cause)
{
    if (results)
        memset(results, 0, count * command->result_size);
    for (size_t i = 0; i < count; i++)
        idem_reply_refuse(&replies[i], status, "%s", cause);
    return status;
}

idem_status idem_dispatch_many(idem_bus *bus, const idem_command *command, const void *payloads,
                               size_t count, void *results, idem_reply *replies)
{
    if (count == 0)
        return IDEM_OK;
    if (!replies)
        return IDEM_ERR_ARGUMENT;
    if (!bus || !payloads || (!results && command->result_size > 0))
        return refuse_all(command, count, results, replies, IDEM_ERR_ARGUMENT,
                          "the bus, the commands or the results are NULL");

    /* Each transactional call has a transaction of its own. */
    const bool together = !command->transactional && !idem_transaction_current(bus);
    const size_t chunk_calls = !together ? 1 : count < CHUNK_CALLS ? count : CHUNK_CALLS;
    batch_chunk chunk = { .calls = malloc(chunk_calls * sizeof(idem_call)) };
    if (!chunk.calls)
        return refuse_all(command, count, results, replies, IDEM_ERR_MEMORY, "out of memory");

    const unsigned forks = bus->forks;
    idem_status first_error = IDEM_OK;
    for (size_t next = 0; next < count;) {
        for (chunk.count = 0; chunk.count < chunk_calls && next < count; chunk.count++, next++) {
            idem_call *const call = &chunk.calls[chunk.count];
            idem_call_open(call, bus, command, (const char *)payloads + next * command->size,
                           results ? (char *)results + next * command->result_size : NULL,
                           &replies[next]);
            idem_call_begin(call);
            if (call->keyed)
                call->job.forks =
                    forks; /* a handler's forked child leaves the rest to its parent */
            chunk.jobs[chunk.count] = &call->job;
        }
        for (size_t i = 0; i < chunk.count; i++) {
            chunk.calls[i].batch = chunk.calls;
            chunk.calls[i].batch_size = chunk.count;
        }
        drive_chunk(&chunk, together);
        for (size_t i = 0; i < chunk.count; i++) {
            const idem_status status = idem_call_end(&chunk.calls[i]);
            first_error = first_error == IDEM_OK ? status : first_error;
        }
    }
    free(chunk.calls);
    return first_error;
}

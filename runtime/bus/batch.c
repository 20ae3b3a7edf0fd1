/* Dispatching an array of commands, a chunk of claims and a chunk of completions at a time. */
#include "base/clock.h"
#include "base/common.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/reply.h"
#include "bus/stages.h"
#include "bus/transaction.h"

#include <stdlib.h>

/* A crash abandons what is claimed ahead or not yet recorded, so both are kept small. */
enum { CHUNK_CALLS = 64, UNRECORDED_BYTES_MAX = 1 << 20 };

typedef struct batch_chunk {
    idem_call *calls;
    size_t count;
    int64_t waiting_since_ms; /* the whole batch shares one wait_ms */
} batch_chunk;

/* The calls that go to the store together. */
typedef struct batch_round {
    idem_job *jobs[CHUNK_CALLS];
    size_t count;
} batch_round;

/* A duplicate's claim must come after its first occurrence has ended. */
static bool must_follow(const batch_chunk *chunk, const idem_call *call)
{
    bool follows = false;
    for (const idem_call *earlier = chunk->calls; earlier < call; earlier++) {
        const idem_ticket *const ticket = &earlier->job.ticket;
        if (!earlier->keyed || !idem_digest_equal(&ticket->op.id, &call->job.ticket.op.id))
            continue;
        if (ticket->recorded)
            return false;
        follows |= ticket->step == IDEM_STEP_ASK;
    }
    return follows;
}

static void plan_round(const batch_chunk *chunk, batch_round *round)
{
    uint64_t seen[256] = { 0 }; /* a bit for 14 bits of each id, which spares most the search */
    round->count = 0;
    for (idem_call *call = chunk->calls; call < chunk->calls + chunk->count; call++) {
        const idem_ticket *const ticket = &call->job.ticket;
        if (ticket->step == IDEM_STEP_ASK) {
            uint64_t *const word = &seen[ticket->op.id.bytes[0]];
            const uint64_t bit = UINT64_C(1) << ticket->op.id.bytes[1] % 64;
            if ((*word & bit) && must_follow(chunk, call))
                continue;
            *word |= bit;
        }
        if (ticket->step == IDEM_STEP_ASK || ticket->step == IDEM_STEP_RUN)
            round->jobs[round->count++] = &call->job;
    }
}

static void play_round(const batch_round *round)
{
    idem_jobs_ask(round->jobs, round->count);
    int64_t unrecorded_since_ms = 0;
    size_t unrecorded_bytes = 0;
    for (size_t i = 0; i < round->count; i++) {
        idem_call *const call = IDEM_HOLDER(round->jobs[i], idem_call, job);
        if (call->job.ticket.step != IDEM_STEP_RUN)
            continue;
        if (unrecorded_since_ms == 0)
            unrecorded_since_ms = idem_now_ms();
        idem_call_run(call);
        unrecorded_bytes += call->keyed ? call->job.ticket.op.outcome.size : 0;
        if (unrecorded_bytes > UNRECORDED_BYTES_MAX ||
            idem_now_ms() - unrecorded_since_ms > IDEM_UNRECORDED_MS_MAX) {
            idem_jobs_ask(round->jobs, i + 1);
            unrecorded_since_ms = 0;
            unrecorded_bytes = 0;
        }
    }
    idem_jobs_ask(round->jobs, round->count);
}

static void drive_chunk(batch_chunk *chunk, bool together)
{
    while (together) {
        batch_round round;
        plan_round(chunk, &round);
        play_round(&round);
        together = round.count > 0;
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

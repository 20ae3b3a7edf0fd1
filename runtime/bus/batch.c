/* Dispatching an array of commands through a pipeline, a chunk at a time. */
#include "base/common.h"
#include "bus/attempt_private.h"
#include "bus/command.h"
#include "bus/drive.h"
#include "bus/pipeline.h"

#include <stdlib.h>

enum { CHUNK_ITEMS = 64 };

typedef struct item {
    idem_call call;
    struct idem_attempt attempt;
} item;

typedef struct batch {
    idem_bus *bus;
    const idem_command *command;
    const char *payloads;
    char *results;
    idem_reply *replies;
    size_t count;

    idem_status first_error;
    int64_t waiting_since_ms; /* the whole batch shares one wait_ms */
    size_t opened, ended;     /* of the chunk */
    idem_pipeline pipeline;
    item chunk[];
} batch;

/* A duplicate's claim must come after its first occurrence has ended. */
static bool must_follow(const batch *self, const item *duplicate)
{
    bool follows = false;
    for (const item *earlier = self->chunk; earlier < duplicate; earlier++) {
        const idem_state *const state = &earlier->attempt.state;
        if (!earlier->attempt.keyed ||
            !idem_digest_equal(idem_state_id(state), idem_state_id(&duplicate->attempt.state)))
            continue;
        if (state->recorded)
            return false;
        follows |= state->step == IDEM_STEP_ASK;
    }
    return follows;
}

/* Give a turn to each item that can have one. False if none could. */
static bool make_pass(batch *self)
{
    uint64_t seen[256] = { 0 }; /* a bit for 14 bits of each id, which spares most the search */
    struct idem_attempt *turns[CHUNK_ITEMS];
    size_t count = 0;
    for (item *each = self->chunk; each < self->chunk + self->opened; each++) {
        const idem_state *const state = &each->attempt.state;
        if (state->step == IDEM_STEP_ASK) {
            const idem_digest *const id = idem_state_id(state);
            uint64_t *const word = &seen[id->bytes[0]];
            const uint64_t bit = UINT64_C(1) << id->bytes[1] % 64;
            if ((*word & bit) && must_follow(self, each))
                continue;
            *word |= bit;
        } else if (state->step != IDEM_STEP_RUN) {
            continue;
        }
        idem_pipeline_add(&self->pipeline, turns[count++] = &each->attempt);
    }
    for (size_t i = 0; i < count; i++)
        idem_pipeline_take_turn(&self->pipeline, turns[i]);
    idem_pipeline_send(&self->pipeline);
    return count > 0;
}

/* No claim is held now, so what is left may wait, one after another. */
static void wait_for_held_keys(batch *self)
{
    for (item *each = self->chunk; each < self->chunk + self->opened; each++) {
        if (each->attempt.state.step != IDEM_STEP_WAIT)
            continue;
        each->attempt.waiting_since_ms = self->waiting_since_ms;
        idem_attempt_drive(&each->attempt);
        self->waiting_since_ms = each->attempt.waiting_since_ms;
    }
}

static void end_chunk(batch *self)
{
    for (; self->ended < self->opened; self->ended++) {
        const idem_status status = idem_command_end(&self->chunk[self->ended].call);
        self->first_error = self->first_error == IDEM_OK ? status : self->first_error;
    }
}

static void dispatch_all(void *argument)
{
    batch *const self = argument;
    const idem_command *const command = self->command;
    idem_pipeline_enter(&self->pipeline);
    for (size_t next = 0; next < self->count;) {
        for (self->opened = self->ended = 0; self->opened < CHUNK_ITEMS && next < self->count;
             next++) {
            item *const opened = &self->chunk[self->opened++];
            opened->call.owner.attempt = &opened->attempt;
            idem_command_open(&opened->call, self->bus, IDEM_NESTED, command,
                              self->payloads + next * command->size,
                              self->results ? self->results + next * command->result_size : NULL,
                              &self->replies[next]);
            idem_command_begin(&opened->call);
        }
        while (make_pass(self))
            continue;
        wait_for_held_keys(self);
        end_chunk(self);
    }
}

static void unwound(void *argument)
{
    batch *const self = argument;
    idem_pipeline_unwind(&self->pipeline);
    for (item *each = self->chunk; each < self->chunk + self->opened; each++) {
        idem_attempt_cancel(&each->attempt);
        idem_attempt_proceed(&each->attempt);
    }
    end_chunk(self);
    free(self);
}

static idem_status refuse_all(const idem_command *command, size_t count, char *results,
                              idem_reply *replies, idem_status status, const char *cause)
{
    for (size_t i = 0; i < count; i++)
        idem_command_refuse(command, results ? results + i * command->result_size : NULL,
                            &replies[i], status, cause);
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
    batch *const self =
        malloc(sizeof *self + (count < CHUNK_ITEMS ? count : CHUNK_ITEMS) * sizeof(item));
    if (!self)
        return refuse_all(command, count, results, replies, IDEM_ERR_MEMORY, "out of memory");

    *self = (batch){ .bus = bus,
                     .command = command,
                     .payloads = payloads,
                     .results = results,
                     .replies = replies,
                     .count = count };
    idem_pipeline_init(&self->pipeline, bus, NULL);
    idem_guard(dispatch_all, unwound, self);
    const idem_status status = self->first_error;
    free(self);
    return status;
}

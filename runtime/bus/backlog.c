#include "bus/backlog.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/common.h"
#include "bus/round_trip.h"

#include <stdlib.h>

enum {
    BACKLOG_BYTES_MAX = 256 << 20,
    WRITES_PER_CALL = 256,
    PAUSE_MS_MIN = 10,
    PAUSE_MS_MAX = 500,
    /* A claim that was held up in the network gets a few seconds to arrive and be released. */
    MISSES_MAX = 12,
};

/* A state that outlives its attempt, with its own copy of what it points to. */
typedef struct idem_pending_write {
    TAILQ_ENTRY(idem_pending_write) link;
    idem_backlog *backlog;
    size_t size;
    int64_t since_ms;
    int64_t due_ms;
    unsigned misses; /* times that a release found no claim to release */
    idem_state state;
    idem_arena memory;
    idem_error error;
    char text[];
} idem_pending_write;

void idem_backlog_init(idem_backlog *backlog)
{
    TAILQ_INIT(&backlog->writes);
    backlog->bytes = 0;
    backlog->due_ms = INT64_MAX;
}

static void free_write(idem_pending_write *pending)
{
    idem_arena_free(&pending->memory);
    free(pending);
}

void idem_backlog_clear(idem_backlog *backlog)
{
    for (idem_pending_write *pending = TAILQ_FIRST(&backlog->writes), *next; pending;
         pending = next) {
        next = TAILQ_NEXT(pending, link);
        free_write(pending);
    }
    idem_backlog_init(backlog);
}

/* NULL if memory is short or the backlog is at its limit. */
static idem_pending_write *new_write(idem_backlog *backlog, const idem_state *state)
{
    const idem_bytes outcome = state->op.outcome;
    const size_t name_size = strlen(state->op.name) + 1;
    const size_t size = sizeof(idem_pending_write) + name_size + outcome.size;
    idem_pending_write *const pending = backlog->bytes < BACKLOG_BYTES_MAX ? malloc(size) : NULL;
    if (!pending)
        return NULL;

    *pending = (idem_pending_write){ .backlog = backlog, .size = size, .state = *state };
    idem_op *const op = &pending->state.op;
    op->name = memcpy(pending->text, state->op.name, name_size);
    if (outcome.size > 0)
        op->outcome.data = memcpy(pending->text + name_size, outcome.data, outcome.size);
    op->record = (idem_record){ 0 };
    op->memory = &pending->memory;
    op->error = &pending->error;
    return pending;
}

static void make_due(idem_backlog *backlog, idem_pending_write *pending)
{
    pending->due_ms = backlog->due_ms = 0;
    pthread_cond_broadcast(backlog->changed);
}

static void enlist(idem_pending_write *pending)
{
    idem_backlog *const backlog = pending->backlog;
    pending->since_ms = idem_now_ms();
    pthread_mutex_lock(backlog->lock);
    TAILQ_INSERT_TAIL(&backlog->writes, pending, link);
    backlog->bytes += pending->size;
    make_due(backlog, pending);
    pthread_mutex_unlock(backlog->lock);
}

void idem_backlog_add(idem_backlog *backlog, const idem_state *state)
{
    idem_pending_write *const pending = new_write(backlog, state);
    if (pending)
        enlist(pending);
}

/* Whether the write is finished. */
static bool absorb_answer(idem_pending_write *pending)
{
    idem_state *const state = &pending->state;
    idem_state_answered(state);
    idem_notify_raised(pending->backlog->notices, state);
    if (!state->unsettled)
        idem_waiters_wake(pending->backlog->waiters, &state->op.id);
    return !state->unsettled;
}

static _Atomic uint64_t *sent_ahead_slot(idem_backlog *backlog, uint64_t owner)
{
    return &backlog->sent_ahead[owner % (sizeof backlog->sent_ahead / sizeof *backlog->sent_ahead)];
}

bool idem_backlog_send_ahead(idem_backlog *backlog, const idem_state *state, idem_pool *pool)
{
    idem_pending_write *const pending = new_write(backlog, state);
    if (!pending)
        return false;
    idem_op *const op = &pending->state.op;
    *sent_ahead_slot(backlog, op->owner) = op->owner;
    if (idem_pool_send_ahead(pool, op))
        return true;
    free_write(pending);
    return false;
}

void idem_backlog_answered(idem_op *op)
{
    idem_pending_write *const pending = IDEM_HOLDER(op, idem_pending_write, state.op);
    if (absorb_answer(pending))
        free_write(pending);
    else
        enlist(pending);
}

bool idem_backlog_hurry(idem_backlog *backlog, uint64_t owner)
{
    if (*sent_ahead_slot(backlog, owner) == owner)
        return true;
    if (backlog->bytes == 0)
        return false;
    pthread_mutex_lock(backlog->lock);
    idem_pending_write *pending = TAILQ_FIRST(&backlog->writes);
    while (pending && pending->state.op.owner != owner)
        pending = TAILQ_NEXT(pending, link);
    if (pending)
        make_due(backlog, pending);
    pthread_mutex_unlock(backlog->lock);
    return pending != NULL;
}

/* Writes stay listed while they are sent, so that a duplicate can still find them. */
static size_t pick_due(idem_backlog *backlog, int64_t now_ms, idem_op *ops[WRITES_PER_CALL])
{
    size_t count = 0;
    pthread_mutex_lock(backlog->lock);
    backlog->due_ms = INT64_MAX;
    idem_pending_write *pending;
    TAILQ_FOREACH (pending, &backlog->writes, link) {
        if (pending->due_ms <= now_ms && count < WRITES_PER_CALL)
            ops[count++] = &pending->state.op;
        else
            backlog->due_ms = idem_min(backlog->due_ms, pending->due_ms);
    }
    pthread_mutex_unlock(backlog->lock);
    return count;
}

/* A write that stays goes to the back, so that none can starve the rest. */
static void reschedule(idem_backlog *backlog, idem_pending_write *pending, bool finished)
{
    const idem_op *const op = &pending->state.op;
    const idem_verdict verdict = op->verdict;
    pending->misses += verdict == IDEM_VERDICT_NO_RECORD || verdict == IDEM_VERDICT_NOT_OWNER;
    const int64_t now_ms = idem_now_ms();
    const int64_t age_ms = now_ms - pending->since_ms;

    pthread_mutex_lock(backlog->lock);
    TAILQ_REMOVE(&backlog->writes, pending, link);
    if (finished || pending->misses > MISSES_MAX || (uint64_t)age_ms > op->lease_ms + op->ttl_ms) {
        backlog->bytes -= pending->size;
        free_write(pending);
    } else {
        pending->due_ms = now_ms + idem_max(PAUSE_MS_MIN, idem_min(age_ms, PAUSE_MS_MAX));
        backlog->due_ms = idem_min(backlog->due_ms, pending->due_ms);
        TAILQ_INSERT_TAIL(&backlog->writes, pending, link);
    }
    pthread_mutex_unlock(backlog->lock);
}

static bool has_unanswered(idem_backlog *backlog)
{
    pthread_mutex_lock(backlog->lock);
    const idem_pending_write *pending = TAILQ_FIRST(&backlog->writes);
    while (pending && pending->misses > 0)
        pending = TAILQ_NEXT(pending, link);
    pthread_mutex_unlock(backlog->lock);
    return pending != NULL;
}

bool idem_backlog_retry(idem_backlog *backlog, idem_pool *pool, int64_t now_ms)
{
    idem_op *ops[WRITES_PER_CALL];
    const size_t count = pick_due(backlog, now_ms, ops);
    for (size_t i = 0; i < count; i++)
        ops[i]->verdict = IDEM_VERDICT_UNKNOWN;
    idem_pool_execute(pool, ops, count);
    for (size_t i = 0; i < count; i++) {
        idem_pending_write *const pending = IDEM_HOLDER(ops[i], idem_pending_write, state.op);
        reschedule(backlog, pending, absorb_answer(pending));
    }
    return has_unanswered(backlog);
}

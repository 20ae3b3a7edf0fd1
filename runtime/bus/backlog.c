#include "bus/backlog.h"

#include "base/clock.h"
#include "base/common.h"

#include <stdlib.h>

enum {
    BACKLOG_BYTES_MAX = 256 << 20,
    CHORES_PER_CALL = 256,
    PAUSE_MS_MIN = 10,
    PAUSE_MS_MAX = 500,
    /* A claim that was held up in the network gets a few seconds to arrive and be released. */
    MISSES_MAX = 12,
};

void idem_backlog_init(idem_backlog *backlog)
{
    TAILQ_INIT(&backlog->chores);
    backlog->bytes = 0;
    backlog->due_ms = INT64_MAX;
}

static void free_chore(idem_chore *chore)
{
    idem_arena_free(&chore->memory);
    free(chore);
}

void idem_backlog_clear(idem_backlog *backlog)
{
    for (idem_chore *chore = TAILQ_FIRST(&backlog->chores), *next; chore; chore = next) {
        next = TAILQ_NEXT(chore, link);
        free_chore(chore);
    }
    idem_backlog_init(backlog);
}

idem_chore *idem_chore_new(idem_backlog *backlog, const idem_ticket *ticket)
{
    const idem_bytes outcome = ticket->op.outcome;
    const size_t name_size = strlen(ticket->op.name) + 1;
    const size_t size = sizeof(idem_chore) + name_size + outcome.size;
    idem_chore *const chore = backlog->bytes < BACKLOG_BYTES_MAX ? malloc(size) : NULL;
    if (!chore)
        return NULL;

    *chore = (idem_chore){ .backlog = backlog, .size = size, .ticket = *ticket };
    idem_op *const op = &chore->ticket.op;
    op->name = memcpy(chore->text, ticket->op.name, name_size);
    if (outcome.size > 0)
        op->outcome.data = memcpy(chore->text + name_size, outcome.data, outcome.size);
    op->record = (idem_record){ 0 };
    op->memory = &chore->memory;
    op->error = &chore->error;
    return chore;
}

static void make_due(idem_backlog *backlog, idem_chore *chore)
{
    chore->due_ms = backlog->due_ms = 0;
    pthread_cond_signal(backlog->changed);
}

void idem_backlog_add(idem_chore *chore)
{
    idem_backlog *const backlog = chore->backlog;
    chore->since_ms = idem_now_ms();
    pthread_mutex_lock(backlog->lock);
    TAILQ_INSERT_TAIL(&backlog->chores, chore, link);
    backlog->bytes += chore->size;
    make_due(backlog, chore);
    pthread_mutex_unlock(backlog->lock);
}

/* Whether the chore is finished. */
static bool absorb_answer(idem_chore *chore)
{
    idem_ticket *const ticket = &chore->ticket;
    idem_ticket_answered(ticket);
    idem_notify_raised(chore->backlog->notices, ticket);
    if (!ticket->unsettled)
        idem_waiters_wake(chore->backlog->waiters, &ticket->op.id);
    return !ticket->unsettled;
}

static _Atomic uint64_t *sent_ahead_slot(idem_backlog *backlog, uint64_t owner)
{
    return &backlog->sent_ahead[owner % (sizeof backlog->sent_ahead / sizeof *backlog->sent_ahead)];
}

bool idem_backlog_send_ahead(idem_chore *chore, idem_pool *pool)
{
    idem_op *const op = &chore->ticket.op;
    *sent_ahead_slot(chore->backlog, op->owner) = op->owner;
    if (idem_pool_send_ahead(pool, op))
        return true;
    free_chore(chore);
    return false;
}

void idem_backlog_answered(idem_op *op)
{
    idem_chore *const chore = IDEM_HOLDER(op, idem_chore, ticket.op);
    if (absorb_answer(chore))
        free_chore(chore);
    else
        idem_backlog_add(chore);
}

bool idem_backlog_hurry(idem_backlog *backlog, uint64_t owner)
{
    if (*sent_ahead_slot(backlog, owner) == owner)
        return true;
    if (backlog->bytes == 0)
        return false;
    pthread_mutex_lock(backlog->lock);
    idem_chore *chore = TAILQ_FIRST(&backlog->chores);
    while (chore && chore->ticket.op.owner != owner)
        chore = TAILQ_NEXT(chore, link);
    if (chore)
        make_due(backlog, chore);
    pthread_mutex_unlock(backlog->lock);
    return chore != NULL;
}

/* Chores stay listed while they are sent, so that a duplicate can still find them. */
static size_t pick_due(idem_backlog *backlog, int64_t now_ms, idem_op *ops[CHORES_PER_CALL])
{
    size_t count = 0;
    pthread_mutex_lock(backlog->lock);
    backlog->due_ms = INT64_MAX;
    idem_chore *chore;
    TAILQ_FOREACH (chore, &backlog->chores, link) {
        if (chore->due_ms <= now_ms && count < CHORES_PER_CALL)
            ops[count++] = &chore->ticket.op;
        else
            backlog->due_ms = idem_min(backlog->due_ms, chore->due_ms);
    }
    pthread_mutex_unlock(backlog->lock);
    return count;
}

/* A chore that stays goes to the back, so that none can starve the rest. */
static void reschedule(idem_backlog *backlog, idem_chore *chore, bool finished)
{
    const idem_op *const op = &chore->ticket.op;
    const idem_verdict verdict = op->verdict;
    chore->misses += verdict == IDEM_VERDICT_NO_RECORD || verdict == IDEM_VERDICT_NOT_OWNER;
    const int64_t now_ms = idem_now_ms();
    const int64_t age_ms = now_ms - chore->since_ms;

    pthread_mutex_lock(backlog->lock);
    TAILQ_REMOVE(&backlog->chores, chore, link);
    if (finished || chore->misses > MISSES_MAX || (uint64_t)age_ms > op->lease_ms + op->ttl_ms) {
        backlog->bytes -= chore->size;
        free_chore(chore);
    } else {
        chore->due_ms = now_ms + idem_max(PAUSE_MS_MIN, idem_min(age_ms, PAUSE_MS_MAX));
        backlog->due_ms = idem_min(backlog->due_ms, chore->due_ms);
        TAILQ_INSERT_TAIL(&backlog->chores, chore, link);
    }
    pthread_mutex_unlock(backlog->lock);
}

static bool has_unanswered(idem_backlog *backlog)
{
    pthread_mutex_lock(backlog->lock);
    const idem_chore *chore = TAILQ_FIRST(&backlog->chores);
    while (chore && chore->misses > 0)
        chore = TAILQ_NEXT(chore, link);
    pthread_mutex_unlock(backlog->lock);
    return chore != NULL;
}

bool idem_backlog_retry(idem_backlog *backlog, idem_pool *pool, int64_t now_ms)
{
    idem_op *ops[CHORES_PER_CALL];
    const size_t count = pick_due(backlog, now_ms, ops);
    for (size_t i = 0; i < count; i++)
        ops[i]->verdict = IDEM_VERDICT_UNKNOWN;
    idem_pool_execute(pool, ops, count);
    for (size_t i = 0; i < count; i++) {
        idem_chore *const chore = IDEM_HOLDER(ops[i], idem_chore, ticket.op);
        reschedule(backlog, chore, absorb_answer(chore));
    }
    return has_unanswered(backlog);
}

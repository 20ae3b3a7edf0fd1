#include "bus/transaction.h"

#include "base/common.h"
#include "base/thread.h"
#include "bus/round_trip.h"

/* The ending of a joined attempt, whose fate is that of the outermost transaction. */
typedef struct idem_uncommitted {
    struct idem_uncommitted *next;
    idem_state state;
} idem_uncommitted;

static struct idem_attempt *outermost(struct idem_attempt *attempt)
{
    while (attempt->level.enclosing)
        attempt = attempt->level.enclosing;
    return attempt;
}

static bool lists(const idem_uncommitted *ending, const struct idem_attempt *attempt)
{
    while (ending && !idem_digest_equal(&ending->state.op.id, &attempt->state.op.id))
        ending = ending->next;
    return ending != NULL;
}

static bool is_uncommitted(const struct idem_attempt *attempt)
{
    const struct idem_attempt *level = attempt->level.enclosing;
    while (level && !lists(level->level.completed, attempt))
        level = level->level.enclosing;
    return level != NULL;
}

/* Getting and returning a connection */

static bool join(struct idem_attempt *attempt)
{
    idem_level *const level = &attempt->level;
    idem_level *const enclosing = &level->enclosing->level;
    const struct idem_attempt *const root = outermost(attempt);
    if (atomic_exchange(&enclosing->has_savepoint, true)) {
        idem_attempt_refuse(attempt, IDEM_ERR_ARGUMENT,
                            "another thread is dispatching in the transaction that '%s' would join",
                            attempt->owner->name);
        return false;
    }
    if (!level->own_ending)
        level->own_ending = idem_arena_take(root->state.op.memory, sizeof(idem_uncommitted));

    if (!level->own_ending)
        idem_attempt_refuse(attempt, IDEM_ERR_MEMORY, "out of memory");
    else if (lists(root->level.abandoned, attempt)) /* a rollback may have erased its record */
        idem_attempt_refuse(attempt, IDEM_ERR_ABANDONED,
                            "'%s' has ended with an unknown outcome earlier in this transaction",
                            attempt->owner->name);
    else
        level->connection = enclosing->connection;
    if (!level->connection)
        enclosing->has_savepoint = false;
    return level->connection != NULL;
}

static bool borrow(struct idem_attempt *attempt)
{
    idem_level *const level = &attempt->level;
    /* Ancestors that each hold a connection and wait for another would wait for ever. */
    const idem_borrowing how = level->beside_another   ? IDEM_BORROW_EXTRA
                               : attempt->state.peeked ? IDEM_BORROW_OR_WAIT
                                                       : IDEM_BORROW_IF_FREE;
    level->borrowed = idem_pool_borrow(&attempt->bus.engine->transactions, how, &attempt->error);
    if (level->borrowed) {
        level->connection = level->borrowed->connection;
    } else if (how == IDEM_BORROW_IF_FREE) {
        idem_state_peek(&attempt->state);
    } else {
        attempt->state.op.verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_attempt_answered(attempt);
    }
    return level->borrowed != NULL;
}

/* Whether the connection proved useless, while the pool has a better one. */
static bool leave_connection(struct idem_attempt *attempt, bool refused)
{
    idem_level *const level = &attempt->level;
    level->connection = NULL;
    if (!level->enclosing)
        return idem_pool_give_back(&attempt->bus.engine->transactions, level->borrowed, refused);
    level->enclosing->level.has_savepoint = false;
    return false;
}

/* Passing on the endings of joined attempts */

static void push(idem_uncommitted **list, idem_uncommitted *ending)
{
    ending->next = *list;
    *list = ending;
}

static void hand_up(struct idem_attempt *attempt)
{
    idem_level *const level = &attempt->level;
    const idem_state *const state = &attempt->state;
    idem_uncommitted **const completed = &level->enclosing->level.completed;
    level->own_ending->state = *state;
    if (state->op.kind == IDEM_OP_ABANDON) {
        struct idem_attempt *const root = outermost(attempt);
        /* The details are in the memory of a reply that may be gone before the root ends. */
        idem_bytes *const details = &level->own_ending->state.op.outcome;
        details->data = (const unsigned char *)idem_arena_copy(root->state.op.memory, details->data,
                                                               details->size);
        details->size = details->data ? details->size : 0;
        push(&root->level.abandoned, level->own_ending);
        for (struct idem_attempt *up = level->enclosing; up; up = up->level.enclosing)
            up->level.tainted = true;
    } else if (state->op.kind == IDEM_OP_COMPLETE && state->op.verdict == IDEM_VERDICT_GRANTED) {
        push(completed, level->own_ending);
        for (idem_uncommitted *inner = level->completed, *next; inner && state->keep_writes;
             inner = next) {
            next = inner->next;
            push(completed, inner);
        }
    }
}

void idem_transaction_record_abandoned(struct idem_attempt *root)
{
    idem_engine *const engine = root->bus.engine;
    for (idem_uncommitted *ending = root->level.abandoned; ending; ending = ending->next) {
        idem_error error;
        idem_state *const state = &ending->state;
        state->transactional = false;
        state->op.memory = root->state.op.memory;
        state->op.error = &error;
        idem_pool_execute(&engine->pool, (idem_op *const[]){ &state->op }, 1);
        idem_state_answered(state);
        idem_notify_raised(&engine->notices, state);
        if (state->unsettled)
            idem_backlog_add(&engine->keeper.backlog, state);
    }
    root->level.abandoned = NULL;
}

static void announce_committed(const struct idem_attempt *root)
{
    idem_engine *const engine = root->bus.engine;
    if (root->level.has_events)
        idem_wakeup_send(&engine->relays);
    for (const idem_uncommitted *ending = root->level.completed; ending; ending = ending->next) {
        idem_notify(&engine->notices, IDEM_NOTICE_RECORDED, &ending->state.op);
        idem_waiters_wake(&engine->waiters, &ending->state.op.id);
    }
}

idem_status idem_transaction_emit(struct idem_attempt *attempt, const idem_outbox_row *row,
                                  idem_error *error)
{
    const idem_engine *const engine = attempt->bus.engine;
    if (attempt->forks != engine->forks)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the transaction is the parent process's");
    /* The row would go into that savepoint, and be lost if only that were rolled back. */
    if (atomic_exchange(&attempt->level.has_savepoint, true))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a nested command, or another thread, is using its transaction");
    outermost(attempt)->level.has_events = true;
    const int cancellation = idem_cancellation_off();
    const idem_status status = engine->methods.emit(attempt->level.connection, row, error);
    idem_cancellation_restore(cancellation);
    attempt->level.has_savepoint = false;
    return status;
}

/* The two operations */

static void begin(struct idem_attempt *attempt)
{
    const idem_engine *const engine = attempt->bus.engine;
    idem_state *const state = &attempt->state;
    if (!(state->joined ? join(attempt) : borrow(attempt)))
        return;
    engine->methods.begin(attempt->level.connection, &state->op, engine->options.timeout_ms);
    const bool uncommitted = state->op.verdict == IDEM_VERDICT_DONE &&
                             (state->op.uncommitted || is_uncommitted(attempt));
    if (state->op.verdict == IDEM_VERDICT_GRANTED)
        attempt->level.completed = NULL;
    else if (leave_connection(attempt, state->op.verdict == IDEM_VERDICT_NOT_APPLIED))
        return;
    idem_attempt_answered(attempt);
    state->recorded &= !uncommitted;
}

static void end(struct idem_attempt *attempt)
{
    const idem_engine *const engine = attempt->bus.engine;
    idem_state *const state = &attempt->state;
    const bool keep_writes = state->op.kind == IDEM_OP_COMPLETE && state->keep_writes;
    engine->methods.end(attempt->level.connection, &state->op, keep_writes,
                        engine->options.timeout_ms);
    if (state->joined) {
        /* A savepoint commits nothing, and to claim again could escape the outer transaction. */
        if (state->op.verdict == IDEM_VERDICT_UNKNOWN)
            state->op.verdict = IDEM_VERDICT_NOT_APPLIED;
        hand_up(attempt);
    }
    leave_connection(attempt, false);
    idem_transaction_record_abandoned(attempt);
    idem_attempt_answered(attempt);
}

void idem_transaction_ask(struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    const int cancellation = idem_cancellation_off();
    if (state->op.kind == IDEM_OP_CLAIM)
        begin(attempt);
    else
        end(attempt);
    if (state->step == IDEM_STEP_END && state->recorded && state->keep_writes)
        announce_committed(attempt);
    idem_cancellation_restore(cancellation);
}

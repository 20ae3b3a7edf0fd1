#include "bus/drive.h"

#include "bus/frame.h"
#include "bus/round_trip.h"
#include "bus/transaction.h"

/* More than this may not fit a socket's buffer, and would then not be on its way. */
enum { EARLY_OUTCOME_BYTES_MAX = 16 << 10 };

static void ask(struct idem_attempt *attempt)
{
    idem_engine *const engine = attempt->bus.engine;
    idem_op *const op = idem_attempt_ask(attempt);
    if (!op)
        return;
    if (attempt->state.transactional && op->kind != IDEM_OP_PEEK && !attempt->state.fencing) {
        idem_transaction_ask(attempt);
    } else if (attempt->reply_early && op->kind == IDEM_OP_COMPLETE &&
               op->outcome.size <= EARLY_OUTCOME_BYTES_MAX &&
               idem_backlog_send_ahead(&engine->keeper.backlog, &attempt->state, &engine->pool)) {
        idem_attempt_sent_ahead(attempt);
    } else {
        idem_pool_execute(&engine->pool, &op, 1);
        idem_attempt_answered(attempt);
    }
}

void idem_attempt_proceed(struct idem_attempt *attempt)
{
    for (;;) {
        if (attempt->state.step == IDEM_STEP_ASK)
            ask(attempt);
        else if (attempt->state.step != IDEM_STEP_RUN || !idem_attempt_run(attempt))
            return;
    }
}

/* The key may be held by a batch, a loop or a consumer that this very thread is inside. */
static idem_holding ask_own_claimants(const struct idem_attempt *attempt)
{
    const idem_frame *const frame = idem_thread_frame();
    idem_holding holding = IDEM_NOT_HELD;
    for (idem_claimant *claimant = frame->claimants; claimant && holding == IDEM_NOT_HELD;
         claimant = claimant->outer)
        holding = claimant->yield(claimant, attempt);
    /* A deferred call may go on on its loop's thread, between two turns of that loop. */
    for (const struct idem_attempt *ancestor = attempt->parent;
         ancestor && holding == IDEM_NOT_HELD; ancestor = ancestor->parent)
        if (ancestor->claimant && ancestor->claimant->frame == frame)
            holding = ancestor->claimant->yield(ancestor->claimant, attempt);
    return holding;
}

static void wait_for_key(struct idem_attempt *attempt)
{
    const idem_holding holding = ask_own_claimants(attempt);
    if (holding == IDEM_HELD_FOR_GOOD) {
        idem_attempt_give_up(attempt);
    } else if (holding == IDEM_NOT_HELD) {
        const int64_t next_try_ms = idem_attempt_next_try_ms(attempt);
        if (attempt->state.step == IDEM_STEP_WAIT)
            idem_waiters_sleep(&attempt->bus.engine->waiters, &attempt->state.op.id, next_try_ms);
    }
    if (attempt->state.step == IDEM_STEP_WAIT)
        idem_state_retry(&attempt->state);
}

void idem_attempt_drive(struct idem_attempt *attempt)
{
    for (idem_attempt_proceed(attempt); attempt->state.step == IDEM_STEP_WAIT;
         idem_attempt_proceed(attempt))
        wait_for_key(attempt);
}

#include "bus/state.h"

#include "base/common.h"
#include "store/details.h"

#include <inttypes.h>

/* Most handlers end long before their lease does, so the lease left is only an upper bound. */
enum { RETRY_AFTER_MS_MAX = 1000, RETRY_AFTER_LOCKED_MS = 100 };

enum { COMMITS_IN_DOUBT_MAX = 3, CONFIRMATIONS_MAX = 8 };

static void notice(idem_state *state, idem_notice_kind kind)
{
    state->notices |= 1U << kind;
}

static void ask(idem_state *state, idem_op_kind kind)
{
    idem_op *const op = &state->op;
    if (op->kind == IDEM_OP_COMPLETE) {
        op->outcome = state->details;
        op->ttl_ms = state->unfinished_ttl_ms;
    }
    op->kind = kind;
    op->verdict = IDEM_VERDICT_UNKNOWN;
    state->step = IDEM_STEP_ASK;
}

static void refuse(idem_state *state, idem_status status, idem_notice_kind kind)
{
    notice(state, kind);
    state->status = status;
    state->step = IDEM_STEP_END;
}

static void end_in_doubt(idem_state *state)
{
    idem_error_set(state->op.error, IDEM_ERR_STORE,
                   "the answer to a commit was lost, and the store cannot yet say whether it "
                   "happened; a retry with the same key is safe");
    refuse(state, IDEM_ERR_STORE, IDEM_NOTICE_STORE_ERROR);
}

static void end_with_fault(idem_state *state)
{
    const bool no_memory = state->op.error->code == IDEM_ERR_MEMORY;
    refuse(state, no_memory ? IDEM_ERR_MEMORY : IDEM_ERR_STORE, IDEM_NOTICE_STORE_ERROR);
}

static void claim_failed(idem_state *state)
{
    if (state->commits_in_doubt > 0) {
        end_in_doubt(state);
        return;
    }
    end_with_fault(state);
    if (state->op.verdict != IDEM_VERDICT_NOT_APPLIED && !state->transactional) {
        state->op.kind = IDEM_OP_RELEASE;
        state->unsettled = state->claim_in_doubt = true;
    }
}

static void wait_for_owner(idem_state *state, int64_t lease_left_ms)
{
    state->retry_after_ms = (uint64_t)idem_max(1, idem_min(lease_left_ms, RETRY_AFTER_MS_MAX));
    state->step = IDEM_STEP_WAIT;
}

static void claim_met_record(idem_state *state)
{
    const idem_op *const op = &state->op;
    if (!idem_digest_equal(&op->record.fingerprint, &op->fingerprint)) {
        idem_error_set(op->error, IDEM_ERR_KEY_REUSED,
                       "the key was already used for '%s' with a different payload", op->name);
        refuse(state, IDEM_ERR_KEY_REUSED, IDEM_NOTICE_KEY_REUSED);
    } else if (op->verdict == IDEM_VERDICT_DONE) {
        const bool own_commit = state->commits_in_doubt > 0 && op->record.owner == op->owner;
        notice(state, own_commit ? IDEM_NOTICE_RECORDED : IDEM_NOTICE_REPLAYED);
        state->recorded = true;
        state->step = own_commit ? IDEM_STEP_END : IDEM_STEP_REPLAY;
    } else if (idem_record_is_parked(&op->record, op->now_ms)) {
        idem_error_set(op->error, IDEM_ERR_ABANDONED,
                       "'%s' is parked after %" PRIu32 " attempts; find out whether it took "
                       "effect, then resolve the record if it did, or forget it if it did not",
                       op->name, op->record.attempt);
        refuse(state, IDEM_ERR_ABANDONED, IDEM_NOTICE_ABANDONED);
    } else if (idem_record_is_abandoned(&op->record, op->now_ms) && !op->take_over) {
        idem_error_set(op->error, IDEM_ERR_ABANDONED,
                       "attempt %" PRIu32 " of '%s' ended with an unknown outcome; find out "
                       "whether it took effect, then resolve the record if it did, or forget it "
                       "if it did not",
                       op->record.attempt, op->name);
        refuse(state, IDEM_ERR_ABANDONED, IDEM_NOTICE_ABANDONED);
    } else {
        wait_for_owner(state, op->record.lease_until_ms - op->now_ms);
    }
}

/* A step that is finished without its parent must still last as long as that needs it to. */
static void inherit_details(idem_state *state)
{
    const int64_t first_ttl_ms = (int64_t)idem_details_head_of(&state->op.record).ttl_ms;
    state->op.outcome = state->op.record.outcome;
    state->op.ttl_ms = (uint64_t)idem_max((int64_t)state->op.ttl_ms, first_ttl_ms);
    state->done_ttl_ms = (uint64_t)idem_max((int64_t)state->done_ttl_ms, first_ttl_ms);
}

static void claim_answered(idem_state *state)
{
    const idem_verdict verdict = state->op.verdict;
    if (state->op.resumes && verdict > IDEM_VERDICT_GRANTED) {
        state->status = idem_error_set(state->op.error, IDEM_ERR_NOT_ABANDONED,
                                       "the abandoned attempt of '%s' has just been taken over, "
                                       "finished or forgotten",
                                       state->op.name);
        state->step = IDEM_STEP_END;
        return;
    }
    switch (verdict) {
    case IDEM_VERDICT_GRANTED:
        state->op.attempt = state->op.record.attempt;
        if (state->op.record.outcome.size > 0)
            inherit_details(state);
        notice(state, IDEM_NOTICE_STARTED);
        state->step = IDEM_STEP_RUN;
        break;
    case IDEM_VERDICT_PENDING:
    case IDEM_VERDICT_DONE:
        claim_met_record(state);
        break;
    case IDEM_VERDICT_LOCKED:
        wait_for_owner(state, RETRY_AFTER_LOCKED_MS);
        break;
    default:
        claim_failed(state);
    }
}

static void ask_about_former(idem_state *state, const idem_former *former, idem_op_kind kind)
{
    state->op.id = former->id;
    state->op.fingerprint = former->fingerprint;
    state->fenced.formers = former->next;
    ask(state, kind);
}

/* An earlier dispatch left it, perhaps another tenant's, so it would not outlast this one's record.
 */
static bool met_old_fence(const idem_state *state)
{
    const idem_op *const op = &state->op;
    return op->kind == IDEM_OP_CLAIM && op->record.lease_until_ms - op->now_ms <
                                            (int64_t)(op->lease_ms - state->fenced.lease_ms);
}

static void fence_answered(idem_state *state)
{
    idem_op *const op = &state->op;
    const idem_fenced_claim *const claim = &state->fenced;
    const bool met_record = !idem_op_met_no_former(op);
    if (op->verdict == IDEM_VERDICT_UNKNOWN || op->verdict == IDEM_VERDICT_NOT_APPLIED) {
        end_with_fault(state);
    } else if (op->verdict == IDEM_VERDICT_LOCKED) {
        wait_for_owner(state, RETRY_AFTER_LOCKED_MS);
    } else if (op->kind == IDEM_OP_RENEW && op->verdict != IDEM_VERDICT_GRANTED) {
        ask(state, IDEM_OP_CLAIM);
    } else if (!met_record && met_old_fence(state)) {
        ask(state, IDEM_OP_RENEW);
    } else if (!met_record && claim->formers) {
        ask_about_former(state, claim->formers,
                         op->kind == IDEM_OP_PEEK ? IDEM_OP_PEEK : IDEM_OP_CLAIM);
    } else if (met_record &&
               !(claim->take_over && idem_record_is_abandoned(&op->record, op->now_ms))) {
        claim_met_record(state);
    } else {
        /* A rerun goes on in the record that it found, and so keeps its derived keys. */
        if (!met_record) {
            op->id = claim->id;
            op->fingerprint = claim->fingerprint;
            op->outcome = claim->details;
        }
        op->owner = claim->owner;
        op->lease_ms = claim->lease_ms;
        op->ttl_ms = claim->ttl_ms;
        op->take_over = claim->take_over;
        op->record.attempt = 0;
        state->fencing = false;
        ask(state, IDEM_OP_CLAIM);
    }
}

static void peek_answered(idem_state *state)
{
    const idem_verdict verdict = state->op.verdict;
    if (verdict == IDEM_VERDICT_DONE)
        claim_met_record(state);
    else if (verdict != IDEM_VERDICT_UNKNOWN && verdict != IDEM_VERDICT_NOT_APPLIED)
        ask(state, IDEM_OP_CLAIM);
    else
        end_with_fault(state);
}

static void confirmation_answered(idem_state *state)
{
    const idem_verdict verdict = state->op.verdict;
    if (verdict == IDEM_VERDICT_GRANTED && state->confirmations <= CONFIRMATIONS_MAX) {
        state->step = IDEM_STEP_RUN;
    } else if (verdict == IDEM_VERDICT_NOT_OWNER || verdict == IDEM_VERDICT_NO_RECORD) {
        notice(state, IDEM_NOTICE_LEASE_LOST);
        ask(state, IDEM_OP_CLAIM);
    } else {
        if (verdict == IDEM_VERDICT_GRANTED)
            idem_error_set(state->op.error, IDEM_ERR_STORE,
                           "each lease ran out before the handler could start; raise lease_ms");
        end_with_fault(state);
        state->op.kind = IDEM_OP_RELEASE;
        state->unsettled = true;
    }
}

static void ending_applied(idem_state *state)
{
    if (state->op.kind == IDEM_OP_COMPLETE && !state->joined) {
        state->recorded = true;
        notice(state, IDEM_NOTICE_RECORDED);
    } else if (state->op.kind == IDEM_OP_RELEASE) {
        notice(state, IDEM_NOTICE_RELEASED);
    }
}

static void ending_answered(idem_state *state)
{
    const idem_verdict verdict = state->op.verdict;
    state->step = IDEM_STEP_END;
    state->unsettled = false;

    if (verdict == IDEM_VERDICT_NO_RECORD || verdict == IDEM_VERDICT_NOT_OWNER) {
        if (state->claim_in_doubt)
            state->unsettled = true; /* the claim may still be on its way */
        else if (verdict == IDEM_VERDICT_NO_RECORD && state->op.kind == IDEM_OP_RELEASE)
            ending_applied(state);
        else
            notice(state, IDEM_NOTICE_LEASE_LOST);
    } else if (verdict == IDEM_VERDICT_GRANTED) {
        ending_applied(state);
    } else {
        notice(state, IDEM_NOTICE_STORE_ERROR);
        state->unsettled = true;
    }
}

static void postponement_answered(idem_state *state)
{
    ending_answered(state);
    if (state->unsettled) {
        end_with_fault(state);
    } else {
        state->op.owner = state->next_owner;
        ask(state, IDEM_OP_CLAIM);
    }
    state->next_owner = 0;
}

static void transaction_answered(idem_state *state)
{
    const idem_verdict verdict = state->op.verdict;
    if (state->op.kind == IDEM_OP_ABANDON && state->joined) {
        state->step = IDEM_STEP_END;
    } else if (state->op.kind == IDEM_OP_ABANDON) {
        /* Whatever became of the commit, the key must not be free. */
        state->transactional = false;
        ask(state, IDEM_OP_ABANDON);
    } else if (verdict == IDEM_VERDICT_NOT_OWNER) {
        /* The handler's writes may stand outside the transaction, so its key must not be free. */
        state->op.error->code = state->status = IDEM_ERR_ABANDONED;
        state->transactional = false;
        notice(state, IDEM_NOTICE_ABANDONED);
        ask(state, IDEM_OP_ABANDON);
    } else if (verdict == IDEM_VERDICT_GRANTED || state->op.kind == IDEM_OP_RELEASE) {
        /* A transaction that is not committed is rolled back, whatever the answer. */
        ending_applied(state);
        state->step = IDEM_STEP_END;
    } else if (verdict == IDEM_VERDICT_NOT_APPLIED) {
        end_with_fault(state);
    } else if (++state->commits_in_doubt > COMMITS_IN_DOUBT_MAX) {
        end_in_doubt(state);
    } else {
        notice(state, IDEM_NOTICE_STORE_ERROR);
        idem_state_retry(state);
    }
}

void idem_state_answered(idem_state *state)
{
    if (state->fencing)
        fence_answered(state);
    else if (state->op.kind == IDEM_OP_CLAIM)
        claim_answered(state);
    else if (state->op.kind == IDEM_OP_PEEK)
        peek_answered(state);
    else if (state->op.kind == IDEM_OP_RENEW)
        confirmation_answered(state);
    else if (state->next_owner != 0)
        postponement_answered(state);
    else if (state->transactional)
        transaction_answered(state);
    else
        ending_answered(state);
}

void idem_state_retry(idem_state *state)
{
    state->retry_after_ms = 0;
    state->peeked = state->commits_in_doubt > 0;
    ask(state, state->fencing ? state->op.kind : IDEM_OP_CLAIM);
}

void idem_state_give_up(idem_state *state)
{
    if (state->commits_in_doubt > 0) {
        end_in_doubt(state);
        return;
    }
    idem_error_set(state->op.error, IDEM_ERR_IN_PROGRESS,
                   "'%s' is still running for this key; retry in %" PRIu64 " ms", state->op.name,
                   state->retry_after_ms);
    refuse(state, IDEM_ERR_IN_PROGRESS, IDEM_NOTICE_IN_PROGRESS);
}

void idem_state_fence(idem_state *state, const idem_former *formers, bool only_look)
{
    idem_op *const op = &state->op;
    state->fenced = (idem_fenced_claim){ op->id,     op->fingerprint, op->owner,     op->lease_ms,
                                         op->ttl_ms, op->outcome,     op->take_over, NULL };
    state->fencing = true;
    op->owner = IDEM_FENCE_OWNER;
    op->outcome = (idem_bytes){ 0 };
    op->lease_ms += state->done_ttl_ms ? state->done_ttl_ms : op->ttl_ms;
    op->ttl_ms = 1;
    op->take_over = false;
    ask_about_former(state, formers, only_look ? IDEM_OP_PEEK : IDEM_OP_CLAIM);
}

void idem_state_peek(idem_state *state)
{
    state->peeked = state->op.done_only = true;
    ask(state, IDEM_OP_PEEK);
}

void idem_state_postpone(idem_state *state, uint64_t owner)
{
    state->next_owner = owner;
    ask(state, IDEM_OP_RELEASE);
}

void idem_state_confirm(idem_state *state)
{
    state->confirmations++;
    ask(state, IDEM_OP_RENEW);
}

void idem_state_ran(idem_state *state, idem_ending ending, idem_bytes outcome)
{
    if (ending == IDEM_ENDING_RESULT || ending == IDEM_ENDING_REJECTION) {
        state->details = state->op.outcome;
        state->unfinished_ttl_ms = state->op.ttl_ms;
        state->op.outcome = outcome;
        if (state->done_ttl_ms != 0)
            state->op.ttl_ms = state->done_ttl_ms;
        state->keep_writes = ending == IDEM_ENDING_RESULT;
        ask(state, IDEM_OP_COMPLETE);
    } else if (ending == IDEM_ENDING_FAILURE ||
               (state->transactional && (ending == IDEM_ENDING_UNKNOWN || state->op.take_over))) {
        ask(state, IDEM_OP_RELEASE);
    } else {
        notice(state, IDEM_NOTICE_ABANDONED);
        ask(state, IDEM_OP_ABANDON);
    }
}

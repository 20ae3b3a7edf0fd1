#include "bus/ticket.h"

#include "base/common.h"

#include <inttypes.h>

/* Most handlers end long before their lease does, so the lease left is only an upper bound. */
enum { RETRY_AFTER_MS_MAX = 1000, RETRY_AFTER_LOCKED_MS = 100 };

enum { COMMITS_IN_DOUBT_MAX = 3, CONFIRMATIONS_MAX = 8 };

static void notice(idem_ticket *ticket, idem_notice_kind kind)
{
    ticket->notices |= 1U << kind;
}

static void ask(idem_ticket *ticket, idem_op_kind kind)
{
    ticket->op.kind = kind;
    ticket->op.verdict = IDEM_VERDICT_UNKNOWN;
    ticket->step = IDEM_STEP_ASK;
}

static void refuse(idem_ticket *ticket, idem_status status, idem_notice_kind kind)
{
    notice(ticket, kind);
    ticket->status = status;
    ticket->step = IDEM_STEP_END;
}

static void end_in_doubt(idem_ticket *ticket)
{
    idem_error_set(ticket->op.error, IDEM_ERR_STORE,
                   "the answer to a commit was lost, and the store cannot yet say whether it "
                   "happened; a retry with the same key is safe");
    refuse(ticket, IDEM_ERR_STORE, IDEM_NOTICE_STORE_ERROR);
}

static void end_with_fault(idem_ticket *ticket)
{
    const bool no_memory = ticket->op.error->code == IDEM_ERR_MEMORY;
    refuse(ticket, no_memory ? IDEM_ERR_MEMORY : IDEM_ERR_STORE, IDEM_NOTICE_STORE_ERROR);
}

static void claim_failed(idem_ticket *ticket)
{
    if (ticket->commits_in_doubt > 0) {
        end_in_doubt(ticket);
        return;
    }
    end_with_fault(ticket);
    if (ticket->op.verdict != IDEM_VERDICT_NOT_APPLIED && !ticket->transactional) {
        ticket->op.kind = IDEM_OP_RELEASE;
        ticket->unsettled = ticket->claim_in_doubt = true;
    }
}

static void wait_for_owner(idem_ticket *ticket, int64_t lease_left_ms)
{
    ticket->retry_after_ms = (uint64_t)idem_max(1, idem_min(lease_left_ms, RETRY_AFTER_MS_MAX));
    ticket->step = IDEM_STEP_WAIT;
}

static void claim_met_record(idem_ticket *ticket)
{
    const idem_op *const op = &ticket->op;
    if (!idem_digest_equal(&op->record.fingerprint, &op->fingerprint)) {
        idem_error_set(op->error, IDEM_ERR_KEY_REUSED,
                       "the key was already used for '%s' with a different payload", op->name);
        refuse(ticket, IDEM_ERR_KEY_REUSED, IDEM_NOTICE_KEY_REUSED);
    } else if (op->verdict == IDEM_VERDICT_DONE) {
        const bool own_commit = ticket->commits_in_doubt > 0 && op->record.owner == op->owner;
        notice(ticket, own_commit ? IDEM_NOTICE_RECORDED : IDEM_NOTICE_REPLAYED);
        ticket->recorded = true;
        ticket->step = own_commit ? IDEM_STEP_END : IDEM_STEP_REPLAY;
    } else if (idem_record_is_abandoned(&op->record, op->now_ms) && !op->take_over) {
        idem_error_set(op->error, IDEM_ERR_ABANDONED,
                       "attempt %" PRIu32 " of '%s' ended with an unknown outcome; find out "
                       "whether it took effect, then resolve the record if it did, or forget it "
                       "if it did not",
                       op->record.attempt, op->name);
        refuse(ticket, IDEM_ERR_ABANDONED, IDEM_NOTICE_ABANDONED);
    } else {
        wait_for_owner(ticket, op->record.lease_until_ms - op->now_ms);
    }
}

static void claim_answered(idem_ticket *ticket)
{
    switch (ticket->op.verdict) {
    case IDEM_VERDICT_GRANTED:
        ticket->op.attempt = ticket->op.record.attempt;
        notice(ticket, IDEM_NOTICE_STARTED);
        ticket->step = IDEM_STEP_RUN;
        break;
    case IDEM_VERDICT_PENDING:
    case IDEM_VERDICT_DONE:
        claim_met_record(ticket);
        break;
    case IDEM_VERDICT_LOCKED:
        wait_for_owner(ticket, RETRY_AFTER_LOCKED_MS);
        break;
    default:
        claim_failed(ticket);
    }
}

static void confirmation_answered(idem_ticket *ticket)
{
    const idem_verdict verdict = ticket->op.verdict;
    if (verdict == IDEM_VERDICT_GRANTED && ticket->confirmations <= CONFIRMATIONS_MAX) {
        ticket->step = IDEM_STEP_RUN;
    } else if (verdict == IDEM_VERDICT_NOT_OWNER || verdict == IDEM_VERDICT_NO_RECORD) {
        notice(ticket, IDEM_NOTICE_LEASE_LOST);
        ask(ticket, IDEM_OP_CLAIM);
    } else {
        if (verdict == IDEM_VERDICT_GRANTED)
            idem_error_set(ticket->op.error, IDEM_ERR_STORE,
                           "each lease ran out before the handler could start; raise lease_ms");
        end_with_fault(ticket);
        ticket->op.kind = IDEM_OP_RELEASE;
        ticket->unsettled = true;
    }
}

static void ending_applied(idem_ticket *ticket)
{
    if (ticket->op.kind == IDEM_OP_COMPLETE) {
        ticket->recorded = true;
        notice(ticket, IDEM_NOTICE_RECORDED);
    } else if (ticket->op.kind == IDEM_OP_RELEASE) {
        notice(ticket, IDEM_NOTICE_RELEASED);
    }
}

static void ending_answered(idem_ticket *ticket)
{
    const idem_verdict verdict = ticket->op.verdict;
    ticket->step = IDEM_STEP_END;
    ticket->unsettled = false;

    if (verdict == IDEM_VERDICT_NO_RECORD || verdict == IDEM_VERDICT_NOT_OWNER) {
        if (ticket->claim_in_doubt)
            ticket->unsettled = true; /* the claim may still be on its way */
        else if (verdict == IDEM_VERDICT_NO_RECORD && ticket->op.kind == IDEM_OP_RELEASE)
            ending_applied(ticket);
        else
            notice(ticket, IDEM_NOTICE_LEASE_LOST);
    } else if (verdict == IDEM_VERDICT_GRANTED) {
        ending_applied(ticket);
    } else {
        notice(ticket, IDEM_NOTICE_STORE_ERROR);
        ticket->unsettled = true;
    }
}

static void transaction_answered(idem_ticket *ticket)
{
    const idem_verdict verdict = ticket->op.verdict;
    if (verdict == IDEM_VERDICT_NOT_OWNER) {
        /* The handler's writes may stand outside the transaction, so its key must not be free. */
        ticket->op.error->code = ticket->status = IDEM_ERR_ABANDONED;
        ticket->transactional = false;
        notice(ticket, IDEM_NOTICE_ABANDONED);
        ask(ticket, IDEM_OP_ABANDON);
    } else if (verdict == IDEM_VERDICT_GRANTED || ticket->op.kind == IDEM_OP_RELEASE) {
        /* A transaction that is not committed is rolled back, whatever the answer. */
        ending_applied(ticket);
        ticket->step = IDEM_STEP_END;
    } else if (verdict == IDEM_VERDICT_NOT_APPLIED) {
        end_with_fault(ticket);
    } else if (++ticket->commits_in_doubt > COMMITS_IN_DOUBT_MAX) {
        end_in_doubt(ticket);
    } else {
        notice(ticket, IDEM_NOTICE_STORE_ERROR);
        ask(ticket, IDEM_OP_CLAIM);
    }
}

void idem_ticket_answered(idem_ticket *ticket)
{
    if (ticket->op.kind == IDEM_OP_CLAIM)
        claim_answered(ticket);
    else if (ticket->op.kind == IDEM_OP_RENEW)
        confirmation_answered(ticket);
    else if (ticket->transactional)
        transaction_answered(ticket);
    else
        ending_answered(ticket);
}

void idem_ticket_retry(idem_ticket *ticket)
{
    ticket->retry_after_ms = 0;
    ask(ticket, IDEM_OP_CLAIM);
}

void idem_ticket_give_up(idem_ticket *ticket)
{
    if (ticket->commits_in_doubt > 0) {
        end_in_doubt(ticket);
        return;
    }
    idem_error_set(ticket->op.error, IDEM_ERR_IN_PROGRESS,
                   "'%s' is still running for this key; retry in %" PRIu64 " ms", ticket->op.name,
                   ticket->retry_after_ms);
    refuse(ticket, IDEM_ERR_IN_PROGRESS, IDEM_NOTICE_IN_PROGRESS);
}

void idem_ticket_confirm(idem_ticket *ticket)
{
    ticket->confirmations++;
    ask(ticket, IDEM_OP_RENEW);
}

void idem_ticket_ran(idem_ticket *ticket, idem_ending ending, idem_bytes outcome)
{
    if (ending == IDEM_ENDING_RESULT || ending == IDEM_ENDING_REJECTION) {
        ticket->op.outcome = outcome;
        ticket->keep_writes = ending == IDEM_ENDING_RESULT;
        ask(ticket, IDEM_OP_COMPLETE);
    } else if (ending == IDEM_ENDING_FAILURE || ticket->transactional) {
        ask(ticket, IDEM_OP_RELEASE);
    } else {
        notice(ticket, IDEM_NOTICE_ABANDONED);
        ask(ticket, IDEM_OP_ABANDON);
    }
}

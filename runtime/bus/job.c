#include "bus/job.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "bus/bus.h"
#include "bus/token.h"

/* More than this may not fit a socket's buffer, and would then not be on its way. */
enum { EARLY_OUTCOME_BYTES_MAX = 16 << 10 };

void idem_job_refuse(idem_job *job, idem_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&job->error, (int)status, format, arguments);
    va_end(arguments);
    job->ticket.status = status;
    job->ticket.step = IDEM_STEP_END;
}

void idem_job_open(idem_job *job, idem_bus *bus, const idem_job_spec *spec)
{
    const uint64_t ttl_s = spec->ttl_s ? spec->ttl_s : bus->options.ttl_s;
    /* In place: copying a struct that was just written stalls the processor. */
    job->ticket = (idem_ticket){ .step = IDEM_STEP_ASK, .op.kind = IDEM_OP_CLAIM };
    job->ticket.transactional = spec->transactional;
    idem_op *const claim = &job->ticket.op;
    claim->take_over = spec->rerun;
    claim->owner = idem_token_new();
    claim->id = spec->identity.id;
    claim->fingerprint = spec->identity.fingerprint;
    claim->lease_ms = bus->options.lease_ms;
    claim->ttl_ms = 1000 * ttl_s;
    claim->name = spec->name;
    claim->memory = spec->memory;
    claim->error = &job->error;

    job->bus = bus;
    job->forks = bus->forks;
    job->lease.lock = NULL;
    job->claimed_ms = idem_rough_now_ms();
    job->wait_ms = spec->wait_ms;
    job->waiting_since_ms = 0;
    idem_error_clear(&job->error);

    if (ttl_s > IDEM_DURATION_S_MAX)
        idem_job_refuse(job, IDEM_ERR_ARGUMENT, "the TTL of '%s' is over 100 years", spec->name);
    else if (spec->transactional && !bus->methods.begin)
        idem_job_refuse(job, IDEM_ERR_ARGUMENT,
                        "'%s' is IDEM_TRANSACTIONAL, which needs a sqlite: or postgresql:// store",
                        spec->name);
    else if (claim->owner == 0)
        idem_job_refuse(job, IDEM_ERR_STORE, "the system gives no random numbers for a token");
    else if (!idem_keeper_start(bus))
        idem_job_refuse(job, IDEM_ERR_MEMORY, "cannot start the thread that renews leases");
}

static void wait_at_least_a_timeout(idem_job *job)
{
    if (job->wait_ms < job->bus->options.timeout_ms) {
        job->wait_ms = job->bus->options.timeout_ms;
        job->waiting_since_ms = 0;
    }
}

/* A claim that this process has already ended is no duplicate: the store has yet to hear. */
static void see_through_own_backlog(idem_job *job)
{
    idem_op *const op = &job->ticket.op;
    if (op->verdict == IDEM_VERDICT_PENDING && op->record.state == IDEM_RECORD_PENDING &&
        idem_backlog_hurry(&job->bus->keeper.backlog, op->record.owner)) {
        op->verdict = IDEM_VERDICT_LOCKED;
        wait_at_least_a_timeout(job);
    }
}

static void drop_lease(idem_job *job)
{
    if (!job->lease.lock)
        return;
    idem_lease_drop(&job->lease);
    if (job->lease.lost)
        job->ticket.notices &= ~(1U << IDEM_NOTICE_LEASE_LOST);
}

void idem_job_answered(idem_job *job)
{
    idem_bus *const bus = job->bus;
    idem_ticket *const ticket = &job->ticket;
    const idem_op_kind asked = ticket->op.kind;
    see_through_own_backlog(job);
    idem_ticket_answered(ticket);

    if (ticket->step != IDEM_STEP_RUN || ticket->transactional)
        drop_lease(job);
    else if (asked == IDEM_OP_CLAIM)
        idem_lease_hold(&bus->leases, &job->lease, &ticket->op);
    if (ticket->commits_in_doubt > 0)
        wait_at_least_a_timeout(job);
    idem_notify_raised(&bus->notices, ticket);

    /* Without a chore the record ends up abandoned, which is safe. */
    idem_chore *const chore =
        ticket->unsettled ? idem_chore_new(&bus->keeper.backlog, ticket) : NULL;
    if (chore)
        idem_backlog_add(chore);
    else if (asked != IDEM_OP_CLAIM || ticket->step == IDEM_STEP_REPLAY)
        idem_waiters_wake(&bus->waiters, &ticket->op.id);
}

bool idem_job_drop_if_inherited(idem_job *job)
{
    idem_ticket *const ticket = &job->ticket;
    if (job->forks == job->bus->forks || ticket->step >= IDEM_STEP_REPLAY)
        return false;
    if (ticket->op.kind == IDEM_OP_CLAIM || ticket->step == IDEM_STEP_RUN || ticket->transactional)
        idem_job_refuse(job, IDEM_ERR_IN_PROGRESS,
                        "'%s' belongs to the process that forked this one", ticket->op.name);
    ticket->step = IDEM_STEP_END;
    return true;
}

bool idem_job_needs_confirming(idem_job *job)
{
    idem_ticket *const ticket = &job->ticket;
    const int64_t now_ms = idem_rough_now_ms();
    /* Half a lease is the margin for the keeper's first renewal; a slow store gets all of it. */
    const uint64_t sure_ms = ticket->op.lease_ms / (ticket->confirmations == 0 ? 2 : 1);
    if (ticket->transactional || (uint64_t)(now_ms - job->claimed_ms) <= sure_ms)
        return false;
    job->claimed_ms = now_ms;
    idem_ticket_confirm(ticket);
    return true;
}

void idem_job_ran(idem_job *job, idem_ending ending, idem_bytes outcome)
{
    atomic_store_explicit(&job->lease.ending, true, memory_order_release);
    idem_ticket_ran(&job->ticket, ending, outcome);
    if (!idem_job_drop_if_inherited(job))
        idem_notify_raised(&job->bus->notices, &job->ticket);
}

bool idem_job_reply_early(idem_job *job)
{
    idem_bus *const bus = job->bus;
    const idem_op *const op = &job->ticket.op;
    if (!bus->replies_early || op->kind != IDEM_OP_COMPLETE ||
        op->outcome.size > EARLY_OUTCOME_BYTES_MAX)
        return false;
    idem_chore *const chore = idem_chore_new(&bus->keeper.backlog, &job->ticket);
    if (!chore || !idem_backlog_send_ahead(chore, &bus->pool))
        return false;
    drop_lease(job);
    job->ticket.step = IDEM_STEP_END;
    idem_waiters_wake(&bus->waiters, &op->id);
    return true;
}

void idem_job_give_up(idem_job *job)
{
    idem_ticket_give_up(&job->ticket);
    idem_notify_raised(&job->bus->notices, &job->ticket);
}

int64_t idem_job_next_try_ms(idem_job *job)
{
    const int64_t now_ms = idem_now_ms();
    if (job->waiting_since_ms == 0)
        job->waiting_since_ms = now_ms;
    /* The clock drops fractions of a millisecond, so one more is needed to wait the whole time. */
    const int64_t deadline_ms = job->waiting_since_ms + (int64_t)job->wait_ms + 1;
    if (job->wait_ms == 0 || now_ms >= deadline_ms) {
        idem_job_give_up(job);
        return 0;
    }
    const int64_t pause_ms =
        idem_waiters_pause_ms(&job->bus->waiters, now_ms - job->waiting_since_ms);
    return idem_min(now_ms + pause_ms, deadline_ms);
}

void idem_job_meet(idem_job *job, const idem_job *holder)
{
    const idem_op *const claim = &holder->ticket.op;
    job->ticket.op.record = (idem_record){
        .state = IDEM_RECORD_PENDING,
        .attempt = claim->attempt,
        .owner = claim->owner,
        .fingerprint = claim->fingerprint,
        .lease_until_ms = (int64_t)claim->lease_ms,
    };
    job->ticket.op.verdict = IDEM_VERDICT_PENDING;
    idem_job_answered(job);
    if (job->ticket.step == IDEM_STEP_WAIT)
        idem_job_give_up(job);
}

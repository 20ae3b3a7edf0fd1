/* What each step of the state machine means for the process: lease, notices, waiting, resending. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "bus/frame.h"
#include "bus/nesting.h"
#include "bus/token.h"

struct idem_attempt *idem_attempt_new(idem_arena *memory)
{
    return idem_arena_take(memory, sizeof(struct idem_attempt));
}

/* An attempt is large, and most of it is written before it is read. One without a key is not. */
void idem_attempt_open(idem_owner *owner, idem_bus *bus, idem_lineage lineage)
{
    struct idem_attempt *const attempt = owner->attempt;
    attempt->bus = (idem_bus){ .engine = bus->engine, .parent = attempt };
    attempt->owner = owner;
    attempt->parent = lineage == IDEM_NESTED ? idem_nesting_parent(bus) : NULL;
    attempt->recovered =
        lineage == IDEM_RECOVERED || (attempt->parent && attempt->parent->recovered);
    attempt->forks = bus->engine->forks;
    attempt->keyed = attempt->running = attempt->slow = attempt->turned_away = false;
    attempt->for_workers = NULL;
    attempt->resume = NULL;
    attempt->claimant = NULL;
    attempt->queue = NULL;
    attempt->asking = false;
    attempt->asked_ns = attempt->run_since_ns = 0;
    attempt->state.step = IDEM_STEP_RUN;
    attempt->state.status = IDEM_OK;
}

void idem_attempt_mark_slow(struct idem_attempt *attempt)
{
    attempt->slow = true;
}

void idem_attempt_stop(struct idem_attempt *attempt)
{
    attempt->state.step = IDEM_STEP_END;
}

void idem_attempt_refuse(struct idem_attempt *attempt, idem_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&attempt->error, (int)status, format, arguments);
    va_end(arguments);
    attempt->state.status = status;
    attempt->state.step = IDEM_STEP_END;
}

/* Asking */

/* In a forked child, end an attempt of the parent's without a word to the store. */
static bool drop_if_inherited(struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    if (attempt->forks == attempt->bus.engine->forks)
        return false;
    const bool ran = state->step == IDEM_STEP_ASK && state->next_owner == 0 &&
                     (state->op.kind == IDEM_OP_COMPLETE || state->op.kind == IDEM_OP_RELEASE ||
                      state->op.kind == IDEM_OP_ABANDON);
    if (ran && !state->transactional)
        idem_attempt_stop(attempt);
    else
        idem_attempt_refuse(attempt, IDEM_ERR_IN_PROGRESS,
                            "'%s' belongs to the process that forked this one", state->op.name);
    return true;
}

idem_op *idem_attempt_ask(struct idem_attempt *attempt)
{
    idem_op *const op = &attempt->state.op;
    if (op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_RENEW)
        attempt->claimed_ms = idem_rough_now_ms();
    attempt->asked_ns = idem_notices_start(&attempt->bus.engine->notices);
    return drop_if_inherited(attempt) ? NULL : op;
}

static void wait_at_least_a_timeout(struct idem_attempt *attempt)
{
    if (attempt->wait_ms < attempt->bus.engine->options.timeout_ms) {
        attempt->wait_ms = attempt->bus.engine->options.timeout_ms;
        attempt->waiting_since_ms = 0;
    }
}

/* A claim that this process has already ended is no duplicate: the store has yet to hear. */
static void see_through_own_backlog(struct idem_attempt *attempt)
{
    idem_op *const op = &attempt->state.op;
    if (op->verdict == IDEM_VERDICT_PENDING && op->record.state == IDEM_RECORD_PENDING &&
        idem_backlog_hurry(&attempt->bus.engine->keeper.backlog, op->record.owner)) {
        op->verdict = IDEM_VERDICT_LOCKED;
        wait_at_least_a_timeout(attempt);
    }
}

/* Whether the claim is to be made again, since its take-over has failed only for that. */
static bool adopt_former_fingerprint(struct idem_attempt *attempt)
{
    idem_owner *const owner = attempt->owner;
    idem_op *const op = &attempt->state.op;
    if ((op->verdict != IDEM_VERDICT_PENDING && op->verdict != IDEM_VERDICT_DONE) ||
        idem_digest_equal(&op->record.fingerprint, &op->fingerprint) ||
        !owner->methods->had_fingerprint(owner, &op->record.fingerprint, attempt->state.fencing))
        return false;
    op->fingerprint = op->record.fingerprint;
    return op->take_over && idem_record_is_abandoned(&op->record, op->now_ms);
}

/* An outcome that cannot be opened is no answer: the key may be on its way to this process. */
static void unseal_outcome(struct idem_attempt *attempt)
{
    idem_op *const op = &attempt->state.op;
    if (op->verdict == IDEM_VERDICT_DONE && idem_is_sealed(op->record.outcome) &&
        idem_unseal(&attempt->bus.engine->keyring,
                    (idem_seal_place){ &op->id, IDEM_SEALED_OUTCOME }, &op->record.outcome,
                    op->memory, op->error) != IDEM_OK)
        op->verdict = IDEM_VERDICT_NOT_APPLIED;
}

/* Its caller must not be told that nothing happened, while a recovery may yet run it. */
static void admit_doubt(struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    const idem_error cause = attempt->error;
    const idem_op *const op = &state->op;
    const bool record_may_live =
        op->kind == IDEM_OP_RELEASE
            ? state->unsettled || op->attempt > 1 || op->verdict == IDEM_VERDICT_NOT_OWNER
            : attempt->overtaken &&
                  (state->status == IDEM_ERR_STORE || state->status == IDEM_ERR_MEMORY);
    if (state->step == IDEM_STEP_END && !state->transactional && record_may_live)
        idem_attempt_refuse(attempt, IDEM_ERR_ABANDONED,
                            "'%s' has not run to its end, and a recovery may yet run it%s%s",
                            state->op.name, *cause.message ? ": " : "", cause.message);
}

static void drop_lease(struct idem_attempt *attempt)
{
    if (!attempt->lease.lock)
        return;
    idem_lease_drop(&attempt->lease);
    if (attempt->lease.lost)
        attempt->state.notices &= ~(1U << IDEM_NOTICE_LEASE_LOST);
}

void idem_attempt_answered(struct idem_attempt *attempt)
{
    idem_engine *const engine = attempt->bus.engine;
    idem_state *const state = &attempt->state;
    const idem_op_kind asked = state->op.kind;
    if (attempt->asked_ns != 0)
        idem_notices_waited(&engine->notices, asked, attempt->asked_ns);
    if (attempt->owner->methods->had_fingerprint && adopt_former_fingerprint(attempt)) {
        idem_state_retry(state);
        return;
    }
    see_through_own_backlog(attempt);
    unseal_outcome(attempt);
    /* The keeper reads the token, which a postponed claim changes. */
    if (state->next_owner != 0)
        drop_lease(attempt);
    /* A late copy of an earlier try may have made the claim, and used up some of its lease. */
    if (asked == IDEM_OP_CLAIM && state->op.verdict == IDEM_VERDICT_GRANTED)
        attempt->claimed_ms -= idem_max(0, (int64_t)state->op.lease_ms + state->op.now_ms -
                                               state->op.record.lease_until_ms);
    attempt->overtaken |= state->op.verdict == IDEM_VERDICT_NOT_OWNER ||
                          (state->op.verdict == IDEM_VERDICT_PENDING && !state->fencing);
    idem_state_answered(state);

    if (state->step != IDEM_STEP_RUN || state->transactional)
        drop_lease(attempt);
    else if (asked == IDEM_OP_CLAIM)
        idem_lease_hold(&engine->leases, &attempt->lease, &state->op);
    if (state->commits_in_doubt > 0)
        wait_at_least_a_timeout(attempt);
    idem_notify_raised(&engine->notices, state);
    if (attempt->recoverable)
        admit_doubt(attempt);

    if (state->unsettled)
        idem_backlog_add(&engine->keeper.backlog, state);
    else if ((asked != IDEM_OP_CLAIM && asked != IDEM_OP_PEEK) || state->step == IDEM_STEP_REPLAY)
        idem_waiters_wake(&engine->waiters, &state->op.id);
}

void idem_attempt_sent_ahead(struct idem_attempt *attempt)
{
    drop_lease(attempt);
    idem_attempt_stop(attempt);
    idem_waiters_wake(&attempt->bus.engine->waiters, &attempt->state.op.id);
}

/* Waiting */

void idem_attempt_give_up(struct idem_attempt *attempt)
{
    idem_state_give_up(&attempt->state);
    idem_notify_raised(&attempt->bus.engine->notices, &attempt->state);
}

int64_t idem_attempt_next_try_ms(struct idem_attempt *attempt)
{
    const int64_t now_ms = idem_now_ms();
    if (attempt->waiting_since_ms == 0)
        attempt->waiting_since_ms = now_ms;
    /* The clock drops fractions of a millisecond, so one more is needed to wait the whole time. */
    const int64_t deadline_ms = attempt->waiting_since_ms + (int64_t)attempt->wait_ms + 1;
    if (attempt->wait_ms == 0 || now_ms >= deadline_ms) {
        idem_attempt_give_up(attempt);
        return 0;
    }
    const int64_t pause_ms =
        idem_waiters_pause_ms(&attempt->bus.engine->waiters, now_ms - attempt->waiting_since_ms);
    return idem_min(now_ms + pause_ms, deadline_ms);
}

/* Running */

/* A claim that has stood unused for long may since have been given to another. */
static bool confirms_claim(struct idem_attempt *attempt)
{
    idem_state *const state = &attempt->state;
    /* Half a lease is the margin for the keeper's first renewal; a slow store gets all of it. */
    const uint64_t sure_ms = state->op.lease_ms / (state->confirmations == 0 ? 2 : 1);
    if (state->transactional || (uint64_t)(idem_rough_now_ms() - attempt->claimed_ms) <= sure_ms)
        return false;
    idem_state_confirm(state);
    return true;
}

/* The handler has run, so something must be recorded, if only that its outcome is lost. */
static idem_bytes seal_outcome(struct idem_attempt *attempt, idem_bytes outcome)
{
    static const unsigned char unsealable[] = "\x92\x02\xbf"
                                              "its outcome could not be sealed";
    const idem_op *const op = &attempt->state.op;
    return idem_seal(&attempt->bus.engine->keyring,
                     (idem_seal_place){ &op->id, IDEM_SEALED_OUTCOME }, &outcome, op->memory,
                     NULL) == IDEM_OK
               ? outcome
               : (idem_bytes){ unsealable, sizeof unsealable - 1 };
}

static void end_run(struct idem_attempt *attempt, idem_ending ending, idem_bytes outcome)
{
    idem_state *const state = &attempt->state;
    attempt->running = false;
    if (ending == IDEM_ENDING_NONE)
        return;
    if (attempt->run_since_ns != 0)
        idem_notices_ran(&attempt->bus.engine->notices, attempt->owner->name,
                         attempt->run_since_ns);
    if (!attempt->keyed) {
        idem_attempt_stop(attempt);
        return;
    }
    if (attempt->level.tainted && ending >= IDEM_ENDING_FAILURE && !state->op.take_over) {
        ending = IDEM_ENDING_ABANDONED;
        idem_attempt_refuse(attempt, IDEM_ERR_ABANDONED,
                            "a command that '%s' dispatched ended with an unknown outcome",
                            state->op.name);
    }
    if (ending <= IDEM_ENDING_REJECTION && attempt->bus.engine->keyring.count > 0)
        outcome = seal_outcome(attempt, outcome);
    atomic_store_explicit(&attempt->lease.ending, true, memory_order_release);
    idem_state_ran(state, ending, outcome);
    if (!drop_if_inherited(attempt))
        idem_notify_raised(&attempt->bus.engine->notices, state);
}

/* Whether the run is finished. If not, whoever finishes it resumes the attempt. */
static bool await_finish(struct idem_attempt *attempt)
{
    if (attempt->resume)
        return atomic_exchange(&attempt->handoff, IDEM_HANDOFF_PARKED) == IDEM_HANDOFF_FINISHED;
    sem_init(&attempt->finished, 0, 0);
    if (atomic_exchange(&attempt->handoff, IDEM_HANDOFF_PARKED) != IDEM_HANDOFF_FINISHED)
        idem_sem_wait(&attempt->finished);
    sem_destroy(&attempt->finished);
    return true;
}

void idem_attempt_finish(struct idem_attempt *attempt)
{
    if (atomic_exchange(&attempt->handoff, IDEM_HANDOFF_FINISHED) != IDEM_HANDOFF_PARKED)
        return;
    if (attempt->resume)
        attempt->resume(attempt);
    else
        sem_post(&attempt->finished);
}

bool idem_attempt_call_handler(struct idem_attempt *attempt)
{
    idem_owner *const owner = attempt->owner;
    idem_frame *const frame = idem_thread_frame();
    struct idem_attempt *const outer = frame->running;
    frame->running = attempt;
    const bool finished = owner->methods->run(owner);
    frame->running = outer;
    return finished || await_finish(attempt);
}

static bool start_run(struct idem_attempt *attempt)
{
    attempt->running = true;
    attempt->run_since_ns = idem_notices_start(&attempt->bus.engine->notices);
    atomic_store_explicit(&attempt->handoff, IDEM_HANDOFF_RUNNING, memory_order_relaxed);
    if (!attempt->for_workers)
        return attempt->owner->methods->run && idem_attempt_call_handler(attempt);
    TAILQ_INSERT_TAIL(attempt->for_workers, attempt, mail_link);
    return false;
}

void idem_attempt_turn_away(struct idem_attempt *attempt)
{
    idem_attempt_refuse(attempt, IDEM_ERR_BUSY, "'%s' was not started: all max_workers are busy",
                        attempt->owner->name);
    attempt->run_since_ns = 0;
    if (attempt->running)
        end_run(attempt, IDEM_ENDING_FAILURE, (idem_bytes){ 0 });
}

bool idem_attempt_run(struct idem_attempt *attempt)
{
    if (!attempt->running) {
        if (attempt->keyed && (drop_if_inherited(attempt) || confirms_claim(attempt)))
            return true;
        if (!start_run(attempt))
            return false;
    }
    idem_bytes outcome = { 0 };
    const idem_ending ending = attempt->owner->methods->ending(attempt->owner, &outcome);
    end_run(attempt, ending, outcome);
    return true;
}

void idem_attempt_postpone(struct idem_attempt *attempt)
{
    atomic_store_explicit(&attempt->lease.ending, true, memory_order_release);
    idem_state_postpone(&attempt->state, idem_token_new());
}

void idem_attempt_cancel(struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    const char *const name = attempt->owner->name;
    if (attempt->running) {
        idem_attempt_refuse(attempt, IDEM_ERR_ABANDONED,
                            "the handler of '%s' never returned, so its outcome is unknown", name);
        end_run(attempt, IDEM_ENDING_UNKNOWN, (idem_bytes){ 0 });
    } else if (state->step == IDEM_STEP_RUN) {
        idem_attempt_refuse(attempt, IDEM_ERR_FAILED, "'%s' was not started", name);
        end_run(attempt, IDEM_ENDING_FAILURE, (idem_bytes){ 0 });
    } else if (state->step == IDEM_STEP_WAIT) {
        idem_attempt_give_up(attempt);
    } else if (state->step == IDEM_STEP_ASK &&
               (state->fencing || state->op.kind == IDEM_OP_CLAIM)) {
        idem_attempt_refuse(attempt, IDEM_ERR_FAILED, "'%s' was not started", name);
    }
}

/* What its owner may know */

void idem_attempt_tell_parent(const idem_bus *bus, idem_status status)
{
    const struct idem_attempt *const parent =
        bus ? idem_nesting_parent(bus) : idem_thread_frame()->running;
    idem_owner *const owner = parent ? parent->owner : NULL;
    if (owner && owner->methods->nested_ended)
        owner->methods->nested_ended(owner, status);
}

void idem_attempt_note_duplicate(const struct idem_attempt *original)
{
    idem_notify(&original->bus.engine->notices, IDEM_NOTICE_REPLAYED, &original->state.op);
}

idem_result idem_attempt_result(const struct idem_attempt *attempt)
{
    const idem_state *const state = &attempt->state;
    idem_result result = {
        .ended = state->step >= IDEM_STEP_REPLAY,
        .status = state->status,
        .error = &attempt->error,
    };
    if (!attempt->keyed)
        return result;
    result.recorded = state->recorded;
    result.commit_refused = state->transactional && state->op.kind == IDEM_OP_COMPLETE &&
                            state->op.verdict == IDEM_VERDICT_NOT_APPLIED;
    result.retry_after_ms = state->status == IDEM_ERR_IN_PROGRESS ? state->retry_after_ms : 0;
    result.replay = state->step == IDEM_STEP_REPLAY ? &state->op.record.outcome : NULL;
    result.found = &state->op.record;
    result.id = &state->op.id;
    return result;
}

bool idem_attempt_is_waiting(const struct idem_attempt *attempt)
{
    return attempt->state.step == IDEM_STEP_WAIT;
}

const idem_digest *idem_attempt_id(const struct idem_attempt *attempt)
{
    return attempt->keyed ? idem_state_id(&attempt->state) : NULL;
}

uint32_t idem_attempt_number(const struct idem_attempt *attempt)
{
    return attempt->keyed && attempt->state.op.attempt > 0 ? attempt->state.op.attempt : 1;
}

bool idem_attempt_is_recovered(const struct idem_attempt *attempt)
{
    return attempt->recovered;
}

idem_bus *idem_attempt_bus(struct idem_attempt *attempt)
{
    return &attempt->bus;
}

idem_connection *idem_attempt_transaction(const struct idem_attempt *attempt)
{
    return attempt->keyed ? attempt->level.connection : NULL;
}

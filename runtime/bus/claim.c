/* Giving an attempt its claim: lifetimes, details, and its place among its ancestors. */
#include "base/common.h"
#include "base/error.h"
#include "bus/nesting.h"
#include "bus/token.h"
#include "store/details.h"

/* To wait for an ancestor could only run out the clock, so its claim is the answer. */
static void meet(struct idem_attempt *attempt, const struct idem_attempt *holder)
{
    const idem_op *const claim = &holder->state.op;
    attempt->state.op.record = (idem_record){
        .state = IDEM_RECORD_PENDING,
        .attempt = claim->attempt,
        .owner = claim->owner,
        .fingerprint = claim->fingerprint,
        .lease_until_ms = (int64_t)claim->lease_ms,
    };
    attempt->state.op.verdict = IDEM_VERDICT_PENDING;
    idem_attempt_answered(attempt);
    if (attempt->state.step == IDEM_STEP_WAIT)
        idem_attempt_give_up(attempt);
}

static void nest(struct idem_attempt *attempt)
{
    const struct idem_attempt *const holder = idem_nesting_holder(attempt);
    const char *const obstacle = holder ? NULL : idem_nesting_join(attempt);
    if (holder)
        meet(attempt, holder);
    else if (obstacle)
        idem_attempt_refuse(attempt, IDEM_ERR_ARGUMENT,
                            "'%s' cannot run inside this store's transaction: %s",
                            attempt->owner->name, obstacle);
}

static void add_details(struct idem_attempt *attempt, const idem_details *details)
{
    const idem_engine *const engine = attempt->bus.engine;
    idem_state *const state = &attempt->state;
    idem_buffer written = { .arena = state->op.memory };
    state->status =
        idem_details_write(details, &engine->keyring, &state->op.id, &written, &attempt->error);
    if (state->status != IDEM_OK) {
        idem_attempt_stop(attempt);
        return;
    }
    idem_details_head_write(written.data, &(const idem_details_head){
                                              .recoverable = attempt->recoverable,
                                              .max_crashes = (uint8_t)engine->options.max_crashes,
                                              .name_space = engine->name_space_digest,
                                              .ttl_ms = state->done_ttl_ms,
                                              .ancestors = idem_nesting_ancestors(attempt),
                                          });
    state->op.outcome = idem_buffer_bytes(&written);
}

static void set_lifetimes(struct idem_attempt *attempt, uint64_t ttl_s)
{
    const idem_bus_options *const options = &attempt->bus.engine->options;
    idem_state *const state = &attempt->state;
    state->op.lease_ms = options->lease_ms;
    state->op.ttl_ms = state->done_ttl_ms = (uint64_t)idem_max(
        (int64_t)(1000 * ttl_s), attempt->parent ? (int64_t)idem_nesting_ttl_ms(attempt) : 0);
    /* Whatever only a person can settle must be there when they come. */
    if ((attempt->recoverable || !attempt->reruns) &&
        state->op.ttl_ms < 1000 * options->unsettled_ttl_s)
        state->op.ttl_ms = 1000 * options->unsettled_ttl_s;
}

void idem_attempt_claim(struct idem_attempt *attempt, const idem_claim *claim)
{
    idem_engine *const engine = attempt->bus.engine;
    const char *const name = attempt->owner->name;
    const uint64_t ttl_s = claim->ttl_s ? claim->ttl_s : engine->options.ttl_s;
    /* In place: copying a struct that was just written stalls the processor. */
    attempt->state = (idem_state){ .step = IDEM_STEP_ASK, .op.kind = IDEM_OP_CLAIM };
    attempt->state.transactional = claim->transactional;
    idem_op *const op = &attempt->state.op;
    op->take_over = claim->rerun || claim->settles;
    op->force = claim->force;
    op->resumes = claim->resumes != 0;
    op->attempt = claim->resumes;
    op->owner = idem_token_new();
    op->id = claim->identity->id;
    op->fingerprint = claim->identity->fingerprint;
    op->name = name;
    op->memory = claim->memory;
    op->error = &attempt->error;

    attempt->keyed = true;
    attempt->overtaken = false;
    attempt->in_turn = claim->in_turn;
    attempt->reruns = claim->rerun || claim->reruns_later;
    attempt->recoverable = (attempt->recovered && claim->resumes != 0) ||
                           (claim->details && claim->details->payload.data);
    set_lifetimes(attempt, ttl_s);
    attempt->reply_early = claim->reply_early && engine->replies_early;
    attempt->lease.lock = NULL;
    attempt->level = (idem_level){ 0 };
    attempt->wait_ms = claim->wait_ms;
    attempt->waiting_since_ms = 0;
    idem_error_clear(&attempt->error);

    if (ttl_s > IDEM_DURATION_S_MAX)
        idem_attempt_refuse(attempt, IDEM_ERR_ARGUMENT, "the TTL of '%s' is over 100 years", name);
    else if (claim->transactional && !engine->methods.begin)
        idem_attempt_refuse(
            attempt, IDEM_ERR_ARGUMENT,
            "'%s' is IDEM_TRANSACTIONAL, which needs a sqlite: or postgresql:// store", name);
    else if (op->owner == 0)
        idem_attempt_refuse(attempt, IDEM_ERR_STORE,
                            "the system gives no random numbers for a token");
    else if (!idem_keeper_start(&engine->keeper))
        idem_attempt_refuse(attempt, IDEM_ERR_MEMORY, "cannot start the thread that renews leases");
    else if (attempt->parent)
        nest(attempt);

    if (claim->details && attempt->state.step == IDEM_STEP_ASK)
        add_details(attempt, claim->details);
    const idem_identity *const identity = claim->identity;
    const idem_former as_spelt = { identity->former_id, identity->former_fingerprint,
                                   identity->formers };
    if ((identity->has_former || identity->formers) && attempt->state.step == IDEM_STEP_ASK)
        idem_state_fence(&attempt->state, identity->has_former ? &as_spelt : identity->formers,
                         attempt->state.joined && engine->methods.single_writer);
}

#include "events/invocation.h"

#include "base/clock.h"
#include "bus/drive.h"
#include "bus/engine.h"
#include "bus/handler.h"
#include "events/crash_count.h"

#include <inttypes.h>

enum {
    COUNTED_MS_PER_START = 5 * 1000, /* far longer than it usually takes to commit an offset */
    STORE_OPTIONAL_MS = 60 * 1000,
};

static const idem_invocation *invocation_of(const idem_call *call)
{
    return (const void *)((const char *)call - offsetof(idem_invocation, call));
}

static idem_status handle(idem_call *call, const void *payload, void *result)
{
    (void)result;
    return invocation_of(call)->subscription->handler->function(call, payload);
}

const idem_message *idem_call_message(const idem_call *call)
{
    return call->command->handler == handle ? invocation_of(call)->parsed->message : NULL;
}

void idem_subscription_init(idem_subscription *subscription, const idem_event_handler *handler,
                            uint64_t ttl_s)
{
    subscription->handler = handler;
    subscription->command = (idem_command){
        .name = handler->id,
        .transactional = handler->guarantee == IDEM_GUARANTEE_TRANSACTIONAL,
        .ttl_s = ttl_s,
        .handler = handle,
    };
}

void idem_invocation_identify(idem_invocation *invocation, const idem_consumer *consumer,
                              bool per_topic)
{
    invocation->identity =
        idem_parsed_identity(invocation->parsed, consumer->bus->engine->options.name_space,
                             invocation->subscription->handler, per_topic, invocation->formers);
}

static void enqueue(idem_invocation *invocation, const idem_consumer *consumer,
                    idem_pipeline *pipeline, bool takes_over)
{
    const idem_subscription *const subscription = invocation->subscription;
    const idem_parsed_message *const parsed = invocation->parsed;
    idem_call *const call = &invocation->call;
    idem_call_open(call, consumer->bus, IDEM_NESTED, &subscription->command,
                   subscription->handler->event ? parsed->payload : parsed->message);
    call->reruns = subscription->handler->guarantee == IDEM_GUARANTEE_ONCE ||
                   subscription->handler->guarantee == IDEM_GUARANTEE_IDEMPOTENT;
    if (subscription->handler->guarantee == IDEM_GUARANTEE_IDEMPOTENT)
        call->unrecorded_id = &invocation->identity.id;
    else
        idem_attempt_claim(
            call->owner.attempt,
            &(const idem_claim){
                .identity = &invocation->identity,
                .ttl_s = subscription->command.ttl_s,
                .rerun = takes_over,
                .reruns_later = idem_invocation_can_claim_ahead(invocation),
                .transactional = subscription->command.transactional,
                .in_turn = takes_over || !idem_invocation_can_claim_ahead(invocation),
                .reply_early = true,
                .memory = call->memory,
            });
    idem_pipeline_add(pipeline, call->owner.attempt);
}

void idem_invocation_enqueue(idem_invocation *invocation, const idem_consumer *consumer,
                             idem_pipeline *pipeline)
{
    enqueue(invocation, consumer, pipeline, false);
}

/* An invocation whose turn it is, and what it takes that turn with. */
typedef struct turn {
    idem_invocation *invocation;
    idem_consumer *consumer;
    idem_pipeline *pipeline;
    idem_progress *progress;
    idem_guarantee guarantee;
    idem_result result;
} turn;

/* Running */

static void drive(turn *self)
{
    struct idem_attempt *const attempt = self->invocation->call.owner.attempt;
    idem_pipeline_take_turn(self->pipeline, attempt);
    if (idem_attempt_is_waiting(attempt))
        idem_attempt_drive(attempt); /* it gives up, unless the outcome is this bus's to send */
    self->result = idem_attempt_result(attempt);
}

static void drive_again(turn *self, bool takes_over)
{
    const uint32_t unrecorded_attempts = self->invocation->call.unrecorded_attempts;
    enqueue(self->invocation, self->consumer, self->pipeline, takes_over);
    self->invocation->call.unrecorded_attempts = unrecorded_attempts;
    drive(self);
}

/* The former id at which the attempt has met another body, or NULL. */
static const idem_former *former_in_the_way(const turn *self)
{
    const idem_former *former =
        self->result.status == IDEM_ERR_KEY_REUSED ? self->invocation->identity.formers : NULL;
    while (former && !idem_digest_equal(&former->id, self->result.id))
        former = former->next;
    return former;
}

/* A place is no id: another body there is surely another message. */
static bool trusts_id(const turn *self)
{
    return self->consumer->options.trust_ids && idem_parsed_has_id(self->invocation->parsed);
}

/* A former id may be that of another topic's event, so there is no trusting it. */
static bool met_trusted_id(const turn *self)
{
    return self->result.status == IDEM_ERR_KEY_REUSED && trusts_id(self) &&
           !former_in_the_way(self);
}

/* Only a consumer with ids per topic leaves one there, and its record is under the topic. */
static bool met_fence_at_shared_id(const turn *self)
{
    const idem_result *const result = &self->result;
    return (result->status == IDEM_ERR_IN_PROGRESS || result->status == IDEM_ERR_KEY_REUSED) &&
           result->found && result->found->owner == IDEM_FENCE_OWNER &&
           result->found->attempt > 0 &&
           idem_digest_equal(result->id, &self->invocation->identity.id);
}

static void run(turn *self)
{
    idem_identity *const identity = &self->invocation->identity;
    drive(self);
    if (met_fence_at_shared_id(self)) {
        idem_invocation_identify(self->invocation, self->consumer, true);
        drive_again(self, false);
    }
    for (const idem_former *other; !trusts_id(self) && (other = former_in_the_way(self));) {
        identity->formers = other->next;
        drive_again(self, false);
    }
    if (met_trusted_id(self)) {
        identity->fingerprint = identity->former_fingerprint = self->result.found->fingerprint;
        drive_again(self, false);
    }
}

/* The bus, not the handler, has ended the call. */
static idem_turn judge_refusal(const turn *self)
{
    switch (self->result.status) {
    case IDEM_ERR_KEY_REUSED:
        idem_error_set(&self->progress->cause, IDEM_ERR_KEY_REUSED,
                       idem_parsed_has_id(self->invocation->parsed)
                           ? "an event with this id and a different body or type came earlier"
                           : "it has no id, and a different message had its topic, partition, "
                             "offset and timestamp");
        return met_trusted_id(self) ? IDEM_TURN_BLOCKED : IDEM_TURN_HOPELESS;
    case IDEM_ERR_ABANDONED:
        return IDEM_TURN_HOPELESS;
    default:
        /* A commit that is refused each time, as for a deferred constraint, is no outage. */
        return self->result.commit_refused ? IDEM_TURN_FAILED : IDEM_TURN_BLOCKED;
    }
}

static idem_turn judge(const turn *self)
{
    idem_call *const call = &self->invocation->call;
    const idem_error *cause;
    const idem_status status = idem_call_status(call, &self->result, NULL, &cause);
    self->invocation->handled = status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE;
    if (self->invocation->handled)
        return IDEM_TURN_HANDLED;

    self->progress->status = status;
    self->progress->cause = *cause;
    if (self->result.status != IDEM_OK)
        return judge_refusal(self);
    if (status == IDEM_ERR_REJECTED)
        return IDEM_TURN_REJECTED;
    if (status == IDEM_ERR_MEMORY)
        return IDEM_TURN_BLOCKED;
    /* A rollback undoes all but what the handler has declared to be in doubt. */
    const bool undone = call->command->transactional && call->declared != IDEM_ERR_ABANDONED;
    return status == IDEM_ERR_ABANDONED && !call->reruns && !undone ? IDEM_TURN_HOPELESS
                                                                    : IDEM_TURN_FAILED;
}

/* Counting crashes */

static idem_crash_mark mark_of(const turn *self, idem_crash_mark_kind kind)
{
    return idem_crash_mark_of(self->consumer, kind, self->invocation->parsed->message,
                              &self->invocation->identity.id);
}

static idem_turn pass_up(const turn *self, idem_status status, idem_turn verdict)
{
    if (self->guarantee != IDEM_GUARANTEE_ONCE)
        idem_pipeline_withdraw(self->pipeline, self->invocation->call.owner.attempt);
    self->progress->status = status;
    return verdict;
}

static idem_turn give_up(const turn *self, idem_crash_mark *mark)
{
    idem_error_set(&self->progress->cause, IDEM_ERR_ABANDONED,
                   "its handler never returned from %" PRIu32 " attempts, so it may be what "
                   "kills the consumer",
                   mark->crashes);
    /* A stopped partition gets one more try after a restart, which may have brought the fix. */
    if (!self->consumer->options.dead_letter_topic) {
        mark->crashes--;
        idem_crash_mark_write(mark, false, &(idem_error){ 0 });
    }
    return pass_up(self, IDEM_ERR_ABANDONED, IDEM_TURN_HOPELESS);
}

/* An idempotent handler needs no store, so it does not wait for one. */
static idem_turn go_without_mark(turn *self, idem_status fault)
{
    if (self->guarantee != IDEM_GUARANTEE_IDEMPOTENT)
        return pass_up(self, fault, IDEM_TURN_BLOCKED);
    self->consumer->store_optional_until_ms = idem_rough_now_ms() + STORE_OPTIONAL_MS;
    run(self);
    return judge(self);
}

static idem_turn run_counted(turn *self)
{
    idem_invocation *const invocation = self->invocation;
    idem_error *const cause = &self->progress->cause;
    const bool transactional = self->guarantee == IDEM_GUARANTEE_TRANSACTIONAL;
    idem_crash_mark mark = mark_of(self, IDEM_MARK_RUN);
    bool done = false;
    idem_status status =
        idem_crash_mark_read(&mark, transactional ? &invocation->identity.id : NULL, &done, cause);
    if (status == IDEM_OK && !done && mark.crashes >= self->consumer->options.max_attempts)
        return give_up(self, &mark);
    if (status == IDEM_OK && !done)
        status = idem_crash_mark_write(&mark, true, cause);
    if (status != IDEM_OK)
        return go_without_mark(self, status);

    if (self->guarantee == IDEM_GUARANTEE_ONCE) {
        drive_again(self, true);
    } else {
        invocation->call.unrecorded_attempts = mark.crashes;
        run(self);
    }
    const idem_turn verdict = judge(self);
    if (verdict == IDEM_TURN_HANDLED || verdict == IDEM_TURN_REJECTED)
        mark.crashes = 0;
    if (!done)
        idem_crash_mark_write(&mark, false, &(idem_error){ 0 });
    if (transactional && self->result.recorded && !self->result.replay)
        self->progress->counted_until_ms = idem_rough_now_ms();
    return verdict;
}

/*
 * With no records, any message since the last commit may be the culprit. If another consumer began
 * here too, it ended before a commit, so runs are counted until they have surely led to one.
 */
static idem_turn start_idempotent(turn *self)
{
    idem_crash_mark start = mark_of(self, IDEM_MARK_START);
    idem_status status = idem_crash_mark_read(&start, NULL, NULL, &self->progress->cause);
    if (status == IDEM_OK)
        status = idem_crash_mark_write(&start, true, &self->progress->cause);
    self->progress->counted_until_ms =
        idem_rough_now_ms() + (int64_t)start.crashes * COUNTED_MS_PER_START;
    return status == IDEM_OK ? run_counted(self) : go_without_mark(self, status);
}

/*
 * A crash shows as an abandoned record, if the handler holds a lease. A transaction leaves none,
 * but then the culprit is the partition's first message that is not recorded.
 */
idem_turn idem_invocation_take_turn(idem_invocation *invocation, idem_consumer *consumer,
                                    idem_pipeline *pipeline, idem_progress *progress)
{
    turn self = {
        .invocation = invocation,
        .consumer = consumer,
        .pipeline = pipeline,
        .progress = progress,
        .guarantee = invocation->subscription->handler->guarantee,
    };
    if (self.guarantee == IDEM_GUARANTEE_TRANSACTIONAL && progress->counted_until_ms == 0 &&
        !idem_attempt_result(invocation->call.owner.attempt).ended)
        return run_counted(&self);
    if (self.guarantee == IDEM_GUARANTEE_IDEMPOTENT) {
        const int64_t now_ms = idem_rough_now_ms();
        if (now_ms >= consumer->store_optional_until_ms && progress->counted_until_ms == 0)
            return start_idempotent(&self);
        if (now_ms >= consumer->store_optional_until_ms && now_ms < progress->counted_until_ms)
            return run_counted(&self);
    }
    run(&self);
    const bool abandoned = self.result.status == IDEM_ERR_ABANDONED && self.result.ended;
    return self.guarantee == IDEM_GUARANTEE_ONCE && abandoned ? run_counted(&self) : judge(&self);
}

#include "events/invocation.h"

#include "bus/drive.h"
#include "bus/handler.h"

#include <inttypes.h>

static const idem_invocation *invocation_of(const idem_call *call)
{
    return (const void *)((const char *)call - offsetof(idem_invocation, call));
}

static idem_status handle(idem_call *call, const void *payload, void *result)
{
    (void)result;
    const idem_invocation *const invocation = invocation_of(call);
    if (invocation->fatal_crashes > 0)
        return idem_fail(call, IDEM_ERR_ABANDONED,
                         "%" PRIu32 " attempts were made, and the consumer died during the last",
                         invocation->fatal_crashes);
    return invocation->subscription->handler->function(call, payload);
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

static void enqueue(idem_invocation *invocation, const idem_consumer *consumer,
                    idem_pipeline *pipeline, bool takes_over)
{
    const idem_subscription *const subscription = invocation->subscription;
    const idem_parsed_message *const parsed = invocation->parsed;
    idem_call *const call = &invocation->call;
    idem_call_open(call, consumer->bus, IDEM_NESTED, &subscription->command,
                   subscription->handler->event ? parsed->payload : parsed->message);
    call->reruns = subscription->handler->guarantee != IDEM_GUARANTEE_AT_MOST_ONCE;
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

static idem_result take_turn(const idem_invocation *invocation, idem_pipeline *pipeline)
{
    struct idem_attempt *const attempt = invocation->call.owner.attempt;
    idem_pipeline_take_turn(pipeline, attempt);
    if (idem_attempt_is_waiting(attempt))
        idem_attempt_drive(attempt); /* it gives up, unless the outcome is this bus's to send */
    return idem_attempt_result(attempt);
}

/*
 * An abandoned record is taken over only in its turn, so a crash costs the messages behind the
 * culprit one attempt at most, and that one is not counted. The limit comes round again, so that
 * a dead letter which is published anew gets attempts of its own.
 */
static uint32_t fatal_crashes(const idem_record *abandoned, const idem_consumer *consumer)
{
    const uint64_t cycle = consumer->options.max_attempts + 2;
    return abandoned->state == IDEM_RECORD_PENDING && abandoned->attempt % cycle == cycle - 1
               ? abandoned->attempt
               : 0;
}

/* A place is no id: another body there is surely another message. */
static bool trusts_id(const idem_invocation *invocation, const idem_consumer *consumer)
{
    return consumer->options.trust_ids && idem_parsed_has_id(invocation->parsed);
}

static idem_result run(idem_invocation *invocation, const idem_consumer *consumer,
                       idem_pipeline *pipeline)
{
    idem_result result = take_turn(invocation, pipeline);
    if (result.status == IDEM_ERR_KEY_REUSED && trusts_id(invocation, consumer)) {
        invocation->identity.fingerprint = invocation->identity.former_fingerprint =
            result.found->fingerprint;
        enqueue(invocation, consumer, pipeline, false);
        result = take_turn(invocation, pipeline);
    }
    if (result.status == IDEM_ERR_ABANDONED && result.ended &&
        idem_invocation_can_claim_ahead(invocation)) {
        invocation->fatal_crashes = fatal_crashes(result.found, consumer);
        enqueue(invocation, consumer, pipeline, true);
        result = take_turn(invocation, pipeline);
    }
    return result;
}

/* The bus, not the handler, has ended the call. */
static idem_turn judge_refusal(const idem_invocation *invocation, const idem_result *result,
                               bool trust_ids, idem_progress *progress)
{
    switch (result->status) {
    case IDEM_ERR_KEY_REUSED:
        idem_error_set(&progress->cause, IDEM_ERR_KEY_REUSED,
                       idem_parsed_has_id(invocation->parsed)
                           ? "an event with this id and a different body or type came earlier"
                           : "it has no id, and a different message had its topic, partition and "
                             "offset; was the topic made anew?");
        return trust_ids ? IDEM_TURN_BLOCKED : IDEM_TURN_HOPELESS;
    case IDEM_ERR_ABANDONED:
        return IDEM_TURN_HOPELESS;
    default:
        /* A commit that is refused each time, as for a deferred constraint, is no outage. */
        return result->commit_refused ? IDEM_TURN_FAILED : IDEM_TURN_BLOCKED;
    }
}

idem_turn idem_invocation_take_turn(idem_invocation *invocation, const idem_consumer *consumer,
                                    idem_pipeline *pipeline, idem_progress *progress)
{
    const idem_result result = run(invocation, consumer, pipeline);
    const idem_error *cause;
    const idem_status status = idem_call_status(&invocation->call, &result, NULL, &cause);
    invocation->handled = status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE;
    if (invocation->handled)
        return IDEM_TURN_HANDLED;

    progress->status =
        invocation->fatal_crashes > 0 && status == IDEM_ERR_FAILED ? IDEM_ERR_ABANDONED : status;
    progress->cause = *cause;
    if (result.status != IDEM_OK)
        return judge_refusal(invocation, &result, trusts_id(invocation, consumer), progress);
    if (status == IDEM_ERR_REJECTED)
        return IDEM_TURN_REJECTED;
    if (status == IDEM_ERR_MEMORY)
        return IDEM_TURN_BLOCKED;
    return invocation->fatal_crashes > 0 ||
                   (!invocation->call.reruns && status == IDEM_ERR_ABANDONED)
               ? IDEM_TURN_HOPELESS
               : IDEM_TURN_FAILED;
}

#include "events/invocation.h"

#include "bus/bus.h"
#include "bus/stages.h"

#include <inttypes.h>

static const idem_invocation *task_of(const idem_call *call)
{
    return (const void *)((const char *)call - offsetof(idem_invocation, call));
}

static idem_status handle(idem_call *call, const void *payload, void *result)
{
    (void)result;
    const idem_invocation *const invocation = task_of(call);
    if (invocation->fatal_crashes > 0)
        return idem_fail(call, IDEM_ERR_ABANDONED,
                         "%" PRIu32 " attempts were made, and the consumer died during the last",
                         invocation->fatal_crashes);
    return invocation->subscription->handler->function(call, payload);
}

const idem_message *idem_call_message(const idem_call *call)
{
    return call->command->handler == handle ? task_of(call)->parsed->message : NULL;
}

void idem_subscription_init(idem_subscription *subscription, const idem_event_handler *handler,
                            uint64_t ttl_s)
{
    subscription->handler = handler;
    subscription->command = subscription->takeover = (idem_command){
        .name = handler->id,
        .transactional = handler->guarantee == IDEM_GUARANTEE_TRANSACTIONAL,
        .ttl_s = ttl_s,
        .handler = handle,
    };
    subscription->takeover.rerun = true;
}

static void open_call(idem_invocation *invocation, idem_bus *bus, const idem_command *command)
{
    const idem_parsed_message *const parsed = invocation->parsed;
    const void *const payload =
        invocation->subscription->handler->event ? parsed->payload : parsed->message;
    idem_call_open(&invocation->call, bus, command, payload, NULL, invocation->reply);
    idem_call_claim(&invocation->call, &invocation->identity, 0);
}

void idem_invocation_claim_ahead(idem_invocation *invocation, idem_bus *bus)
{
    open_call(invocation, bus, &invocation->subscription->command);
    invocation->claimed_ahead = true;
}

void idem_invocation_release(idem_invocation *invocation)
{
    idem_job *const job = &invocation->call.job;
    if (invocation->claimed_ahead && job->ticket.step == IDEM_STEP_RUN)
        idem_job_ran(job, IDEM_ENDING_FAILURE, (idem_bytes){ 0 });
    else if (invocation->claimed_ahead && job->ticket.step == IDEM_STEP_WAIT)
        idem_job_give_up(job);
    invocation->claimed_ahead = false;
}

static void run_alone(idem_invocation *invocation, idem_bus *bus, const idem_command *command)
{
    open_call(invocation, bus, command);
    idem_call_drive(&invocation->call);
}

/*
 * The job is there only to make idem_derive_key() stable. It is shown to no store, and as a
 * transactional one it has no lease to confirm.
 */
static void run_unrecorded(idem_invocation *invocation, idem_bus *bus)
{
    idem_ticket *const ticket = &invocation->call.job.ticket;
    open_call(invocation, bus, &invocation->subscription->command);
    if (ticket->step != IDEM_STEP_ASK)
        return;
    ticket->transactional = true;
    ticket->step = IDEM_STEP_RUN;
    idem_call_run(&invocation->call);
}

static void run_claimed(idem_invocation *invocation)
{
    if (invocation->call.job.ticket.step == IDEM_STEP_RUN)
        idem_call_run(&invocation->call);
    else if (invocation->call.job.ticket.step == IDEM_STEP_WAIT)
        idem_job_give_up(&invocation->call.job);
    invocation->claimed_ahead = false;
}

/*
 * An abandoned record is taken over only in its turn, so a crash costs the messages behind the
 * culprit one attempt at most, and that one is not counted. The limit comes round again, so that
 * a dead letter which is published anew gets attempts of its own.
 */
static void take_over(idem_invocation *invocation, const idem_consumer *consumer)
{
    const idem_record *const record = &invocation->call.job.ticket.op.record;
    const uint64_t cycle = consumer->options.max_attempts + 2;
    if (record->state == IDEM_RECORD_PENDING && record->attempt % cycle == cycle - 1)
        invocation->fatal_crashes = record->attempt;
    run_alone(invocation, consumer->bus, &invocation->subscription->takeover);
}

/* A place is no id: another body there is surely another message. */
static bool trusts_id(const idem_invocation *invocation, const idem_consumer *consumer)
{
    return consumer->options.trust_ids && idem_parsed_has_id(invocation->parsed);
}

static void run(idem_invocation *invocation, const idem_consumer *consumer)
{
    const idem_ticket *const ticket = &invocation->call.job.ticket;
    const idem_guarantee guarantee = invocation->subscription->handler->guarantee;
    if (invocation->claimed_ahead)
        run_claimed(invocation);
    else if (guarantee == IDEM_GUARANTEE_IDEMPOTENT)
        run_unrecorded(invocation, consumer->bus);
    else
        run_alone(invocation, consumer->bus, &invocation->subscription->command);

    if (ticket->status == IDEM_ERR_KEY_REUSED && trusts_id(invocation, consumer)) {
        invocation->identity.fingerprint = ticket->op.record.fingerprint;
        run_alone(invocation, consumer->bus, &invocation->subscription->command);
    }
    if (ticket->status == IDEM_ERR_ABANDONED && guarantee == IDEM_GUARANTEE_ONCE)
        take_over(invocation, consumer);
}

/* The bus, not the handler, has ended the call. */
static idem_turn judge_refusal(const idem_invocation *invocation, bool trust_ids,
                               idem_progress *progress)
{
    const idem_ticket *const ticket = &invocation->call.job.ticket;
    switch (ticket->status) {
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
        return ticket->transactional && ticket->op.kind == IDEM_OP_COMPLETE &&
                       ticket->op.verdict == IDEM_VERDICT_NOT_APPLIED
                   ? IDEM_TURN_FAILED
                   : IDEM_TURN_BLOCKED;
    }
}

idem_turn idem_invocation_play(idem_invocation *invocation, const idem_consumer *consumer,
                               idem_progress *progress)
{
    run(invocation, consumer);

    /* With its outcome still to be sent, the call has no reply yet. */
    idem_call *const call = &invocation->call;
    const bool ended = call->job.ticket.step >= IDEM_STEP_REPLAY;
    const idem_status status = ended ? idem_call_end(call) : call->status;
    invocation->handled = status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE;
    if (invocation->handled)
        return IDEM_TURN_HANDLED;

    progress->status =
        invocation->fatal_crashes > 0 && status == IDEM_ERR_FAILED ? IDEM_ERR_ABANDONED : status;
    progress->cause = ended ? invocation->reply->error : call->error;
    if (call->job.ticket.status != IDEM_OK)
        return judge_refusal(invocation, trusts_id(invocation, consumer), progress);
    if (status == IDEM_ERR_REJECTED)
        return IDEM_TURN_REJECTED;
    if (status == IDEM_ERR_MEMORY)
        return IDEM_TURN_BLOCKED;
    const bool at_most_once =
        invocation->subscription->handler->guarantee == IDEM_GUARANTEE_AT_MOST_ONCE;
    return invocation->fatal_crashes > 0 || (at_most_once && status == IDEM_ERR_ABANDONED)
               ? IDEM_TURN_HOPELESS
               : IDEM_TURN_FAILED;
}

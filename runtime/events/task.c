#include "events/task.h"

#include "bus/bus.h"
#include "bus/stages.h"

#include <inttypes.h>

static const idem_task *task_of(const idem_call *call)
{
    return (const void *)((const char *)call - offsetof(idem_task, call));
}

static idem_status handle(idem_call *call, const void *payload, void *result)
{
    (void)result;
    const idem_task *const task = task_of(call);
    if (task->fatal_crashes > 0)
        return idem_fail(call, IDEM_ERR_ABANDONED,
                         "%" PRIu32 " attempts were made, and the consumer died during the last",
                         task->fatal_crashes);
    return task->route->handler->function(call, payload);
}

const idem_message *idem_call_message(const idem_call *call)
{
    return call->command->handler == handle ? task_of(call)->reading->message : NULL;
}

void idem_route_init(idem_route *route, const idem_event_handler *handler, uint64_t ttl_s)
{
    route->handler = handler;
    route->command = route->takeover = (idem_command){
        .name = handler->id,
        .transactional = handler->guarantee == IDEM_GUARANTEE_TRANSACTIONAL,
        .ttl_s = ttl_s,
        .handler = handle,
    };
    route->takeover.rerun = true;
}

static void open_call(idem_task *task, idem_bus *bus, const idem_command *command)
{
    const idem_reading *const reading = task->reading;
    const void *const payload = task->route->handler->event ? reading->payload : reading->message;
    idem_call_open(&task->call, bus, command, payload, NULL, task->reply);
    idem_call_claim(&task->call, &task->identity, 0);
}

void idem_task_claim_ahead(idem_task *task, idem_bus *bus)
{
    open_call(task, bus, &task->route->command);
    task->claimed_ahead = true;
}

void idem_task_release(idem_task *task)
{
    idem_job *const job = &task->call.job;
    if (task->claimed_ahead && job->ticket.step == IDEM_STEP_RUN)
        idem_job_ran(job, IDEM_ENDING_FAILURE, (idem_bytes){ 0 });
    else if (task->claimed_ahead && job->ticket.step == IDEM_STEP_WAIT)
        idem_job_give_up(job);
    task->claimed_ahead = false;
}

static void run_alone(idem_task *task, idem_bus *bus, const idem_command *command)
{
    open_call(task, bus, command);
    idem_call_drive(&task->call);
}

/*
 * The job is there only to make idem_derive_key() stable. It is shown to no store, and as a
 * transactional one it has no lease to confirm.
 */
static void run_unrecorded(idem_task *task, idem_bus *bus)
{
    idem_ticket *const ticket = &task->call.job.ticket;
    open_call(task, bus, &task->route->command);
    if (ticket->step != IDEM_STEP_ASK)
        return;
    ticket->transactional = true;
    ticket->step = IDEM_STEP_RUN;
    idem_call_run(&task->call);
}

static void run_claimed(idem_task *task)
{
    if (task->call.job.ticket.step == IDEM_STEP_RUN)
        idem_call_run(&task->call);
    else if (task->call.job.ticket.step == IDEM_STEP_WAIT)
        idem_job_give_up(&task->call.job);
    task->claimed_ahead = false;
}

/*
 * An abandoned record is taken over only in its turn, so a crash costs the messages behind the
 * culprit one attempt at most, and that one is not counted. The limit comes round again, so that
 * a dead letter which is published anew gets attempts of its own.
 */
static void take_over(idem_task *task, const idem_consumer *consumer)
{
    const idem_record *const record = &task->call.job.ticket.op.record;
    const uint64_t cycle = consumer->options.max_attempts + 2;
    if (record->state == IDEM_RECORD_PENDING && record->attempt % cycle == cycle - 1)
        task->fatal_crashes = record->attempt;
    run_alone(task, consumer->bus, &task->route->takeover);
}

/* A place is no id: another body there is surely another message. */
static bool trusts_id(const idem_task *task, const idem_consumer *consumer)
{
    return consumer->options.trust_ids && idem_reading_has_id(task->reading);
}

static void run(idem_task *task, const idem_consumer *consumer)
{
    const idem_ticket *const ticket = &task->call.job.ticket;
    const idem_guarantee guarantee = task->route->handler->guarantee;
    if (task->claimed_ahead)
        run_claimed(task);
    else if (guarantee == IDEM_GUARANTEE_IDEMPOTENT)
        run_unrecorded(task, consumer->bus);
    else
        run_alone(task, consumer->bus, &task->route->command);

    if (ticket->status == IDEM_ERR_KEY_REUSED && trusts_id(task, consumer)) {
        task->identity.fingerprint = ticket->op.record.fingerprint;
        run_alone(task, consumer->bus, &task->route->command);
    }
    if (ticket->status == IDEM_ERR_ABANDONED && guarantee == IDEM_GUARANTEE_ONCE)
        take_over(task, consumer);
}

/* The bus, not the handler, has ended the call. */
static idem_turn judge_refusal(const idem_task *task, bool trust_ids, idem_progress *progress)
{
    const idem_ticket *const ticket = &task->call.job.ticket;
    switch (ticket->status) {
    case IDEM_ERR_KEY_REUSED:
        idem_error_set(&progress->cause, IDEM_ERR_KEY_REUSED,
                       idem_reading_has_id(task->reading)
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

idem_turn idem_task_play(idem_task *task, const idem_consumer *consumer, idem_progress *progress)
{
    run(task, consumer);

    /* With its outcome still to be sent, the call has no reply yet. */
    idem_call *const call = &task->call;
    const bool ended = call->job.ticket.step >= IDEM_STEP_REPLAY;
    const idem_status status = ended ? idem_call_end(call) : call->status;
    task->handled = status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE;
    if (task->handled)
        return IDEM_TURN_HANDLED;

    progress->status =
        task->fatal_crashes > 0 && status == IDEM_ERR_FAILED ? IDEM_ERR_ABANDONED : status;
    progress->cause = ended ? task->reply->error : call->error;
    if (call->job.ticket.status != IDEM_OK)
        return judge_refusal(task, trusts_id(task, consumer), progress);
    if (status == IDEM_ERR_REJECTED)
        return IDEM_TURN_REJECTED;
    if (status == IDEM_ERR_MEMORY)
        return IDEM_TURN_BLOCKED;
    const bool at_most_once = task->route->handler->guarantee == IDEM_GUARANTEE_AT_MOST_ONCE;
    return task->fatal_crashes > 0 || (at_most_once && status == IDEM_ERR_ABANDONED)
               ? IDEM_TURN_HOPELESS
               : IDEM_TURN_FAILED;
}

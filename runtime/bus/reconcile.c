/* Settling a record by hand: forgetting it, or recording a result for an abandoned attempt. */
#include "base/error.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/stages.h"
#include "bus/transaction.h"
#include "codec/codec.h"

/* Anything but IDEM_OK is described in `call->error`. */
static idem_status ask(idem_call *call, idem_op *op)
{
    idem_error_clear(&call->error);
    idem_pool_execute(&call->bus->pool, &op, 1);
    if (op->verdict == IDEM_VERDICT_UNKNOWN || op->verdict == IDEM_VERDICT_NOT_APPLIED)
        return call->error.code == IDEM_ERR_MEMORY ? IDEM_ERR_MEMORY : IDEM_ERR_STORE;
    if (op->verdict == IDEM_VERDICT_LOCKED ||
        (op->verdict == IDEM_VERDICT_PENDING && !idem_record_is_abandoned(&op->record, op->now_ms)))
        return idem_error_set(&call->error, IDEM_ERR_IN_PROGRESS,
                              "'%s' is still running for this key", call->command->name);
    return IDEM_OK;
}

static idem_status peek(idem_call *call, idem_identity *identity, idem_op *op)
{
    if (!idem_call_identify(call, identity)) {
        if (call->status == IDEM_OK)
            call->status =
                idem_error_set(&call->error, IDEM_ERR_KEY_MISSING,
                               "this '%s' has no key, so it has no record", call->command->name);
        return call->status;
    }
    *op = (idem_op){
        .kind = IDEM_OP_PEEK,
        .id = identity->id,
        .name = call->command->name,
        .memory = call->memory,
        .error = &call->error,
    };
    return ask(call, op);
}

/* Naming the owner keeps a resent or late copy from deleting the record of the next run. */
static idem_status forget_record(idem_call *call)
{
    idem_identity identity;
    idem_op op = { 0 };
    const idem_status status = peek(call, &identity, &op);
    if (status != IDEM_OK || op.verdict == IDEM_VERDICT_NO_RECORD)
        return status;
    op.kind = IDEM_OP_FORGET;
    op.owner = op.record.owner;
    op.attempt = op.record.attempt;
    op.verdict = IDEM_VERDICT_UNKNOWN;
    return ask(call, &op);
}

static idem_status not_abandoned(idem_call *call, const char *instead)
{
    return idem_error_set(&call->error, IDEM_ERR_NOT_ABANDONED,
                          "there is no abandoned attempt of '%s' for this key: %s",
                          call->command->name, instead);
}

static idem_status encode(idem_call *call, const void *result, idem_bytes *outcome)
{
    *outcome = idem_outcome_empty();
    if (!call->command->result_type)
        return IDEM_OK;
    if (!result)
        return idem_error_set(&call->error, IDEM_ERR_ARGUMENT, "the result is NULL");
    idem_buffer buffer = { .arena = call->memory };
    const idem_status status =
        idem_encode(call->command->result_type, result, &buffer, &call->error);
    *outcome = idem_buffer_bytes(&buffer);
    if (status == IDEM_OK && buffer.size > IDEM_RESULT_MAX)
        return idem_error_set(&call->error, IDEM_ERR_ARGUMENT,
                              "the result is %zu bytes, and the limit is %d", buffer.size,
                              IDEM_RESULT_MAX);
    return status;
}

/* Taking the key over shuts out an owner that was only slow, and any rerun. */
static idem_status take_over_and_record(idem_call *call, const idem_identity *identity,
                                        idem_bytes outcome)
{
    idem_job *const job = &call->job;
    idem_job_open(job, call->bus,
                  &(const idem_job_spec){
                      .identity = *identity,
                      .name = call->command->name,
                      .ttl_s = call->command->ttl_s,
                      .rerun = true,
                      .memory = call->memory,
                  });
    idem_job_drive(job);
    if (job->ticket.step == IDEM_STEP_REPLAY)
        return not_abandoned(call, "it has an outcome");
    if (job->ticket.step == IDEM_STEP_RUN) {
        idem_job_ran(job, IDEM_ENDING_RESULT, outcome);
        idem_jobs_ask(&job, 1);
    }
    if (job->ticket.recorded)
        return IDEM_OK;
    if (job->ticket.status == IDEM_OK)
        return idem_error_set(&call->error, IDEM_ERR_STORE, "the result was not acknowledged: %s",
                              job->ticket.unsettled ? job->error.message
                                                    : "the key was taken over");
    call->error = job->error;
    return job->ticket.status;
}

static idem_status resolve(idem_call *call, const void *result)
{
    idem_identity identity;
    idem_op op = { 0 };
    idem_bytes outcome;
    idem_status status = peek(call, &identity, &op);
    if (status == IDEM_OK && op.verdict != IDEM_VERDICT_PENDING)
        return not_abandoned(call, op.verdict == IDEM_VERDICT_DONE ? "it has an outcome"
                                                                   : "it has no record");
    if (status == IDEM_OK)
        status = encode(call, result, &outcome);
    return status == IDEM_OK ? take_over_and_record(call, &identity, outcome) : status;
}

static idem_status reconcile(idem_bus *bus, const idem_command *command, const void *payload,
                             const void *result, bool forget, idem_reply *reply)
{
    if (!reply)
        return IDEM_ERR_ARGUMENT;
    idem_command without_result = *command;
    without_result.result_size = 0;
    idem_call call;
    idem_call_open(&call, bus, &without_result, payload, NULL, reply);
    if (call.status == IDEM_OK && bus->methods.single_writer && idem_transaction_current(bus))
        idem_call_stop(&call, idem_error_set(&call.error, IDEM_ERR_ARGUMENT,
                                             "a record cannot be settled inside a transaction"));

    idem_call_stop(&call, forget ? forget_record(&call) : resolve(&call, result));
    call.job.ticket.retry_after_ms = 1000;
    const idem_status status = idem_call_end(&call);
    reply->recorded = status == IDEM_OK && !forget;
    return status;
}

idem_status idem_forget(idem_bus *bus, const idem_command *command, const void *payload,
                        idem_reply *reply)
{
    return reconcile(bus, command, payload, NULL, true, reply);
}

idem_status idem_resolve(idem_bus *bus, const idem_command *command, const void *payload,
                         const void *result, idem_reply *reply)
{
    return reconcile(bus, command, payload, result, false, reply);
}

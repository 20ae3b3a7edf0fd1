/* Settling a record by hand: forgetting it, or recording a result for an abandoned attempt. */
#include "base/common.h"
#include "base/error.h"
#include "bus/command.h"
#include "bus/drive.h"
#include "bus/frame.h"
#include "bus/nesting.h"
#include "bus/round_trip.h"
#include "codec/codec.h"

enum { RETRY_AFTER_MS = 1000 };

typedef struct reconciliation {
    idem_call call;
    struct idem_attempt attempt;
    bool forgets;
    const void *result;

    /* An attempt whose run does nothing but give the result. */
    idem_owner resolver;
    idem_bytes outcome;
} reconciliation;

/* Anything but IDEM_OK is described in `call->error`. */
static idem_status ask(idem_call *call, idem_op *op)
{
    idem_error_clear(&call->error);
    idem_pool_execute(&call->engine->pool, &op, 1);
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
    if (!idem_command_identify(call, identity)) {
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
    if (identity->has_former) {
        idem_op former = *op;
        former.id = identity->former_id;
        const idem_status status = ask(call, &former);
        if (!idem_op_met_no_former(&former)) {
            *op = former;
            return status;
        }
    }
    /* Under a former key, a record of another payload may be another tenant's. */
    for (const idem_former *each = identity->formers; each; each = each->next) {
        idem_op former = *op;
        former.id = each->id;
        const idem_status status = ask(call, &former);
        const bool is_another =
            (former.verdict == IDEM_VERDICT_DONE || former.verdict == IDEM_VERDICT_PENDING) &&
            !idem_digest_equal(&former.record.fingerprint, &each->fingerprint);
        if (!idem_op_met_no_former(&former) && !is_another) {
            *op = former;
            return status;
        }
    }
    return ask(call, op);
}

/* Naming the owner keeps a resent or late copy from deleting the record of the next run. */
static idem_status forget(idem_call *call)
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

static bool run_nothing(idem_owner *owner)
{
    (void)owner;
    return true;
}

static idem_ending give_result(idem_owner *owner, idem_bytes *outcome)
{
    *outcome = IDEM_HOLDER(owner, reconciliation, resolver)->outcome;
    return IDEM_ENDING_RESULT;
}

/* Taking the key over shuts out an owner that was only slow, and any rerun. */
static idem_status take_over_and_record(reconciliation *self, const idem_identity *identity)
{
    static const idem_owner_methods methods = { .run = run_nothing, .ending = give_result };
    idem_call *const call = &self->call;
    struct idem_attempt attempt;
    self->resolver = (idem_owner){ &methods, &attempt, call->command->name };
    idem_attempt_open(&self->resolver, call->bus, IDEM_DETACHED);
    idem_attempt_claim(&attempt, &(const idem_claim){
                                     .identity = identity,
                                     .ttl_s = call->command->ttl_s,
                                     .settles = true,
                                     .force = true,
                                     .memory = call->memory,
                                 });
    idem_attempt_drive(&attempt);

    const idem_result ended = idem_attempt_result(&attempt);
    self->resolver.attempt = NULL;
    if (ended.replay)
        return not_abandoned(call, "it has an outcome");
    if (ended.recorded)
        return IDEM_OK;
    if (ended.status == IDEM_OK)
        return idem_error_set(&call->error, IDEM_ERR_STORE, "the result was not acknowledged: %s",
                              *ended.error->message ? ended.error->message
                                                    : "the key was taken over");
    call->error = *ended.error;
    return ended.status;
}

static idem_status resolve(reconciliation *self)
{
    idem_call *const call = &self->call;
    idem_identity identity;
    idem_op op = { 0 };
    idem_status status = peek(call, &identity, &op);
    if (status == IDEM_OK && op.verdict != IDEM_VERDICT_PENDING)
        return not_abandoned(call, op.verdict == IDEM_VERDICT_DONE ? "it has an outcome"
                                                                   : "it has no record");
    if (status == IDEM_OK)
        status = encode(call, self->result, &self->outcome);
    return status == IDEM_OK ? take_over_and_record(self, &identity) : status;
}

static void settle(void *argument)
{
    reconciliation *const self = argument;
    idem_call *const call = &self->call;
    if (call->engine->methods.single_writer && idem_nesting_transaction(&self->attempt))
        idem_call_stop(call, idem_error_set(&call->error, IDEM_ERR_ARGUMENT,
                                            "a record cannot be settled inside a transaction"));
    idem_call_stop(call, self->forgets ? forget(call) : resolve(self));
    idem_command_end(call);
}

static void unwound(void *argument)
{
    reconciliation *const self = argument;
    idem_attempt_cancel(&self->attempt);
    idem_command_end(&self->call);
}

static idem_status reconcile(idem_bus *bus, const idem_command *command, const void *payload,
                             const void *result, bool forgets, idem_reply *reply)
{
    if (!bus || !reply)
        return idem_reply_refuse(reply, IDEM_ERR_ARGUMENT, "the bus is NULL");
    idem_command without_result = *command;
    without_result.result_size = 0;
    reconciliation self = { .call.owner.attempt = &self.attempt,
                            .forgets = forgets,
                            .result = result };
    idem_command_open(&self.call, bus, IDEM_NESTED, &without_result, payload, NULL, reply);
    idem_guard(settle, unwound, &self);
    reply->recorded = reply->status == IDEM_OK && !forgets;
    reply->retry_after_ms = reply->status == IDEM_ERR_IN_PROGRESS ? RETRY_AFTER_MS : 0;
    return reply->status;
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

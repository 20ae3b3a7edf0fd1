#include "bus/handler.h"

#include "base/common.h"
#include "base/error.h"
#include "bus/engine.h"
#include "codec/json.h"

static idem_call *call_of(idem_owner *owner)
{
    return IDEM_HOLDER(owner, idem_call, owner);
}

static bool run(idem_owner *owner)
{
    idem_call *const call = call_of(owner);
    if (call->admit && (call->status = call->admit(call)) != IDEM_OK)
        return true;
    call->admit = NULL;
    const idem_command *const command = call->command;
    const bool asking = call->asking =
        command->recovery && idem_attempt_number(owner->attempt) > call->cleared_attempt;
    call->out_of_memory = call->lacks_event = call->headers.failed = false;
    call->headers.size = 0;
    atomic_store_explicit(&call->declared, IDEM_OK, memory_order_relaxed);
    atomic_store_explicit(&call->deferred, false, memory_order_relaxed);
    call->draft = idem_arena_struct(call->memory, call->command->result_size);
    if (!call->draft) {
        call->status = idem_error_no_memory(&call->error);
        call->declared = call->status;
        return true;
    }
    const idem_status status =
        (asking ? command->recovery : command->handler)(call, call->payload, call->draft);
    if (status == IDEM_DEFERRED && call->deferred)
        return false;
    call->status = status;
    return true;
}

/* The outcome to record for a handler that returned IDEM_OK. It ran, so there always is one. */
static idem_bytes encode_result(idem_call *call)
{
    const idem_command *const command = call->command;
    call->encoded = (idem_bytes){ 0 };
    if (command->result_size == 0)
        return idem_outcome_empty();
    if (call->out_of_memory) {
        call->status = idem_error_set(&call->error, IDEM_ERR_UNREPLAYABLE,
                                      "'%s' ran, but memory ran out for its result", command->name);
        return idem_outcome_unreplayable(&call->outcome_space, call->error.message);
    }
    if (!command->result_type)
        return call->encoded;

    idem_buffer buffer = { .arena = call->memory };
    const idem_status status =
        idem_encode_result(command->result_type, call->draft, &buffer, &call->error);
    if (status == IDEM_ERR_UNREPLAYABLE)
        call->status = status;
    if (status != IDEM_OK)
        return idem_outcome_unreplayable(&call->outcome_space, call->error.message);
    call->encoded = idem_buffer_bytes(&buffer);
    if (buffer.size <= IDEM_RESULT_MAX)
        return call->encoded;
    idem_error_set(&call->error, IDEM_ERR_UNREPLAYABLE,
                   "the result was %zu bytes, and the limit is %d", buffer.size, IDEM_RESULT_MAX);
    return idem_outcome_unreplayable(&call->outcome_space, call->error.message);
}

static idem_bytes with_headers(idem_call *call, idem_bytes outcome)
{
    if ((call->headers.size == 0 && !call->headers.failed) ||
        (idem_outcome_add_headers(&outcome, &call->headers) && outcome.size <= IDEM_RESULT_MAX))
        return outcome;
    return idem_outcome_unreplayable(&call->outcome_space, "there was no room for its headers");
}

static idem_ending ending(idem_owner *owner, idem_bytes *outcome)
{
    idem_call *const call = call_of(owner);
    if (call->status == IDEM_OK && call->lacks_event)
        call->declared = call->status =
            call->command->transactional ? IDEM_ERR_FAILED : IDEM_ERR_ABANDONED;
    if (call->status == IDEM_OK) {
        *outcome = with_headers(call, encode_result(call));
        return IDEM_ENDING_RESULT;
    }
    if (call->admit)
        return IDEM_ENDING_UNKNOWN;
    const idem_status declared = call->declared;
    if (call->status != declared) {
        call->status = idem_error_set(
            &call->error, IDEM_ERR_ABANDONED,
            "the %s of '%s' returned %d (%s), which did not come from "
            "idem_reject(), idem_fail() or idem_abandon(), so its outcome is unknown",
            call->asking ? "recovery function" : "handler", call->command->name, (int)call->status,
            idem_status_name(call->status));
    } else if (declared == IDEM_ERR_REJECTED) {
        *outcome = with_headers(call, idem_outcome_rejected(&call->outcome_space, &call->error));
        return IDEM_ENDING_REJECTION;
    } else if (declared == IDEM_ERR_FAILED && call->asking) {
        call->cleared_attempt = idem_attempt_number(owner->attempt);
        call->status = IDEM_OK;
        return IDEM_ENDING_NONE;
    } else if (declared == IDEM_ERR_FAILED && call->command->durable) {
        call->status = IDEM_ERR_ABANDONED; /* it runs again until it has an outcome */
    } else if (declared != IDEM_ERR_ABANDONED) {
        return IDEM_ENDING_FAILURE;
    }
    return declared == IDEM_ERR_ABANDONED && !call->reruns ? IDEM_ENDING_ABANDONED
                                                           : IDEM_ENDING_UNKNOWN;
}

/* Passed on, a nested dispatch's status would look like a declaration that has been overtaken. */
static void nested_ended(idem_owner *owner, idem_status status)
{
    idem_call *const call = call_of(owner);
    if (status == IDEM_DEFERRED)
        call->submitted = true;
    else if (status == call->declared && status != IDEM_ERR_ABANDONED)
        call->declared = IDEM_OK;
}

/* A call is large, and most of it is written before it is read; a dispatch without a key is not. */
void idem_call_open(idem_call *call, idem_bus *bus, idem_lineage lineage,
                    const idem_command *command, const void *payload)
{
    static const idem_owner_methods methods = { .run = run,
                                                .ending = ending,
                                                .nested_ended = nested_ended };
    call->owner.methods = &methods;
    call->owner.name = command->name;
    call->engine = bus->engine;
    call->command = command;
    call->payload = payload;
    call->unrecorded_id = NULL;
    call->admit = NULL;
    call->origin = NULL;
    call->headers = (idem_buffer){ 0 };
    call->cleared_attempt = 1;
    call->unrecorded_attempts = 0;
    call->reruns = call->out_of_memory = call->nested_reply_ready = false;
    atomic_init(&call->submitted, false);
    atomic_init(&call->declared, IDEM_OK);
    call->status = IDEM_OK;
    idem_attempt_open(&call->owner, bus, lineage);
}

void idem_call_stop(idem_call *call, idem_status status)
{
    call->status = status;
    idem_attempt_stop(call->owner.attempt);
}

static idem_status decode_result(idem_call *call, idem_bytes encoded, void *result)
{
    return idem_decode_result(call->command->result_type, encoded, result, call->memory,
                              &call->error);
}

static idem_status replay(idem_call *call, idem_bytes outcome, void *result)
{
    call->headers = (idem_buffer){ .arena = call->memory };
    if (!idem_outcome_take_headers(&outcome, &call->headers))
        return idem_error_no_memory(&call->error);
    const idem_status status = idem_outcome_status(outcome, &call->error);
    return status == IDEM_OK && call->command->result_type ? decode_result(call, outcome, result)
                                                           : status;
}

idem_status idem_call_status(idem_call *call, const idem_result *ended, void *result,
                             const idem_error **cause)
{
    *cause = ended->status == IDEM_OK ? &call->error : ended->error;
    if (ended->status != IDEM_OK)
        return ended->status;
    if (ended->replay)
        return replay(call, *ended->replay, result);
    /* The first caller decodes what duplicates will, and falls back on the draft if it cannot. */
    const size_t size = call->command->result_size;
    if (call->status == IDEM_OK && size > 0 &&
        (call->encoded.size == 0 || decode_result(call, call->encoded, result) != IDEM_OK))
        memcpy(result, call->draft, size);
    return call->status;
}

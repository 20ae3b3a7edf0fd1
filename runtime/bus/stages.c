#include "bus/stages.h"

#include "base/common.h"
#include "base/error.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/reply.h"
#include "bus/transaction.h"
#include "codec/codec.h"

static _Thread_local const idem_call *running;

/* A call is large, and most of it is written before it is read; a dispatch without a key is not. */
void idem_call_open(idem_call *call, idem_bus *bus, const idem_command *command,
                    const void *payload, void *result, idem_reply *reply)
{
    call->bus = bus;
    call->command = command;
    call->payload = payload;
    call->result = result;
    call->reply = reply;
    call->owns_memory = call->keyed = call->out_of_memory = call->nested_reply_ready = false;
    call->middleware_passed = call->batch_size = 0;
    call->declared = call->status = IDEM_OK;
    call->transaction = NULL;
    call->resume = NULL;
    call->job.ticket.step = IDEM_STEP_RUN;

    const char *missing = NULL;
    if (!bus)
        missing = "bus";
    else if (!payload)
        missing = "command";
    else if (!result && command->result_size > 0)
        missing = "result";

    if (missing) {
        idem_call_stop(call, idem_error_set(&call->error, IDEM_ERR_ARGUMENT,
                                            "the %s of '%s' is NULL", missing, command->name));
    } else if (!reply->memory && !idem_reply_create_memory(reply)) {
        idem_call_stop(call, idem_error_no_memory(&call->error));
    } else {
        call->owns_memory = !reply->memory->in_use;
        if (call->owns_memory)
            idem_reply_turn(reply->memory);
        call->memory = reply->memory->current;
    }
}

static void pass_middleware(idem_call *call)
{
    if (call->job.ticket.step == IDEM_STEP_END || call->bus->options.middleware_count == 0)
        return;
    const idem_bus_options *const options = &call->bus->options;
    call->middleware_states = idem_alloc(call, options->middleware_count * sizeof(void *));

    while (!call->out_of_memory && call->middleware_passed < options->middleware_count) {
        const size_t i = call->middleware_passed;
        const idem_middleware *const middleware = &options->middleware[i];
        const idem_status status =
            middleware->before
                ? middleware->before(middleware->context, call, &call->middleware_states[i])
                : IDEM_OK;
        if (status != IDEM_OK) {
            if (status != call->declared)
                idem_fail(call, IDEM_ERR_FAILED, "middleware %zu refused '%s' with %s", i + 1,
                          call->command->name, idem_status_name(status));
            idem_call_stop(call, call->declared == IDEM_ERR_REJECTED ? IDEM_ERR_REJECTED
                                                                     : IDEM_ERR_FAILED);
            return;
        }
        call->middleware_passed++;
    }
    if (call->out_of_memory)
        idem_call_stop(call, idem_error_no_memory(&call->error));
}

bool idem_call_identify(idem_call *call, idem_identity *identity)
{
    const idem_command *const command = call->command;
    if (command->strategy == IDEM_STRATEGY_NONE || call->job.ticket.step == IDEM_STEP_END)
        return false;

    const char *key = NULL;
    if (command->strategy == IDEM_STRATEGY_FUNCTION) {
        key = command->key_function(call->payload, call);
        if (call->out_of_memory)
            idem_call_stop(call, idem_error_no_memory(&call->error));
        else if (!key && command->transactional)
            idem_call_stop(call,
                           idem_error_set(&call->error, IDEM_ERR_KEY_MISSING,
                                          "'%s' is IDEM_TRANSACTIONAL, so it needs a key, and "
                                          "its key function returned NULL",
                                          command->name));
        if (!key || call->out_of_memory)
            return false;
    }
    const idem_status status = idem_identify(command, call->payload, call->bus->options.name_space,
                                             key, call->memory, identity, &call->error);
    if (status != IDEM_OK)
        idem_call_stop(call, status);
    return status == IDEM_OK;
}

static bool holds(const idem_call *holder, const idem_job *job)
{
    const idem_ticket *const ticket = &holder->job.ticket;
    return holder->keyed && holder->bus == job->bus && holder->job.forks == job->forks &&
           (ticket->step == IDEM_STEP_RUN ||
            (ticket->step == IDEM_STEP_ASK && ticket->op.kind != IDEM_OP_CLAIM)) &&
           idem_digest_equal(&ticket->op.id, &job->ticket.op.id);
}

/* Waiting for a key that this very thread holds could only run out the clock. */
static const idem_job *held_by_this_thread(const idem_job *job)
{
    for (const idem_call *outer = running; outer; outer = outer->outer) {
        if (holds(outer, job))
            return &outer->job;
        for (size_t i = 0; i < outer->batch_size; i++)
            if (holds(&outer->batch[i], job))
                return &outer->batch[i].job;
    }
    return NULL;
}

void idem_call_claim(idem_call *call, const idem_identity *identity, uint64_t wait_ms)
{
    const idem_command *const command = call->command;
    idem_job_open(&call->job, call->bus,
                  &(const idem_job_spec){
                      .identity = *identity,
                      .name = command->name,
                      .ttl_s = command->ttl_s,
                      .wait_ms = wait_ms,
                      .rerun = command->rerun,
                      .transactional = command->transactional,
                      .memory = call->memory,
                  });
    call->keyed = true;
    const idem_job *const holder = held_by_this_thread(&call->job);
    if (holder && call->job.ticket.step == IDEM_STEP_ASK)
        idem_job_meet(&call->job, holder);
}

void idem_call_begin(idem_call *call)
{
    pass_middleware(call);
    idem_identity identity;
    if (idem_call_identify(call, &identity))
        idem_call_claim(call, &identity, call->bus->options.wait_ms);
}

/* Whether the call is finished. If not, whoever finishes it resumes it. */
static bool await_finish(idem_call *call)
{
    const bool blocks = !call->resume;
    if (blocks)
        sem_init(&call->finished, 0, 0);
    if (atomic_exchange(&call->handoff, IDEM_HANDOFF_PARKED) != IDEM_HANDOFF_FINISHED) {
        if (!blocks)
            return false;
        while (sem_wait(&call->finished) != 0)
            continue;
    }
    if (blocks)
        sem_destroy(&call->finished);
    return true;
}

static void tell_job(idem_call *call, idem_ending ending, idem_bytes outcome)
{
    if (call->keyed)
        idem_job_ran(&call->job, ending, outcome);
    else
        call->job.ticket.step = IDEM_STEP_END;
}

bool idem_call_run(idem_call *call)
{
    if (call->keyed && idem_job_drop_if_inherited(&call->job))
        return true;
    while (call->keyed && idem_job_needs_confirming(&call->job)) {
        if (!call->resume)
            idem_job_drive(&call->job);
        if (call->job.ticket.step != IDEM_STEP_RUN)
            return true;
    }
    call->draft = idem_arena_struct(call->memory, call->command->result_size);
    if (!call->draft) {
        call->status = idem_error_no_memory(&call->error);
        tell_job(call, IDEM_ENDING_FAILURE, (idem_bytes){ 0 });
        return true;
    }

    call->declared = IDEM_OK;
    call->out_of_memory = false;
    atomic_store_explicit(&call->deferred, false, memory_order_relaxed);
    atomic_store_explicit(&call->handoff, IDEM_HANDOFF_RUNNING, memory_order_relaxed);
    const idem_call **const innermost = &running;
    call->outer = *innermost;
    *innermost = call;
    const idem_status status = call->command->handler(call, call->payload, call->draft);
    *innermost = call->outer;

    if (status != IDEM_DEFERRED || !call->deferred)
        call->status = status;
    else if (!await_finish(call))
        return false;
    idem_call_ran(call);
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
    if (idem_encode(command->result_type, call->draft, &buffer, &call->error) != IDEM_OK)
        return idem_outcome_unreplayable(&call->outcome_space, call->error.message);
    call->encoded = idem_buffer_bytes(&buffer);
    if (buffer.size <= IDEM_RESULT_MAX)
        return call->encoded;
    idem_error_set(&call->error, IDEM_ERR_UNREPLAYABLE,
                   "the result was %zu bytes, and the limit is %d", buffer.size, IDEM_RESULT_MAX);
    return idem_outcome_unreplayable(&call->outcome_space, call->error.message);
}

void idem_call_ran(idem_call *call)
{
    /* A status passed on from a nested dispatch says nothing of what this handler did. */
    if (call->status != IDEM_OK && call->status != call->declared)
        call->status =
            idem_abandon(call, IDEM_ERR_ABANDONED,
                         "the handler of '%s' returned %d (%s), which did not come from "
                         "idem_reject(), idem_fail() or idem_abandon(), so its outcome "
                         "is unknown",
                         call->command->name, (int)call->status, idem_status_name(call->status));
    switch (call->status) {
    case IDEM_OK:
        tell_job(call, IDEM_ENDING_RESULT, encode_result(call));
        break;
    case IDEM_ERR_REJECTED:
        tell_job(call, IDEM_ENDING_REJECTION,
                 idem_outcome_rejected(&call->outcome_space, &call->error));
        break;
    default:
        tell_job(call, call->status == IDEM_ERR_FAILED ? IDEM_ENDING_FAILURE : IDEM_ENDING_UNKNOWN,
                 (idem_bytes){ 0 });
    }
}

static void run_in_transaction(idem_job *job)
{
    idem_call *const call = IDEM_HOLDER(job, idem_call, job);
    call->transaction = call->command->transactional ? idem_transaction_current(call->bus) : NULL;
    idem_call_run(call);
    call->transaction = NULL;
}

void idem_call_drive(idem_call *call)
{
    idem_job *const job = &call->job;
    if (call->keyed) {
        idem_transaction_admit(job);
        if (job->ticket.transactional)
            idem_job_transact(job, run_in_transaction);
        else
            idem_job_drive(job);
    }
    if (job->ticket.step == IDEM_STEP_RUN) {
        idem_call_run(call);
        if (call->keyed)
            idem_job_drive(job);
    }
}

static idem_status decode_result(idem_call *call, idem_bytes encoded)
{
    return idem_decode(call->command->result_type, encoded, IDEM_UNKNOWN_SKIPPED, call->result,
                       call->memory, &call->error);
}

static idem_status replay(idem_call *call)
{
    const idem_bytes outcome = call->job.ticket.op.record.outcome;
    const idem_status status = idem_outcome_status(outcome, &call->error);
    return status == IDEM_OK && call->command->result_type ? decode_result(call, outcome) : status;
}

/* The first caller decodes what duplicates will, and falls back on the draft only if it cannot. */
static void deliver_own_result(idem_call *call)
{
    const size_t size = call->command->result_size;
    if (size > 0 && (call->encoded.size == 0 || decode_result(call, call->encoded) != IDEM_OK))
        memcpy(call->result, call->draft, size);
}

idem_status idem_call_end(idem_call *call)
{
    const idem_ticket *const ticket = &call->job.ticket;
    const bool replayed = ticket->step == IDEM_STEP_REPLAY;
    const idem_error *error = &call->error;
    idem_status status = call->status;
    if (replayed) {
        status = replay(call);
    } else if (call->keyed && ticket->status != IDEM_OK) {
        status = ticket->status;
        error = &call->job.error;
    } else if (status == IDEM_OK) {
        deliver_own_result(call);
    }

    idem_reply *const reply = call->reply;
    reply->status = status;
    reply->replayed = replayed;
    reply->recorded = call->keyed && ticket->recorded;
    reply->retry_after_ms = status == IDEM_ERR_IN_PROGRESS ? ticket->retry_after_ms : 0;
    if (status == IDEM_OK) {
        idem_error_clear(&reply->error);
    } else {
        reply->error = *error;
        if (call->result)
            memset(call->result, 0, call->command->result_size);
    }

    for (size_t i = call->middleware_passed; i-- > 0;) {
        const idem_middleware *const middleware = &call->bus->options.middleware[i];
        if (middleware->after)
            middleware->after(middleware->context, call, call->middleware_states[i], reply);
    }
    if (call->owns_memory)
        reply->memory->in_use = false;
    return status;
}

idem_status idem_dispatch(idem_bus *bus, const idem_command *command, const void *payload,
                          void *result, idem_reply *reply)
{
    if (!reply)
        return IDEM_ERR_ARGUMENT;
    idem_call call;
    idem_call_open(&call, bus, command, payload, result, reply);
    idem_call_begin(&call);
    idem_call_drive(&call);
    return idem_call_end(&call);
}

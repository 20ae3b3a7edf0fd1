#include "bus/command.h"

#include "base/common.h"
#include "base/error.h"
#include "bus/engine.h"

void idem_command_open(idem_call *call, idem_bus *bus, idem_lineage lineage,
                       const idem_command *command, const void *payload, void *result,
                       idem_reply *reply)
{
    const bool shares_memory = reply->memory && reply->memory->in_use;
    idem_bus *const nesting = shares_memory && !bus->parent ? reply->memory->nesting : NULL;
    call->bus = nesting && nesting->engine == bus->engine ? nesting : bus;
    call->result = result;
    call->reply = reply;
    call->resumption = NULL;
    call->middleware_passed = 0;
    call->owns_memory = !shares_memory && idem_reply_take(reply);
    idem_call_open(call, call->bus, lineage, command, payload);

    if (!payload || (!result && command->result_size > 0))
        idem_call_stop(call,
                       idem_error_set(&call->error, IDEM_ERR_ARGUMENT, "the %s of '%s' is NULL",
                                      payload ? "result" : "command", command->name));
    else if (!reply->memory)
        idem_call_stop(call, idem_error_no_memory(&call->error));
    else
        call->memory = reply->memory->current;
}

static idem_status pass_middleware(idem_call *call)
{
    const idem_bus_options *const options = &call->engine->options;
    if (options->middleware_count == 0)
        return IDEM_OK;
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
            /* A step that is refused for want of a client must not pass for the final word. */
            return call->declared == IDEM_ERR_REJECTED &&
                           !idem_attempt_is_recovered(call->owner.attempt)
                       ? IDEM_ERR_REJECTED
                       : IDEM_ERR_FAILED;
        }
        call->middleware_passed++;
    }
    return call->out_of_memory ? idem_error_no_memory(&call->error) : IDEM_OK;
}

static idem_status identify_formers(idem_call *call, idem_identity *identity)
{
    const idem_command *const command = call->command;
    idem_status status = IDEM_OK;
    for (size_t i = 0; status == IDEM_OK && i < command->former_key_count; i++) {
        const idem_former_key *const former = &command->former_keys[i];
        const char *const key =
            former->key_function ? former->key_function(call->payload, call) : NULL;
        status = call->out_of_memory ? idem_error_no_memory(&call->error)
                                     : idem_identify_former(command, former, call->payload,
                                                            call->engine->options.name_space, key,
                                                            call->memory, identity, &call->error);
    }
    return status;
}

bool idem_command_identify(idem_call *call, idem_identity *identity)
{
    const idem_command *const command = call->command;
    if (command->strategy == IDEM_STRATEGY_NONE || call->status != IDEM_OK)
        return false;

    const char *key = call->function_key = NULL;
    if (command->strategy == IDEM_STRATEGY_FUNCTION) {
        key = call->function_key = command->key_function(call->payload, call);
        if (call->out_of_memory)
            idem_call_stop(call, idem_error_no_memory(&call->error));
        else if (!key && (command->transactional || command->durable))
            idem_call_stop(
                call, idem_error_set(
                          &call->error, IDEM_ERR_KEY_MISSING,
                          "'%s' is %s, so it needs a key, and its key function returned NULL",
                          command->name, command->durable ? "IDEM_DURABLE" : "IDEM_TRANSACTIONAL"));
        if (!key || call->out_of_memory)
            return false;
    }
    const idem_engine *const engine = call->engine;
    idem_status status = idem_identify(command, call->payload, engine->options.name_space, key,
                                       engine->methods.prefetch ? engine->store : NULL,
                                       call->memory, identity, &call->error);
    if (status == IDEM_OK && command->former_key_count > 0)
        status = identify_formers(call, identity);
    if (status != IDEM_OK)
        idem_call_stop(call, status);
    return status == IDEM_OK;
}

/* NULL if its record is to have none, or if the call has ended. */
static const idem_details *take_details(idem_call *call, idem_details *details)
{
    const idem_command *const command = call->command;
    idem_status status = IDEM_OK;
    if (call->resumption || !(command->durable || command->recovery || command->label_type))
        return NULL;
    if (call->engine->methods.list_recoverable)
        status = idem_details_take(details, command, call->payload, call->function_key,
                                   call->memory, &call->error);
    else if (command->durable)
        status = idem_error_set(&call->error, IDEM_ERR_ARGUMENT,
                                "'%s' is IDEM_DURABLE, and this store cannot recover it, since it "
                                "has no `list_recoverable` method",
                                command->name);
    if (status != IDEM_OK)
        idem_call_stop(call, status);
    return status == IDEM_OK && call->engine->methods.list_recoverable ? details : NULL;
}

/* The step that was running in a crash has a lease of its own, which lapses a little later. */
static uint64_t wait_ms_of(const idem_call *call)
{
    const idem_bus_options *const options = &call->engine->options;
    return idem_attempt_is_recovered(call->owner.attempt)
               ? (uint64_t)idem_max(
                     (int64_t)options->wait_ms,
                     idem_min((int64_t)options->lease_ms, (int64_t)options->timeout_ms))
           : call->origin ? call->origin->wait_ms
                          : options->wait_ms;
}

void idem_command_begin(idem_call *call)
{
    const idem_command *const command = call->command;
    const idem_resumption *const resumption = call->resumption;
    /* Under the claim, a middleware that crashes on a recovered command is counted and held off. */
    const idem_status passed =
        resumption || call->status != IDEM_OK ? IDEM_OK : pass_middleware(call);
    call->admit = resumption ? pass_middleware : NULL;
    if (passed != IDEM_OK)
        idem_call_stop(call, passed);
    idem_identity identity;
    if (call->status != IDEM_OK || (!resumption && !idem_command_identify(call, &identity)))
        return;
    idem_details details;
    const idem_claim claim = {
        .identity = resumption ? &resumption->identity : &identity,
        .resumes = resumption ? resumption->attempt : 0,
        .details = take_details(call, &details),
        .ttl_s = command->ttl_s,
        .wait_ms = wait_ms_of(call),
        .rerun = command->rerun,
        .settles = command->recovery != NULL,
        .transactional = command->transactional,
        .reply_early = !call->origin,
        .memory = call->memory,
    };
    if (call->status == IDEM_OK)
        idem_attempt_claim(call->owner.attempt, &claim);
}

idem_status idem_command_end(idem_call *call)
{
    const idem_result ended = idem_attempt_result(call->owner.attempt);
    const idem_error *cause;
    const idem_status status = idem_call_status(call, &ended, call->result, &cause);

    idem_reply *const reply = call->reply;
    reply->status = status;
    reply->replayed = ended.replay != NULL;
    reply->recorded = ended.recorded;
    reply->id = ended.id ? *ended.id : (idem_digest){ 0 };
    reply->retry_after_ms = ended.retry_after_ms;
    if (call->origin) {
        call->origin->attempt = idem_attempt_number(call->owner.attempt);
        call->origin->headers = call->headers;
    }
    if (status == IDEM_OK) {
        idem_error_clear(&reply->error);
    } else {
        reply->error = *cause;
        if (call->result)
            memset(call->result, 0, call->command->result_size);
        idem_attempt_tell_parent(call->bus, status);
    }

    while (call->middleware_passed > 0) {
        const size_t i = --call->middleware_passed;
        const idem_middleware *const middleware = &call->engine->options.middleware[i];
        if (middleware->after)
            middleware->after(middleware->context, call, call->middleware_states[i], reply);
    }
    if (call->owns_memory)
        reply->memory->in_use = false;
    return status;
}

idem_status idem_command_refuse(const idem_command *command, void *result, idem_reply *reply,
                                idem_status status, const char *cause)
{
    if (result)
        memset(result, 0, command->result_size);
    return idem_reply_refuse(reply, status, "'%s' cannot be dispatched: %s", command->name, cause);
}

/* Holding an attempt around a handler that is not ours to call. */
#include "http/exchange.h"

#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "bus/dispatch.h"
#include "bus/drive.h"
#include "bus/loop.h"
#include "bus/submit.h"
#include "http/command.h"
#include "http/stored.h"

#include <stdlib.h>

/* From here, a fingerprint or a command would hold up a loop for many milliseconds. */
enum { LARGE_BODY_BYTES = 1 << 20 };

static idem_http_exchange no_memory = {
    .name = "",
    .outcome = IDEM_HTTP_OVERLOADED,
    .cause = "out of memory",
    .response = &idem_http_no_memory_response,
};

static void free_exchange(idem_exchange *exchange)
{
    idem_reply_free(&exchange->reply);
    idem_arena_free(&exchange->memory);
    if (!exchange->lender)
        free(exchange);
}

static void tell_observer(idem_exchange *exchange)
{
    const idem_http_options *const options = &exchange->http->options;
    exchange->view.response = &exchange->response;
    if (options->observer)
        options->observer(options->context, &exchange->view);
}

static void refuse(idem_exchange *exchange, idem_http_outcome outcome, const char *cause)
{
    exchange->view.cause = cause;
    idem_exchange_refuse(exchange, outcome, NULL);
    exchange->step = IDEM_HTTP_SEND;
}

/* Leaves `*opened` NULL to pass, or if there is no memory. */
static idem_http_step open_exchange(const idem_http_head *known, idem_http *http,
                                    const idem_http_request *given, void *callback_context,
                                    idem_exchange **opened)
{
    *opened = NULL;
    idem_http_request request;
    const bool readable = idem_options_read(&request, sizeof request, given, "", NULL) == IDEM_OK &&
                          request.method && request.target;
    idem_http_head head = { .match.name = "" };
    if (readable) {
        head = known ? *known : idem_http_head_match(http, request.method, request.target);
        if (!head.match.route)
            return IDEM_HTTP_PASS;
    }
    const idem_match match = head.match;

    idem_exchange *const exchange =
        head.memory ? idem_arena_take(head.memory, sizeof *exchange) : malloc(sizeof *exchange);
    if (!exchange)
        return IDEM_HTTP_SEND;
    *opened = memset(exchange, 0, offsetof(idem_exchange, owner));
    memset(exchange->parameters, 0, sizeof exchange->parameters);
    exchange->http = http;
    exchange->lender = head.memory;
    exchange->callback_context = callback_context;
    exchange->route = match.route;
    exchange->request = request;
    exchange->memory = idem_arena_seeded(exchange->seed, sizeof exchange->seed);
    exchange->step = IDEM_HTTP_RUN;
    exchange->owner.attempt = idem_attempt_new(&exchange->memory); /* the seed has room */
    exchange->view = (idem_http_exchange){ .request = &exchange->request,
                                           .route = match.route ? &match.route->options : NULL,
                                           .name = match.name,
                                           .attempt = 1,
                                           .memory = &exchange->memory,
                                           .cause = "" };
    if (readable)
        idem_exchange_admit(exchange, head);
    else
        refuse(exchange, IDEM_HTTP_INTERNAL_ERROR,
               "the request is NULL, not initialised, or has no method or target");
    return exchange->step;
}

static idem_exchange *exchange_of(idem_owner *owner)
{
    return IDEM_HOLDER(owner, idem_exchange, owner);
}

static idem_ending ending_of(idem_owner *owner, idem_bytes *outcome)
{
    idem_exchange *const exchange = exchange_of(owner);
    exchange->ran = true;
    *outcome = exchange->outcome;
    return exchange->ending;
}

/* Once the handler has finished, the request may be gone. */
static bool had_fingerprint(idem_owner *owner, const idem_digest *stored, bool under_former_id)
{
    const idem_exchange *const exchange = exchange_of(owner);
    return !exchange->finished && idem_exchange_had_fingerprint(exchange, stored, under_former_id);
}

static void open_owner(idem_exchange *exchange, const idem_owner_methods *methods)
{
    exchange->owner.methods = methods;
    exchange->owner.name = exchange->view.name;
    idem_attempt_open(&exchange->owner, exchange->http->bus,
                      exchange->loop ? IDEM_DETACHED : IDEM_NESTED);
}

static bool needs_digest(const idem_exchange *exchange)
{
    return exchange->step == IDEM_HTTP_RUN && !exchange->digested &&
           (exchange->claims || exchange->route->options.binding);
}

/* The work that grows with the body. */
static void digest(idem_exchange *exchange)
{
    if (exchange->route->options.binding)
        idem_exchange_bind(exchange);
    else
        idem_exchange_digest(exchange);
}

/* False if the request is refused instead. */
static bool make_ready(idem_exchange *exchange)
{
    if (needs_digest(exchange))
        digest(exchange);
    if (needs_digest(exchange))
        refuse(exchange, IDEM_HTTP_OVERLOADED, "out of memory");
    return exchange->step == IDEM_HTTP_RUN;
}

static void open_attempt(idem_exchange *exchange, const idem_owner_methods *methods)
{
    open_owner(exchange, methods);
    const idem_claim claim = { .identity = &exchange->identity,
                               .ttl_s = exchange->route->options.ttl_s,
                               .wait_ms = exchange->http->options.wait_ms,
                               .rerun = exchange->route->options.rerun,
                               .memory = &exchange->memory };
    if (exchange->claims)
        idem_attempt_claim(exchange->owner.attempt, &claim);
}

/* The attempt may have found the key's record under its former id. */
static void note_record(idem_exchange *exchange)
{
    if (exchange->claims)
        exchange->view.id = exchange->identity.id = *idem_attempt_id(exchange->owner.attempt);
}

static void prepare_run(idem_exchange *exchange)
{
    note_record(exchange);
    exchange->view.attempt = idem_attempt_number(exchange->owner.attempt);
}

static void replay(idem_exchange *exchange, idem_bytes outcome)
{
    const idem_status status =
        idem_http_response_replay(&exchange->http->options, outcome, &exchange->memory,
                                  &exchange->response, &exchange->error);
    exchange->view.outcome = IDEM_HTTP_REPLAYED;
    if (status != IDEM_OK) {
        exchange->view.cause = exchange->error.message;
        idem_exchange_refuse_as(exchange, status, 0);
    }
}

/* The attempt has ended. */
static void conclude(idem_exchange *exchange)
{
    const idem_result ended = idem_attempt_result(exchange->owner.attempt);
    exchange->finished = true;
    note_record(exchange);
    if (ended.replay) {
        replay(exchange, *ended.replay);
    } else if (!exchange->ran) {
        exchange->view.cause = ended.error->message;
        idem_exchange_refuse_as(exchange, ended.status, ended.retry_after_ms);
    } else if (exchange->claims && exchange->ending == IDEM_ENDING_RESULT && !ended.recorded) {
        idem_exchange_report_unrecorded(exchange, *ended.error->message ? ended.error->message
                                                                        : "the claim was lost");
    }
    idem_exchange_check_sendable(exchange);
    tell_observer(exchange);
}

/* The same for a command's dispatch. */
static void conclude_command(idem_exchange *exchange)
{
    idem_exchange_answer(exchange);
    idem_exchange_check_sendable(exchange);
    tell_observer(exchange);
}

idem_http_step idem_http_begin(idem_http *http, const idem_http_request *request,
                               idem_http_exchange **exchange)
{
    static const idem_owner_methods methods = { .ending = ending_of,
                                                .had_fingerprint = had_fingerprint };
    idem_exchange *opened;
    const idem_http_step step = open_exchange(NULL, http, request, NULL, &opened);
    *exchange = opened ? &opened->view : step == IDEM_HTTP_SEND ? &no_memory : NULL;
    if (!opened)
        return step;
    if (!make_ready(opened)) {
        tell_observer(opened);
        return IDEM_HTTP_SEND;
    }
    const idem_http_binding *const binding = opened->route->options.binding;
    if (binding) {
        idem_dispatch_from(&opened->origin, http->bus, binding->command, opened->payload,
                           opened->result, &opened->reply);
        conclude_command(opened);
        return IDEM_HTTP_SEND;
    }
    open_attempt(opened, &methods);
    idem_attempt_drive(opened->owner.attempt);
    if (!idem_attempt_result(opened->owner.attempt).ended) {
        prepare_run(opened);
        return IDEM_HTTP_RUN;
    }
    conclude(opened);
    return IDEM_HTTP_SEND;
}

static bool call_back_to_run(idem_owner *owner)
{
    idem_exchange *const exchange = exchange_of(owner);
    prepare_run(exchange);
    if (exchange->route->options.slow) /* the callback belongs to the loop's thread */
        exchange->route->options.handler(exchange->http->options.context, &exchange->view);
    else
        exchange->callback(exchange->callback_context, &exchange->view, IDEM_HTTP_RUN);
    return false;
}

static void call_back_to_send(idem_owner *owner)
{
    idem_exchange *const exchange = exchange_of(owner);
    if (atomic_exchange(&exchange->let_go, true)) {
        free_exchange(exchange);
        return;
    }
    conclude(exchange);
    exchange->callback(exchange->callback_context, &exchange->view, IDEM_HTTP_SEND);
}

static void call_back_with_reply(void *context, idem_reply *reply)
{
    (void)reply;
    idem_exchange *const exchange = context;
    exchange->loop = NULL;
    conclude_command(exchange);
    exchange->callback(exchange->callback_context, &exchange->view, IDEM_HTTP_SEND);
}

static void start_on_loop(idem_owner *owner)
{
    static const idem_owner_methods methods = { .run = call_back_to_run,
                                                .ending = ending_of,
                                                .had_fingerprint = had_fingerprint };
    idem_exchange *const exchange = exchange_of(owner);
    exchange->ran = false;
    if (!make_ready(exchange)) {
        exchange->loop = NULL;
        tell_observer(exchange);
        exchange->callback(exchange->callback_context, &exchange->view, IDEM_HTTP_SEND);
        return;
    }
    const idem_http_route *const route = &exchange->route->options;
    if (!route->binding) {
        open_attempt(exchange, &methods);
        if (route->slow)
            idem_attempt_mark_slow(owner->attempt);
        idem_loop_add(exchange->loop, owner->attempt, call_back_to_send);
    } else if (idem_submit_from(&exchange->origin, exchange->loop, route->binding->command,
                                exchange->payload, exchange->result, &exchange->reply,
                                call_back_with_reply, exchange) != IDEM_OK) {
        call_back_with_reply(exchange, &exchange->reply);
    }
}

static void *digest_large_body(void *argument)
{
    idem_exchange *const exchange = argument;
    pthread_mutex_lock(&exchange->http->large_body);
    digest(exchange);
    pthread_mutex_unlock(&exchange->http->large_body);
    idem_attempt_finish(exchange->owner.attempt);
    return NULL;
}

/* Without a thread, the loop's own does the work. */
static bool start_digesting(idem_owner *owner)
{
    pthread_t thread;
    if (!idem_thread_start(&thread, digest_large_body, exchange_of(owner)))
        return true;
    pthread_detach(thread);
    return false;
}

bool idem_http_head_submit(const idem_http_head *head, idem_http *http, idem_loop *loop,
                           const idem_http_request *request, idem_http_callback *callback,
                           void *context)
{
    idem_exchange *exchange;
    const idem_http_step step = open_exchange(head, http, request, context, &exchange);
    if (!exchange) {
        if (step == IDEM_HTTP_SEND)
            callback(context, &no_memory, step);
        return step == IDEM_HTTP_SEND;
    }
    exchange->loop = loop;
    exchange->callback = callback;
    if (step == IDEM_HTTP_RUN && (!loop || idem_loop_bus(loop) != http->bus))
        refuse(exchange, IDEM_HTTP_INTERNAL_ERROR, "the loop is NULL, or belongs to another bus");
    else if (step == IDEM_HTTP_RUN && idem_loop_is_full(loop))
        refuse(exchange, IDEM_HTTP_OVERLOADED, "the loop has max_in_flight requests and commands");

    if (needs_digest(exchange) && exchange->request.body_size >= LARGE_BODY_BYTES) {
        /* An attempt without a key keeps its place on the loop meanwhile. */
        static const idem_owner_methods digesting = { .run = start_digesting, .ending = ending_of };
        open_owner(exchange, &digesting);
        idem_loop_add(loop, exchange->owner.attempt, start_on_loop);
    } else {
        start_on_loop(&exchange->owner);
    }
    return true;
}

bool idem_http_submit(idem_http *http, idem_loop *loop, const idem_http_request *request,
                      idem_http_callback *callback, void *context)
{
    return idem_http_head_submit(NULL, http, loop, request, callback, context);
}

void idem_exchange_ran(idem_exchange *exchange, idem_ending ending, idem_bytes outcome)
{
    exchange->finished = true;
    exchange->ending = ending;
    exchange->outcome = outcome;
    if (exchange->loop) {
        idem_attempt_finish(exchange->owner.attempt);
    } else {
        idem_attempt_drive(exchange->owner.attempt);
        conclude(exchange);
    }
}

void idem_http_end(idem_http_exchange *exchange)
{
    if (!exchange || exchange == &no_memory)
        return;
    idem_exchange *const ending = IDEM_EXCHANGE_OF(exchange);
    const bool running = ending->step == IDEM_HTTP_RUN && !ending->finished;
    const bool left_to_loop = ending->loop && !atomic_exchange(&ending->let_go, true);
    if (running) {
        exchange->cause = "the exchange was ended without idem_http_finish()";
        idem_exchange_refuse(ending, IDEM_HTTP_OUTCOME_UNKNOWN, NULL);
        exchange->outcome = IDEM_HTTP_ABANDONED;
    }
    if (left_to_loop) /* by the attempt's end, the request may be gone */
        tell_observer(ending);
    if (running)
        idem_exchange_ran(ending, IDEM_ENDING_UNKNOWN, (idem_bytes){ 0 });
    if (!left_to_loop)
        free_exchange(ending);
}

const char *idem_http_parameter(const idem_http_exchange *exchange, const char *name)
{
    const idem_exchange *const whole = idem_exchange_behind(exchange);
    for (size_t i = 0; exchange->route && i < whole->route->pattern.count; i++) {
        const idem_span text = whole->route->pattern.segments[i].text;
        if (whole->parameters[i] && text.size == strlen(name) &&
            memcmp(text.at, name, text.size) == 0)
            return whole->parameters[i];
    }
    return NULL;
}

const char *idem_http_derive_key(idem_http_exchange *exchange, const char *step)
{
    char *const text = exchange->scope && !exchange->route->binding
                           ? idem_arena_alloc(exchange->memory, IDEM_DERIVED_KEY_SIZE)
                           : NULL;
    return idem_derived_key(text, &IDEM_EXCHANGE_OF(exchange)->identity.id, step);
}

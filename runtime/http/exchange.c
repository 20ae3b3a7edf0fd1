/* Holding a job around a handler that is not ours to call. */
#include "http/exchange.h"

#include "base/error.h"
#include "base/options.h"
#include "bus/drive.h"
#include "bus/loop.h"
#include "http/stored.h"

#include <stdlib.h>

static idem_http_exchange no_memory = {
    .name = "",
    .outcome = IDEM_HTTP_OVERLOADED,
    .cause = "out of memory",
    .response = &idem_http_no_memory_response,
};

static void free_exchange(idem_exchange *exchange)
{
    idem_arena_free(&exchange->memory);
    free(exchange);
}

static void tell_observer(const idem_exchange *exchange)
{
    const idem_http_options *const options = &exchange->http->options;
    if (options->observer)
        options->observer(options->context, &exchange->view);
}

static void refuse_misuse(idem_exchange *exchange, const char *cause)
{
    exchange->view.cause = cause;
    idem_exchange_refuse(exchange, IDEM_HTTP_INTERNAL_ERROR, NULL);
    exchange->step = IDEM_HTTP_SEND;
}

const idem_http_route *idem_http_find_route(const idem_http *http, const char *method,
                                            const char *target)
{
    const idem_route *const route =
        idem_router_match(&http->router, method, idem_target_split(target).path).route;
    return route ? &route->options : NULL;
}

/* Leaves `*opened` NULL to pass, or if there is no memory. */
static idem_http_step open_exchange(const idem_http *http, const idem_http_request *given,
                                    void *callback_context, idem_exchange **opened,
                                    idem_identity *identity)
{
    *opened = NULL;
    idem_http_request request;
    const bool readable = idem_options_read(&request, sizeof request, given, "", NULL) == IDEM_OK &&
                          request.method && request.target;
    idem_match match = { .name = "" };
    if (readable) {
        match = idem_router_match(&http->router, request.method,
                                  idem_target_split(request.target).path);
        if (!match.route)
            return IDEM_HTTP_PASS;
    }

    idem_exchange *const exchange = malloc(sizeof *exchange);
    if (!exchange)
        return IDEM_HTTP_SEND;
    *opened = memset(exchange, 0, offsetof(idem_exchange, job));
    memset(exchange->parameters, 0, sizeof exchange->parameters);
    exchange->http = http;
    exchange->callback_context = callback_context;
    exchange->route = match.route;
    exchange->request = request;
    exchange->memory = idem_arena_seeded(exchange->seed, sizeof exchange->seed);
    exchange->step = IDEM_HTTP_RUN;
    exchange->job.ticket.step = IDEM_STEP_RUN;
    exchange->view = (idem_http_exchange){ .request = &exchange->request,
                                           .route = match.route ? &match.route->options : NULL,
                                           .name = match.name,
                                           .attempt = 1,
                                           .memory = &exchange->memory,
                                           .cause = "" };
    if (readable)
        idem_exchange_admit(exchange, match.ambiguous, identity);
    else
        refuse_misuse(exchange, "the request is NULL, not initialised, or has no method or target");
    return exchange->step;
}

static void open_job(idem_exchange *exchange, const idem_identity *identity)
{
    idem_job_open(&exchange->job, exchange->http->bus,
                  &(const idem_job_spec){
                      .identity = *identity,
                      .name = exchange->view.name,
                      .ttl_s = exchange->route->options.ttl_s,
                      .wait_ms = exchange->http->options.wait_ms,
                      .rerun = exchange->route->options.rerun,
                      .memory = &exchange->memory,
                  });
}

static void replay(idem_exchange *exchange)
{
    const idem_status status =
        idem_http_response_replay(&exchange->http->options, exchange->job.ticket.op.record.outcome,
                                  &exchange->memory, &exchange->response, &exchange->error);
    exchange->view.outcome = IDEM_HTTP_REPLAYED;
    if (status != IDEM_OK) {
        exchange->view.cause = exchange->error.message;
        idem_exchange_refuse_as(exchange, status, 0);
    }
}

static void check_recorded(idem_exchange *exchange)
{
    const idem_job *const job = &exchange->job;
    idem_http_exchange *const view = &exchange->view;
    if (job->ticket.op.kind != IDEM_OP_COMPLETE || job->ticket.recorded)
        return;
    view->cause = job->error.message[0] ? job->error.message : "the claim was lost";
    view->outcome = IDEM_HTTP_NOT_RECORDED;
    if (exchange->http->options.require_record)
        idem_exchange_refuse(exchange, IDEM_HTTP_NOT_RECORDED, NULL);
}

static bool needs_confirming(idem_exchange *exchange)
{
    return exchange->claims && exchange->job.ticket.step == IDEM_STEP_RUN &&
           idem_job_needs_confirming(&exchange->job);
}

/* Take over from a driver. */
static idem_http_step advance(idem_exchange *exchange)
{
    const idem_ticket *const ticket = &exchange->job.ticket;
    if (ticket->step == IDEM_STEP_RUN) {
        exchange->view.attempt = exchange->claims ? ticket->op.attempt : 1;
        return IDEM_HTTP_RUN;
    }
    if (ticket->step == IDEM_STEP_REPLAY) {
        replay(exchange);
    } else if (!exchange->finished) {
        exchange->view.cause = exchange->job.error.message;
        idem_exchange_refuse_as(exchange, ticket->status, ticket->retry_after_ms);
    } else if (exchange->claims) {
        check_recorded(exchange);
    }
    idem_exchange_check_sendable(exchange);
    exchange->view.response = &exchange->response;
    tell_observer(exchange);
    return exchange->step = IDEM_HTTP_SEND;
}

idem_http_step idem_http_begin(idem_http *http, const idem_http_request *request,
                               idem_http_exchange **exchange)
{
    idem_exchange *opened;
    idem_identity identity;
    const idem_http_step step = open_exchange(http, request, NULL, &opened, &identity);
    *exchange = opened ? &opened->view : step == IDEM_HTTP_SEND ? &no_memory : NULL;
    if (step == IDEM_HTTP_SEND && opened)
        tell_observer(opened);
    if (step != IDEM_HTTP_RUN)
        return step;
    if (opened->claims) {
        open_job(opened, &identity);
        idem_job_drive(&opened->job);
    }
    while (needs_confirming(opened))
        idem_job_drive(&opened->job);
    return advance(opened);
}

static void take_step(idem_job *job)
{
    idem_exchange *const exchange = IDEM_HOLDER(job, idem_exchange, job);
    if (needs_confirming(exchange)) {
        idem_loop_drive(exchange->loop, job, take_step);
        return;
    }
    const idem_http_step step = advance(exchange);
    if (step == IDEM_HTTP_SEND)
        idem_loop_leave(exchange->loop);
    if (exchange->ended)
        free_exchange(exchange);
    else
        exchange->callback(exchange->callback_context, &exchange->view, step);
}

static bool enter_loop(idem_exchange *exchange, idem_loop *loop)
{
    if (!loop || idem_loop_bus(loop) != exchange->http->bus) {
        refuse_misuse(exchange, "the loop is NULL, or belongs to another bus");
    } else if (!idem_loop_enter(loop)) {
        exchange->view.cause = "the loop has max_in_flight requests and commands";
        idem_exchange_refuse(exchange, IDEM_HTTP_OVERLOADED, NULL);
        exchange->step = IDEM_HTTP_SEND;
    }
    return exchange->step == IDEM_HTTP_RUN;
}

bool idem_http_submit(idem_http *http, idem_loop *loop, const idem_http_request *request,
                      idem_http_callback *callback, void *context)
{
    idem_exchange *exchange;
    idem_identity identity;
    const idem_http_step step = open_exchange(http, request, context, &exchange, &identity);
    if (step == IDEM_HTTP_PASS)
        return false;
    if (step == IDEM_HTTP_SEND || !enter_loop(exchange, loop)) {
        if (exchange)
            tell_observer(exchange);
        callback(context, exchange ? &exchange->view : &no_memory, IDEM_HTTP_SEND);
        return true;
    }
    exchange->loop = loop;
    exchange->loop_thread = pthread_self();
    exchange->callback = callback;
    if (exchange->claims)
        open_job(exchange, &identity);
    idem_loop_drive(loop, &exchange->job, take_step);
    return true;
}

void idem_exchange_ran(idem_exchange *exchange, idem_ending ending, idem_bytes outcome)
{
    idem_job *const job = &exchange->job;
    exchange->finished = true;
    if (exchange->claims)
        idem_job_ran(job, ending, outcome);
    else
        job->ticket.step = IDEM_STEP_END;

    if (!exchange->loop) {
        /* Unlike idem_job_drive(), this waits for the answer even on a bus with `early_reply`. */
        if (exchange->claims)
            idem_jobs_ask(&job, 1);
        advance(exchange);
    } else if (pthread_equal(exchange->loop_thread, pthread_self())) {
        idem_loop_drive(exchange->loop, job, take_step);
    } else {
        idem_loop_post(exchange->loop, job, take_step);
    }
}

void idem_http_end(idem_http_exchange *exchange)
{
    if (!exchange || exchange == &no_memory)
        return;
    idem_exchange *const ending = IDEM_EXCHANGE_OF(exchange);
    const bool left_to_loop = ending->step == IDEM_HTTP_RUN && ending->loop;
    if (ending->step == IDEM_HTTP_RUN) {
        ending->ended = true;
        exchange->cause = "the exchange was ended without idem_http_finish()";
        idem_exchange_refuse(ending, IDEM_HTTP_OUTCOME_UNKNOWN, NULL);
        exchange->outcome = IDEM_HTTP_ABANDONED;
        idem_exchange_ran(ending, IDEM_ENDING_UNKNOWN, (idem_bytes){ 0 });
    }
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
    char *const text =
        exchange->scope ? idem_arena_alloc(exchange->memory, IDEM_DERIVED_KEY_SIZE) : NULL;
    return idem_derived_key(text, &IDEM_EXCHANGE_OF(exchange)->id, step);
}

/* What a handler's response does to its key, and what the first client gets. */
#include "base/options.h"
#include "http/exchange.h"
#include "http/stored.h"

static const char *copy_text(idem_exchange *exchange, const char *text)
{
    return idem_arena_copy(&exchange->memory, text, strlen(text));
}

/* The handler's memory may be gone by the time that the response is sent. */
static bool copy_response(idem_exchange *exchange, const idem_http_response *response)
{
    idem_http_header *const headers =
        idem_arena_take(&exchange->memory, response->header_count * sizeof *headers);
    exchange->response = *response;
    exchange->response.size = sizeof *response;
    exchange->response.headers = headers;
    exchange->response.body =
        idem_arena_copy(&exchange->memory, response->body, response->body_size);

    bool copied = headers && exchange->response.body;
    for (size_t i = 0; copied && i < response->header_count; i++) {
        headers[i] = (idem_http_header){ copy_text(exchange, response->headers[i].name),
                                         copy_text(exchange, response->headers[i].value) };
        copied = headers[i].name && headers[i].value;
    }
    return copied;
}

static bool says_nothing_happened(const idem_http_response *response)
{
    const int status = response->status;
    if (status == 401 || status == 408 || status == 425 || status == 428 || status == 429 ||
        status == 503)
        return true;
    for (size_t i = 0; status / 100 == 4 && response->headers && i < response->header_count; i++)
        if (response->headers[i].name &&
            idem_caseless_equal(response->headers[i].name, "Retry-After"))
            return true;
    return false;
}

static idem_ending ending_by_status(const idem_route *route, const idem_http_response *response)
{
    if (response->status < 200 || response->status >= IDEM_HTTP_STATUS_END)
        return IDEM_ENDING_UNKNOWN;
    const char sign = route->statuses.signs[response->status];
    if (sign ? sign == '-' : says_nothing_happened(response))
        return IDEM_ENDING_FAILURE;
    return sign || response->status < 500 ? IDEM_ENDING_RESULT : IDEM_ENDING_UNKNOWN;
}

static idem_ending ending_of(const idem_route *route, const idem_http_response *response)
{
    switch (response->ending) {
    case IDEM_HTTP_BY_STATUS:
        return ending_by_status(route, response);
    case IDEM_HTTP_STORE:
        return IDEM_ENDING_RESULT;
    case IDEM_HTTP_RELEASE:
        return IDEM_ENDING_FAILURE;
    default:
        return IDEM_ENDING_UNKNOWN;
    }
}

static idem_http_outcome outcome_of(const idem_exchange *exchange, idem_ending ending)
{
    if (!exchange->claims)
        return exchange->view.key ? IDEM_HTTP_FORWARDED : IDEM_HTTP_UNPROTECTED;
    if (ending == IDEM_ENDING_RESULT)
        return IDEM_HTTP_STORED;
    return ending == IDEM_ENDING_FAILURE ? IDEM_HTTP_RELEASED : IDEM_HTTP_ABANDONED;
}

/* The handler ran, so there is always something to record, if only the cause. */
static idem_bytes unreplayable(idem_exchange *exchange)
{
    exchange->view.cause = exchange->error.message;
    return idem_outcome_unreplayable(&exchange->outcome_space, exchange->error.message);
}

static bool store(idem_exchange *exchange, idem_bytes *outcome)
{
    if (idem_http_response_store(&exchange->http->options, &exchange->response, &exchange->memory,
                                 outcome, &exchange->error) == IDEM_OK)
        return true;
    *outcome = unreplayable(exchange);
    return false;
}

/* A stray call must not record anything under a claim that the exchange does not hold. */
static idem_exchange *if_running(idem_http_exchange *exchange)
{
    idem_exchange *const whole = exchange && exchange->route ? IDEM_EXCHANGE_OF(exchange) : NULL;
    return whole && whole->step == IDEM_HTTP_RUN && !whole->finished ? whole : NULL;
}

void idem_http_finish(idem_http_exchange *exchange, const idem_http_response *response)
{
    idem_exchange *const running = if_running(exchange);
    if (!running)
        return;

    idem_http_response given;
    const char *fault = idem_options_read(&given, sizeof given, response, "", NULL) == IDEM_OK
                            ? idem_http_response_fault(&given)
                            : "its size is not a struct's; was it initialised?";
    idem_http_response_drop_forbidden_body(&given);
    if (!fault && !copy_response(running, &given))
        fault = "memory ran out";
    const idem_ending ending = ending_of(running->route, &given);
    exchange->outcome = outcome_of(running, ending);

    idem_bytes outcome = { 0 };
    if (fault) {
        idem_error_set(&running->error, IDEM_ERR_ARGUMENT, "the response could not be sent: %s",
                       fault);
        outcome = unreplayable(running);
        idem_exchange_refuse(running, IDEM_HTTP_RESPONSE_INVALID, NULL);
    } else if (exchange->outcome == IDEM_HTTP_STORED && !store(running, &outcome)) {
        exchange->outcome = IDEM_HTTP_NOT_KEPT;
    }
    idem_exchange_ran(running, ending, outcome);
}

void idem_http_finish_error(idem_http_exchange *exchange, const idem_reply *reply)
{
    idem_exchange *const running = if_running(exchange);
    if (!running)
        return;
    running->error = reply->error;
    exchange->cause = running->error.message;
    idem_exchange_refuse_as(running, reply->status, reply->retry_after_ms);

    /* The handler may have acted before it dispatched, so the status decides, as for any other. */
    const bool command_ran = reply->status == IDEM_OK || reply->status == IDEM_ERR_ABANDONED ||
                             reply->status == IDEM_ERR_UNREPLAYABLE;
    const idem_ending ending = command_ran ? IDEM_ENDING_UNKNOWN
                               : says_nothing_happened(&running->response)
                                   ? IDEM_ENDING_FAILURE
                                   : ending_of(running->route, &running->response);
    idem_bytes outcome = { 0 };
    if (running->claims && ending == IDEM_ENDING_RESULT)
        store(running, &outcome);
    idem_exchange_ran(running, ending, outcome);
}

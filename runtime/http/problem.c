/* Refusals as application/problem+json. */
#include "base/json.h"
#include "http/exchange.h"
#include "http/stored.h"

#include <idem/events.h>

#include <inttypes.h>
#include <stdio.h>

#define PROBLEM_TYPE "application/problem+json"
#define PROBLEM_HEAD(title, status, code) \
    "{\"type\":\"about:blank\",\"title\":\"" title "\",\"status\":" status ",\"code\":\"" code \
    "\",\"detail\":"
#define PROBLEM_JSON(title, status, code, detail) \
    PROBLEM_HEAD(title, status, code) "\"" detail "\"}"
#define OVERLOADED_DETAIL "The server is overloaded. Retry with the same key."

static const struct {
    int status;
    const char *detail;
} problems[] = {
    [IDEM_HTTP_NOT_RECORDED] = { 503, "The request was processed, but its response could not be "
                                      "recorded. Retry with the same key." },
    [IDEM_HTTP_RESPONSE_INVALID] = { 500, "The request was processed, but its response could "
                                          "not be sent." },
    [IDEM_HTTP_KEY_MISSING] = { 400, "This request needs an idempotency key." },
    [IDEM_HTTP_KEY_INVALID] = { 400, "The idempotency key is invalid." },
    [IDEM_HTTP_KEY_REUSED] = { 422, "The idempotency key was already used for a different "
                                    "request." },
    [IDEM_HTTP_IN_PROGRESS] = { 409, "A request with this idempotency key is still being "
                                     "processed. Retry with the same key." },
    [IDEM_HTTP_OUTCOME_UNKNOWN] = { 500, "An attempt with this idempotency key did not finish, and "
                                         "its outcome is unknown. It may have taken effect." },
    [IDEM_HTTP_UNREPLAYABLE] = { 500, "The request with this idempotency key already ran, but its "
                                      "response cannot be replayed." },
    [IDEM_HTTP_SCOPE_MISSING] = { 403, "The server cannot tell whose idempotency key this is." },
    [IDEM_HTTP_REQUEST_AMBIGUOUS] = { 400, "The path can be read in more than one way." },
    [IDEM_HTTP_BODY_TOO_LARGE] = { 413, "The request's body is too large." },
    [IDEM_HTTP_STORE_UNAVAILABLE] = { 503, "The idempotency key cannot be checked right now. Retry "
                                           "with the same key." },
    [IDEM_HTTP_OVERLOADED] = { 503, OVERLOADED_DETAIL },
    [IDEM_HTTP_INTERNAL_ERROR] = { 500, "The server could not process the request." },
    [IDEM_HTTP_BODY_INVALID] = { .status = 400 },
    [IDEM_HTTP_PARAMETER_INVALID] = { .status = 400 },
    [IDEM_HTTP_MEDIA_TYPE_UNSUPPORTED] = { .status = 415 },
    [IDEM_HTTP_REJECTED] = { .status = 422 },
    [IDEM_HTTP_FAILED] = { 503, "The request failed, and had no effect. Retry with the same key." },
};

static const char no_memory_body[] =
    PROBLEM_JSON("Service Unavailable", "503", "overloaded", OVERLOADED_DETAIL);

const idem_http_response idem_http_no_memory_response = {
    .size = sizeof(idem_http_response),
    .status = 503,
    .headers =
        (const idem_http_header[]){ { "Content-Type", PROBLEM_TYPE }, { "Retry-After", "1" } },
    .header_count = 2,
    .body = no_memory_body,
    .body_size = sizeof no_memory_body - 1,
};

const char *idem_http_outcome_name(idem_http_outcome outcome)
{
#define NAME(name, text) text,
    static const char *const names[] = { IDEM_HTTP_OUTCOMES(NAME) };
    return (size_t)outcome < sizeof names / sizeof *names ? names[outcome] : "unknown";
}

static const char *title_of(int status)
{
    static const struct {
        int status;
        const char *title;
    } titles[] = { { 400, "Bad Request" },
                   { 401, "Unauthorized" },
                   { 402, "Payment Required" },
                   { 403, "Forbidden" },
                   { 404, "Not Found" },
                   { 409, "Conflict" },
                   { 410, "Gone" },
                   { 412, "Precondition Failed" },
                   { 413, "Content Too Large" },
                   { 415, "Unsupported Media Type" },
                   { 422, "Unprocessable Content" },
                   { 429, "Too Many Requests" },
                   { 503, "Service Unavailable" } };
    for (size_t i = 0; i < sizeof titles / sizeof *titles; i++)
        if (titles[i].status == status)
            return titles[i].title;
    return idem_is_client_error(status) ? "Client Error" : "Internal Server Error";
}

static void let_responder_change(idem_exchange *exchange)
{
    const idem_http_options *const options = &exchange->http->options;
    idem_http_response changed = exchange->response;
    options->responder(options->context, &exchange->view, &changed);
    const char *const fault = idem_http_response_fault(&changed);
    if (!fault) {
        exchange->response = changed;
        return;
    }
    idem_error_set(&exchange->error, IDEM_ERR_ARGUMENT, "the responder's response was dropped: %s",
                   fault);
    exchange->view.cause = exchange->error.message;
}

static void set_problem(idem_exchange *exchange, idem_http_outcome outcome, int status,
                        const char *body, uint64_t retry_after_ms)
{
    idem_problem_space *const space = &exchange->problem_space;
    snprintf(space->retry_after, sizeof space->retry_after, "%" PRIu64,
             retry_after_ms > 1000 ? (retry_after_ms - 1) / 1000 + 1 : 1);
    space->headers[0] = (idem_http_header){ "Content-Type", PROBLEM_TYPE };
    space->headers[1] = (idem_http_header){ "Retry-After", space->retry_after };

    exchange->view.outcome = outcome;
    exchange->view.response = &exchange->response;
    exchange->response = (idem_http_response){
        .size = sizeof exchange->response,
        .status = status,
        .headers = space->headers,
        .header_count = outcome == IDEM_HTTP_IN_PROGRESS || status == 503 ? 2 : 1,
        .body = body,
        .body_size = strlen(body),
    };
    if (exchange->http->options.responder)
        let_responder_change(exchange);
    exchange->response.streamed = 0;
}

/* `detail` is static, and needs no escaping. */
static void refuse(idem_exchange *exchange, idem_http_outcome outcome, const char *detail,
                   uint64_t retry_after_ms)
{
    char *const body = exchange->problem_space.body;
    const int status = outcome == IDEM_HTTP_KEY_MISSING
                           ? (int)exchange->http->options.missing_key_status
                           : problems[outcome].status;
    snprintf(body, IDEM_PROBLEM_BYTES_MAX, PROBLEM_JSON("%s", "%d", "%s", "%s"), title_of(status),
             status, idem_http_outcome_name(outcome), detail ? detail : problems[outcome].detail);
    set_problem(exchange, outcome, status, body, retry_after_ms);
}

void idem_exchange_explain(idem_exchange *exchange, idem_http_outcome outcome,
                           const idem_error *error)
{
    const bool is_handlers = outcome == IDEM_HTTP_REJECTED || outcome == IDEM_HTTP_FAILED;
    const int status =
        is_handlers && idem_is_client_error(error->code) ? error->code : problems[outcome].status;
    idem_buffer body = { .arena = &exchange->memory };
    char part[IDEM_PROBLEM_BYTES_MAX];
    snprintf(part, sizeof part, PROBLEM_HEAD("%s", "%d", "%s"), title_of(status), status,
             idem_http_outcome_name(outcome));
    idem_buffer_append(&body, part, strlen(part));
    idem_json_append_string(&body, idem_text(error->message));
    snprintf(part, sizeof part, ",\"reason\":%d", error->code);
    idem_buffer_append(&body, part, is_handlers ? strlen(part) : 0);
    idem_buffer_append(&body, "}", sizeof "}");
    if (body.failed)
        refuse(exchange, IDEM_HTTP_OVERLOADED, NULL, 0);
    else
        set_problem(exchange, outcome, status, (const char *)body.data, 0);
}

void idem_exchange_report_unrecorded(idem_exchange *exchange, const char *cause)
{
    exchange->view.cause = cause;
    exchange->view.outcome = IDEM_HTTP_NOT_RECORDED;
    if (exchange->http->options.require_record)
        refuse(exchange, IDEM_HTTP_NOT_RECORDED, NULL, 0);
}

void idem_exchange_refuse(idem_exchange *exchange, idem_http_outcome outcome, const char *detail)
{
    refuse(exchange, outcome, detail, 0);
}

/* The problem for each status of the bus's that has one of its own. */
static const idem_http_outcome outcomes[] = {
    [IDEM_ERR_ABANDONED] = IDEM_HTTP_OUTCOME_UNKNOWN,
    [IDEM_ERR_IN_PROGRESS] = IDEM_HTTP_IN_PROGRESS,
    [IDEM_ERR_KEY_REUSED] = IDEM_HTTP_KEY_REUSED,
    [IDEM_ERR_KEY_MISSING] = IDEM_HTTP_KEY_MISSING,
    [IDEM_ERR_KEY_INVALID] = IDEM_HTTP_KEY_INVALID,
    [IDEM_ERR_UNREPLAYABLE] = IDEM_HTTP_UNREPLAYABLE,
    [IDEM_ERR_STORE] = IDEM_HTTP_STORE_UNAVAILABLE,
    [IDEM_ERR_MEMORY] = IDEM_HTTP_OVERLOADED,
    [IDEM_ERR_BUSY] = IDEM_HTTP_OVERLOADED,
};

void idem_exchange_refuse_as(idem_exchange *exchange, idem_status status, uint64_t retry_after_ms)
{
    const bool listed = (size_t)status < sizeof outcomes / sizeof *outcomes && outcomes[status];
    refuse(exchange, listed ? outcomes[status] : IDEM_HTTP_INTERNAL_ERROR, NULL, retry_after_ms);
}

/* The record stays whole, so a retry is served once the server has more room. */
void idem_exchange_check_sendable(idem_exchange *exchange)
{
    const idem_http_response *const response = &exchange->response;
    const uint64_t room = exchange->request.max_response_header_bytes;
    size_t size = 0;
    for (size_t i = 0; i < response->header_count; i++)
        size += strlen(response->headers[i].name) + strlen(response->headers[i].value) +
                sizeof ": \r\n" - 1;
    if (room == 0 || size <= room)
        return;
    idem_error_set(&exchange->error, IDEM_ERR_ARGUMENT,
                   "the response has %zu bytes of headers, and the server can send %" PRIu64, size,
                   room);
    exchange->view.cause = exchange->error.message;
    const bool is_replay = exchange->view.outcome == IDEM_HTTP_REPLAYED;
    refuse(exchange, is_replay ? IDEM_HTTP_UNREPLAYABLE : IDEM_HTTP_RESPONSE_INVALID, NULL, 0);
}

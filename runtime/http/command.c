/* A route on a command: from the request to the command, and from its reply to the response. */
#include "http/command.h"

#include "base/error.h"
#include "codec/json.h"
#include "http/fingerprint/request.h"
#include "http/stored.h"

#include <idem/events.h>

static idem_status fill(idem_exchange *exchange, size_t index, const char *text, const char *whole)
{
    return idem_json_set_field(exchange->route->options.binding->fields[index], exchange->payload,
                               idem_text(text), whole, &exchange->memory, &exchange->error);
}

static idem_status fill_parameters(idem_exchange *exchange)
{
    idem_status status = IDEM_OK;
    for (size_t i = 0, next = 0; status == IDEM_OK && i < exchange->route->pattern.count; i++) {
        if (!exchange->parameters[i])
            continue;
        const idem_span name = exchange->route->pattern.segments[i].text;
        char whole[64] = "the path's {";
        memcpy(mempcpy(strchr(whole, '\0'), name.at, name.size < 48 ? name.size : 48), "}", 2);
        status = fill(exchange, next++, exchange->parameters[i], whole);
    }
    return status;
}

/* `*blame` is the problem for any failure but one of memory. */
static idem_status make_command(idem_exchange *exchange, idem_http_outcome *blame)
{
    const idem_http_binding *const binding = exchange->route->options.binding;
    const idem_http_request *const request = &exchange->request;
    const size_t key_at = binding->parameter_count;
    *blame = IDEM_HTTP_MEDIA_TYPE_UNSUPPORTED;
    if (request->body_size > 0 && !idem_http_body_may_be_json(request))
        return idem_error_set(&exchange->error, IDEM_ERR_ARGUMENT,
                              "the body must be application/json, in UTF-8 and with no "
                              "Content-Encoding");
    *blame = IDEM_HTTP_BODY_INVALID;
    idem_status status = idem_json_bind(binding->command, binding->fields, key_at,
                                        (idem_bytes){ request->body, request->body_size },
                                        &exchange->memory, &exchange->payload, &exchange->error);
    if (status != IDEM_OK)
        return status;
    *blame = IDEM_HTTP_PARAMETER_INVALID;
    if ((status = fill_parameters(exchange)) != IDEM_OK)
        return status;
    *blame = IDEM_HTTP_KEY_INVALID;
    if ((status = fill(exchange, key_at, exchange->view.key, "the key")) != IDEM_OK)
        return status;
    *blame = IDEM_HTTP_SCOPE_MISSING;
    if (key_at + 1 < binding->field_count &&
        (status = fill(exchange, key_at + 1, exchange->view.scope, "the scope")) != IDEM_OK)
        return status;
    exchange->result = idem_arena_struct(&exchange->memory, binding->command->result_size);
    return exchange->result ? IDEM_OK : idem_error_no_memory(&exchange->error);
}

void idem_exchange_bind(idem_exchange *exchange)
{
    idem_http_outcome blame;
    const idem_status status = make_command(exchange, &blame);
    exchange->digested = true;
    exchange->origin = (idem_origin){ .wait_ms = exchange->http->options.wait_ms,
                                      .slow = exchange->route->options.slow,
                                      .lent = { .current = exchange->lender, .in_use = true } };
    if (status == IDEM_OK)
        return;
    exchange->step = IDEM_HTTP_SEND;
    exchange->view.cause = exchange->error.message;
    if (status == IDEM_ERR_MEMORY)
        idem_exchange_refuse_as(exchange, status, 0);
    else if (blame == IDEM_HTTP_SCOPE_MISSING) /* the server's own doing, and not for the client */
        idem_exchange_refuse(exchange, blame, NULL);
    else
        idem_exchange_explain(exchange, blame, &exchange->error);
}

static idem_status write_result(idem_exchange *exchange)
{
    static const idem_http_header json = { "Content-Type", "application/json" };
    const idem_http_binding *const binding = exchange->route->options.binding;
    const idem_type *const type = binding->command->result_type;
    idem_buffer body = { .arena = &exchange->memory };
    const idem_status status =
        type ? idem_json_write_result(type, exchange->result, &body, &exchange->error) : IDEM_OK;
    exchange->response = (idem_http_response){ .size = sizeof exchange->response,
                                               .status = binding->status,
                                               .headers = &json,
                                               .header_count = type ? 1 : 0,
                                               .body = type ? (const void *)body.data : "",
                                               .body_size = body.size };
    return status;
}

/* The handler's headers follow idem's own, and take the place of any that has their name. */
static idem_status add_headers(idem_exchange *exchange)
{
    idem_http_response *const response = &exchange->response;
    const idem_outcome_header *const added = (const void *)exchange->origin.headers.data;
    const size_t added_count = exchange->origin.headers.size / sizeof *added;
    if (added_count == 0)
        return IDEM_OK;
    idem_http_header *const all =
        idem_arena_take(&exchange->memory, (response->header_count + added_count) * sizeof *all);
    if (!all)
        return idem_error_no_memory(&exchange->error);
    size_t count = 0;
    for (size_t i = 0; i < response->header_count; i++) {
        bool stays = true;
        for (size_t j = 0; stays && j < added_count; j++)
            stays = !idem_caseless_equal(response->headers[i].name, added[j].name);
        if (stays)
            all[count++] = response->headers[i];
    }
    for (size_t i = 0; i < added_count; i++)
        all[count++] = (idem_http_header){ added[i].name, added[i].value };
    response->headers = all;
    response->header_count = count;
    return IDEM_OK;
}

/* For a dispatch that ended as its handler or a middleware said. */
static idem_status respond(idem_exchange *exchange, const idem_reply *reply)
{
    idem_status status = IDEM_OK;
    if (reply->status == IDEM_OK) {
        exchange->view.outcome = IDEM_HTTP_STORED;
        status = write_result(exchange);
    } else if (reply->status == IDEM_ERR_REJECTED) {
        idem_exchange_explain(exchange, IDEM_HTTP_REJECTED, &reply->error);
    } else if (idem_is_client_error(reply->error.code)) {
        idem_exchange_explain(exchange, IDEM_HTTP_FAILED, &reply->error);
    } else { /* its words may be a database's */
        idem_exchange_refuse(exchange, IDEM_HTTP_FAILED,
                             exchange->view.attempt > 1
                                 ? "The request failed, and an earlier attempt may have taken "
                                   "effect. Retry with the same key."
                                 : NULL);
    }
    if (status == IDEM_OK)
        status = add_headers(exchange);
    if (status != IDEM_OK || !reply->replayed)
        return status;
    exchange->view.outcome = IDEM_HTTP_REPLAYED;
    return idem_http_response_mark_replayed(&exchange->http->options, &exchange->response,
                                            &exchange->memory, &exchange->error);
}

void idem_exchange_answer(idem_exchange *exchange)
{
    const idem_reply *const reply = &exchange->reply;
    exchange->step = IDEM_HTTP_SEND;
    exchange->view.id = reply->id;
    exchange->view.cause = reply->error.message;
    if (exchange->origin.attempt > 0)
        exchange->view.attempt = exchange->origin.attempt;
    if (reply->status == IDEM_ERR_KEY_MISSING || reply->status == IDEM_ERR_KEY_INVALID) {
        idem_exchange_explain(exchange, IDEM_HTTP_KEY_INVALID, &reply->error); /* one was sent */
        return;
    }
    const bool has_outcome = reply->status == IDEM_OK || reply->status == IDEM_ERR_REJECTED;
    if (!has_outcome && reply->status != IDEM_ERR_FAILED) {
        idem_exchange_refuse_as(exchange, reply->status, reply->retry_after_ms);
        return;
    }

    const idem_status status = respond(exchange, reply);
    if (status != IDEM_OK) {
        exchange->view.cause = exchange->error.message;
        if (status == IDEM_ERR_MEMORY)
            idem_exchange_refuse_as(exchange, status, 0);
        else
            idem_exchange_refuse(
                exchange, reply->replayed ? IDEM_HTTP_UNREPLAYABLE : IDEM_HTTP_RESPONSE_INVALID,
                NULL);
    } else if (has_outcome && !reply->recorded && !reply->replayed &&
               !idem_digest_equal(&reply->id, &(const idem_digest){ 0 })) {
        idem_exchange_report_unrecorded(exchange, "the store has not acknowledged the outcome");
    }
}

/* Inside a handler */

static idem_exchange *exchange_of(const idem_call *call)
{
    return call->origin ? IDEM_HOLDER(call->origin, idem_exchange, origin) : NULL;
}

const idem_http_request *idem_call_request(const idem_call *call)
{
    const idem_exchange *const exchange = exchange_of(call);
    return exchange ? &exchange->request : NULL;
}

bool idem_call_add_header(idem_call *call, const char *name, const char *value)
{
    idem_exchange *const exchange = exchange_of(call);
    const idem_http_response probe = { .status = 200,
                                       .headers = &(const idem_http_header){ name, value },
                                       .header_count = 1 };
    if (idem_http_response_fault(&probe) || idem_http_header_frames_body(name))
        return false;
    const idem_outcome_header header = {
        idem_arena_copy(call->memory, name, strlen(name)),
        idem_arena_copy(call->memory, value, strlen(value)),
        .is_transient = exchange ? !idem_http_header_is_replayed(&exchange->http->options, name)
                                 : idem_http_header_is_transient(name),
    };
    call->headers.arena = call->memory;
    if (header.name && header.value)
        idem_buffer_append(&call->headers, &header, sizeof header);
    else
        call->headers.failed = true;
    return !call->headers.failed;
}

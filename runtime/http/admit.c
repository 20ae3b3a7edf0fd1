/* What is decided about a request before the store is asked. */
#include "bus/bus.h"
#include "http/exchange.h"
#include "http/fingerprint/request.h"
#include "http/key.h"

static bool refuse(idem_exchange *exchange, idem_http_outcome outcome, const char *detail)
{
    idem_exchange_refuse(exchange, outcome, detail);
    exchange->step = IDEM_HTTP_SEND;
    return false;
}

static bool refuse_for_memory(idem_exchange *exchange)
{
    exchange->view.cause = "out of memory";
    return refuse(exchange, IDEM_HTTP_OVERLOADED, NULL);
}

static bool is_whole(const idem_http_request *request, uint64_t max_body_bytes)
{
    if ((request->header_count > 0 && !request->headers) ||
        (!request->body && request->body_size > 0 && request->body_size <= max_body_bytes))
        return false;
    for (size_t i = 0; i < request->header_count; i++)
        if (!request->headers[i].name || !request->headers[i].value)
            return false;
    return true;
}

static bool check_request(idem_exchange *exchange, bool ambiguous)
{
    const idem_http_request *const request = &exchange->request;
    const uint64_t max_body_bytes = exchange->http->options.max_body_bytes;
    if (!is_whole(request, max_body_bytes)) {
        exchange->view.cause = "the request's body, or one of its headers, is NULL";
        return refuse(exchange, IDEM_HTTP_INTERNAL_ERROR, NULL);
    }
    if (ambiguous)
        return refuse(exchange, IDEM_HTTP_REQUEST_AMBIGUOUS, NULL);
    if (request->body_size > max_body_bytes)
        return refuse(exchange, IDEM_HTTP_BODY_TOO_LARGE, NULL);
    return idem_route_parameters(exchange->route, idem_target_split(request->target).path,
                                 &exchange->memory, exchange->parameters) ||
           refuse_for_memory(exchange);
}

static bool find_key(idem_exchange *exchange)
{
    const idem_http_options *const options = &exchange->http->options;
    const char *text = NULL;
    switch (idem_http_find_key(&exchange->request, options->key_header,
                               (size_t)options->max_key_bytes, &exchange->memory, &text)) {
    case IDEM_KEY_FOUND:
        exchange->view.key = text;
        return true;
    case IDEM_KEY_ABSENT:
        return exchange->route->options.key == IDEM_HTTP_KEY_OPTIONAL
                   ? false
                   : refuse(exchange, IDEM_HTTP_KEY_MISSING, NULL);
    case IDEM_KEY_MALFORMED:
        return refuse(exchange, IDEM_HTTP_KEY_INVALID, text);
    case IDEM_KEY_BAD_HEADER:
        return refuse(exchange, IDEM_HTTP_REQUEST_AMBIGUOUS, text);
    default:
        return refuse_for_memory(exchange);
    }
}

static idem_bytes bytes_of(const char *text)
{
    return (idem_bytes){ (const unsigned char *)text, strlen(text) };
}

static bool find_record(idem_exchange *exchange)
{
    const idem_http *const http = exchange->http;
    idem_http_exchange *const view = &exchange->view;
    const char *const scope = http->options.scope(http->options.context, view);
    if (!scope || !*scope)
        return refuse(exchange, IDEM_HTTP_SCOPE_MISSING, NULL);
    const idem_bytes parts[] = { bytes_of(scope), bytes_of(view->key) };
    view->scope = idem_arena_copy(&exchange->memory, scope, parts[0].size);
    if (!view->scope)
        return refuse_for_memory(exchange);
    view->id = idem_record_id(&(const idem_address){
        .kind = IDEM_RECORD_OF_HTTP,
        .name_space = http->bus->options.name_space,
        .name = view->name,
        .scopes = &parts[0],
        .scope_count = 1,
        .keys = &parts[1],
        .key_count = 1,
    });
    return true;
}

static bool take_fingerprint(idem_exchange *exchange, idem_digest *fingerprint)
{
    const idem_http_options *const options = &exchange->http->options;
    const idem_bytes custom = options->fingerprint
                                  ? options->fingerprint(options->context, &exchange->view)
                                  : (idem_bytes){ 0 };
    if (custom.data)
        *fingerprint = idem_http_fingerprint_custom(custom, exchange->view.key);
    return custom.data ||
           idem_http_fingerprint_request(&exchange->request, exchange->view.key, true,
                                         fingerprint) ||
           refuse_for_memory(exchange);
}

void idem_exchange_admit(idem_exchange *exchange, bool ambiguous, idem_identity *identity)
{
    exchange->claims = check_request(exchange, ambiguous) && find_key(exchange) &&
                       find_record(exchange) &&
                       exchange->route->options.key != IDEM_HTTP_KEY_FORWARDED &&
                       take_fingerprint(exchange, &identity->fingerprint);
    identity->id = exchange->view.id;
}

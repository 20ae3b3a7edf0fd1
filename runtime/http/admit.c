/* What is decided about a request before the store is asked. */
#include "base/options.h"
#include "bus/engine.h"
#include "codec/uuid.h"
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

static bool has_headers(const idem_http_request *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (!request->headers || !request->headers[i].name || !request->headers[i].value)
            return false;
    return true;
}

idem_http_head idem_http_head_match(const idem_http *http, const char *method, const char *target)
{
    const idem_span path = idem_target_split(target).path;
    return (idem_http_head){ .match = idem_router_match(&http->router, method, path) };
}

const idem_http_route *idem_http_find_route(const idem_http *http, const char *method,
                                            const char *target)
{
    const idem_route *const route = idem_http_head_match(http, method, target).match.route;
    return route ? &route->options : NULL;
}

bool idem_http_head_check(idem_http_head *head, const idem_http *http,
                          const idem_http_request *request, idem_refusal *refusal)
{
    const idem_http_options *const options = &http->options;
    const idem_match match = head->match;
    *refusal = (idem_refusal){ IDEM_HTTP_INTERNAL_ERROR, NULL };
    if (!has_headers(request))
        return false;
    if (match.ambiguous || request->body_size > options->max_body_bytes) {
        refusal->outcome = match.ambiguous ? IDEM_HTTP_REQUEST_AMBIGUOUS : IDEM_HTTP_BODY_TOO_LARGE;
        return false;
    }
    if (!head->key)
        head->key = idem_http_find_key(request, options->key_header, (size_t)options->max_key_bytes,
                                       head->memory, refusal);
    return head->key || (refusal->outcome == IDEM_HTTP_KEY_MISSING &&
                         match.route->options.key == IDEM_HTTP_KEY_OPTIONAL);
}

bool idem_http_needs_body(const idem_http *http, const idem_http_request *given)
{
    idem_http_request request;
    if (idem_options_read(&request, sizeof request, given, "", NULL) != IDEM_OK ||
        !request.method || !request.target)
        return false;
    idem_http_head head = idem_http_head_match(http, request.method, request.target);
    alignas(max_align_t) unsigned char seed[512];
    idem_arena memory = idem_arena_seeded(seed, sizeof seed);
    head.memory = &memory;
    const bool needed =
        head.match.route && idem_http_head_check(&head, http, &request, &(idem_refusal){ 0 });
    idem_arena_free(&memory);
    return needed;
}

static bool check_request(idem_exchange *exchange, idem_http_head head)
{
    const idem_http_request *const request = &exchange->request;
    idem_refusal refusal;
    head.memory = &exchange->memory;
    if (!idem_http_head_check(&head, exchange->http, request, &refusal)) {
        if (refusal.outcome == IDEM_HTTP_INTERNAL_ERROR)
            exchange->view.cause = "one of the request's headers is NULL";
        return refuse(exchange, refusal.outcome, refusal.detail);
    }
    exchange->view.key = head.key;
    if (!request->body && request->body_size > 0) {
        exchange->view.cause = "the server had no room for the request's body";
        return refuse(exchange, IDEM_HTTP_OVERLOADED, NULL);
    }
    return idem_route_parameters(exchange->route, idem_target_split(request->target).path,
                                 &exchange->memory, exchange->parameters) ||
           refuse_for_memory(exchange);
}

static idem_bytes bytes_of(const char *text)
{
    return (idem_bytes){ (const unsigned char *)text, strlen(text) };
}

static const char *canonical_key(const idem_exchange *exchange, idem_uuid_text *space)
{
    idem_bytes key = bytes_of(exchange->view.key);
    return idem_fold_uuid(&key, space) ? space->text : exchange->view.key;
}

static bool find_scope(idem_exchange *exchange)
{
    const idem_http *const http = exchange->http;
    idem_http_exchange *const view = &exchange->view;
    const char *const scope = http->options.scope(http->options.context, view);
    if (!scope || !*scope)
        return refuse(exchange, IDEM_HTTP_SCOPE_MISSING, NULL);
    view->scope = idem_arena_copy(&exchange->memory, scope, strlen(scope));
    return view->scope || refuse_for_memory(exchange);
}

static void find_record(idem_exchange *exchange)
{
    const idem_http *const http = exchange->http;
    const idem_http_exchange *const view = &exchange->view;
    const idem_bytes parts[] = { bytes_of(view->scope), bytes_of(view->key) };
    const idem_address address = {
        .kind = IDEM_RECORD_OF_HTTP,
        .name_space = http->bus->engine->options.name_space,
        .name = view->name,
        .scopes = &parts[0],
        .scope_count = 1,
        .keys = &parts[1],
        .key_count = 1,
    };
    idem_identity *const identity = &exchange->identity;
    identity->id = identity->former_id = idem_record_id(&address);
    identity->formers = NULL;
    identity->has_former = canonical_key(exchange, &(idem_uuid_text){ 0 }) != view->key;
    if (identity->has_former)
        identity->id = idem_canonical_record_id(&address);
}

void idem_exchange_admit(idem_exchange *exchange, idem_http_head head)
{
    const idem_http_options *const options = &exchange->http->options;
    idem_identity *const identity = &exchange->identity;
    if (!check_request(exchange, head) || !exchange->view.key || !find_scope(exchange) ||
        exchange->route->options.binding)
        return;
    find_record(exchange);
    exchange->claims = exchange->route->options.key != IDEM_HTTP_KEY_FORWARDED;
    if (!exchange->claims)
        return;
    exchange->view.id = identity->id;
    const idem_engine *const engine = exchange->http->bus->engine;
    if (engine->methods.prefetch)
        engine->methods.prefetch(engine->store, &identity->id);
    const idem_bytes custom = options->fingerprint
                                  ? options->fingerprint(options->context, &exchange->view)
                                  : (idem_bytes){ 0 };
    exchange->custom = exchange->digested = custom.data != NULL;
    if (custom.data)
        identity->fingerprint =
            idem_http_fingerprint_custom(custom, canonical_key(exchange, &(idem_uuid_text){ 0 }));
    if (custom.data && identity->has_former)
        identity->former_fingerprint = idem_http_fingerprint_custom(custom, exchange->view.key);
}

/* Under the former id, the key is as it was sent. */
static bool digest(const idem_exchange *exchange, bool under_former_id, bool keeps_escapes,
                   idem_digest *fingerprint)
{
    idem_uuid_text space;
    const char *const key = under_former_id ? exchange->view.key : canonical_key(exchange, &space);
    idem_http_request request = exchange->request;
    return (!exchange->route->stored ||
            idem_route_restate(exchange->route, &request, exchange->view.memory)) &&
           idem_http_fingerprint_request(&request, key, keeps_escapes, fingerprint);
}

void idem_exchange_digest(idem_exchange *exchange)
{
    idem_identity *const identity = &exchange->identity;
    exchange->digested =
        digest(exchange, false, false, &identity->fingerprint) &&
        (!identity->has_former || digest(exchange, true, true, &identity->former_fingerprint));
}

/* Each id was asked for with one reading of JSON's escapes, so this tries the other. */
bool idem_exchange_had_fingerprint(const idem_exchange *exchange, const idem_digest *stored,
                                   bool under_former_id)
{
    const idem_http_request *const request = &exchange->request;
    idem_digest other;
    return !exchange->custom && request->body_size > 0 &&
           memchr(request->body, '\\', request->body_size) &&
           digest(exchange, under_former_id, !under_former_id, &other) &&
           idem_digest_equal(&other, stored);
}

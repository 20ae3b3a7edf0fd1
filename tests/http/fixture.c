#include "fixture.h"

#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>

fixture the;

static idem_arena requests;
static idem_http_exchange *last;

static const idem_http_route routes[] = {
    { .pattern = "POST /payments" },
    { .pattern = "/accounts/{account}/refunds" },
    { .pattern = "PUT, DELETE /files/{path...}" },
    { .pattern = "POST /notes", .key = IDEM_HTTP_KEY_OPTIONAL },
    { .pattern = "POST /commands", .key = IDEM_HTTP_KEY_FORWARDED },
    { .pattern = "POST /jobs", .rerun = 1, .ttl_s = 600, .keep = "+5xx -404" },
    { .pattern = "POST /reruns", .rerun = 1 },
    { .pattern = "POST /contrary", .keep = "-5xx +503 +428 +409" },
};

static const char *user_of(void *context, const idem_http_exchange *exchange)
{
    cr_assert_eq(context, &the);
    const char *const user = exchange->request->context;
    return strcmp(user, "(nobody)") == 0 ? NULL : user;
}

static void observe(void *context, const idem_http_exchange *exchange)
{
    fixture *const self = context;
    self->observed++;
    self->last_outcome = exchange->outcome;
    snprintf(self->last_target, sizeof self->last_target, "%s",
             exchange->request->target ? exchange->request->target : "");
    REQUIRE(exchange->response && exchange->cause);
}

void fixture_prepare(void)
{
    static const idem_http_header json = { "Content-Type", "application/json" };
    the = (fixture){
        .bus_options = test_bus_options((idem_bus_options){ 0 }),
        .options = { .context = &the,
                     .routes = routes,
                     .route_count = sizeof routes / sizeof *routes,
                     .scope = user_of,
                     .observer = observe },
        .response = { .status = 201,
                      .headers = &json,
                      .header_count = 1,
                      .body = "{\"id\":1}",
                      .body_size = 8 },
    };
}

void fixture_open(void)
{
    if (!the.bus)
        the.bus = test_bus_open(NULL, the.bus_options);
    idem_http_end(last);
    last = NULL;
    idem_http_close(the.http);
    EXPECT_STATUS(IDEM_OK, idem_http_open(&the.http, the.bus, &the.options, &error));
}

void fixture_close(void)
{
    idem_http_end(last);
    idem_http_close(the.http);
    idem_bus_close(the.bus);
    idem_arena_free(&requests);
}

const idem_http_request *request_of(asking asked)
{
    if (!the.http)
        fixture_open();
    idem_http_request *const request = idem_arena_alloc(&requests, sizeof *request);
    idem_http_header *const headers = idem_arena_alloc(&requests, 4 * sizeof *headers);
    size_t count = 0;
    headers[count++] = (idem_http_header){ "Content-Type", "application/json" };
    if (asked.key)
        headers[count++] = (idem_http_header){ "Idempotency-Key", asked.key };
    for (size_t i = 0; i < 2 && asked.extra[i].name; i++)
        headers[count++] = asked.extra[i];
    const char *const body = asked.body ? asked.body : "{\"amount\":5}";
    *request = (idem_http_request){ .method = asked.method ? asked.method : "POST",
                                    .target = asked.target ? asked.target : "/payments",
                                    .headers = headers,
                                    .header_count = count,
                                    .body = body,
                                    .body_size = strlen(body),
                                    .context = (void *)(asked.user ? asked.user : "ann") };
    return request;
}

idem_http_exchange *hold(asking asked)
{
    const idem_http_request *const request = request_of(asked);
    idem_http_exchange *exchange;
    cr_assert_eq(idem_http_begin(the.http, request, &exchange), IDEM_HTTP_RUN);
    return exchange;
}

const idem_http_exchange *ask(asking asked)
{
    const idem_http_request *const request = request_of(asked);
    idem_http_end(last);
    const int observed = the.observed;
    const idem_http_step step = idem_http_begin(the.http, request, &last);
    cr_assert_eq(idem_http_find_route(the.http, request->method, request->target),
                 last ? last->route : NULL);
    if (step == IDEM_HTTP_RUN) {
        the.runs++;
        idem_http_finish(last, &the.response);
    }
    cr_assert_geq(the.observed, observed + (last != NULL), "the observer was not told");
    return last;
}

const char *headers_of(const idem_http_exchange *exchange)
{
    static char text[1024];
    char *end = stpcpy(text, "");
    for (size_t i = 0; i < exchange->response->header_count; i++)
        end += sprintf(end, "%s: %s\n", exchange->response->headers[i].name,
                       exchange->response->headers[i].value);
    return text;
}

const char *body_of(const idem_http_exchange *exchange)
{
    return idem_arena_copy(&requests, exchange->response->body, exchange->response->body_size);
}

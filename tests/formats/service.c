/*
 * One program, built with this release and with 0.1. It prints each run and each answer.
 *
 *     service URL KIND KEY [HOW [CENTS]]
 *
 * KIND is a command's name, http, event, unnamed (an event with no id), topics (one whose id is its
 * topic's own), race (many keys at once) or recover. HOW is how the handler ends: ok, reject,
 * abandon, crash, or hold, which first waits for the end of its input. With once, a consumer polls
 * only once.
 */
#include "service.idem.h"

#include <idem/http.h>
#include <idem/testing.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUILD (IDEM_GEN_ABI == 1 ? "old" : "new")

enum { RACE_KEYS = 200 };

static const char *how = "ok";
static idem_bus *bus;
static idem_error error;

static bool is(const char *text, const char *wanted)
{
    return strcmp(text, wanted) == 0;
}

static void require(idem_status status)
{
    if (status != IDEM_OK) {
        fprintf(stderr, "%s: %s\n", idem_status_name(status), error.message);
        exit(1);
    }
}

static void begin_run(const char *key, uint32_t attempt, const char *derived_key)
{
    printf("ran %s attempt %" PRIu32 " %s\n", key, attempt, derived_key);
    if (is(how, "crash"))
        _exit(0);
    while (is(how, "hold") && getchar() != EOF)
        continue;
}

static idem_status run(idem_call *call, const char *key, int64_t cents, receipt *result)
{
    static const item items[] = { { "caf\xc3\xa9", 2.5 }, { "", -0.125 } };
    *result = (receipt){ BUILD, idem_derive_key(call, "bank"), cents, true, items, 2 };
    begin_run(key, idem_attempt(call), result->derived_key);
#if IDEM_GEN_ABI > 1
    if (strstr(key, "headers"))
        idem_call_add_header(call, "Location", "/payments/1");
#endif
    if (is(how, "reject"))
        return idem_reject(call, 402, "refused by %s", BUILD);
    return is(how, "abandon") ? idem_abandon(call, 504, "cannot tell") : IDEM_OK;
}

idem_status run_plain(idem_call *call, const plain *cmd, receipt *result)
{
    return run(call, cmd->key, cmd->cents, result);
}

idem_status run_rerun(idem_call *call, const rerun *cmd, receipt *result)
{
    return run(call, cmd->key, cmd->cents, result);
}

idem_status run_transactional(idem_call *call, const transactional *cmd, receipt *result)
{
    return run(call, cmd->key, cmd->cents, result);
}

idem_status run_durable(idem_call *call, const durable *cmd, receipt *result)
{
    return run(call, cmd->key, cmd->cents, result);
}

idem_status enter(idem_call *call, const paid *event)
{
    receipt unused;
    return run(call, "event", event->cents, &unused);
}

static void dispatch(const char *kind, const char *key, int64_t cents)
{
    idem_reply reply = IDEM_REPLY_INIT;
    receipt got;
    if (is(kind, "rerun"))
        rerun_dispatch(bus, &(rerun){ 7, key, cents }, &got, &reply);
    else if (is(kind, "transactional"))
        transactional_dispatch(bus, &(transactional){ 7, key, cents }, &got, &reply);
    else if (is(kind, "durable"))
        durable_dispatch(bus, &(durable){ 7, key, cents }, &got, &reply);
    else
        plain_dispatch(bus, &(plain){ 7, key, cents }, &got, &reply);

    printf("%s", idem_status_name(reply.status));
    if (reply.status == IDEM_OK) {
        printf(" by %s %s %" PRId64 " %d", got.build, got.derived_key, got.cents, got.urgent);
        for (size_t i = 0; i < got.item_count; i++)
            printf(" [%s %g]", got.items[i].sku, got.items[i].price);
    } else {
        printf(" %d %s", reply.error.code, reply.error.message);
    }
    printf("\n");
    idem_reply_free(&reply);
}

static void race(const char *prefix)
{
    while (getchar() != EOF)
        continue;
    for (int i = 0; i < RACE_KEYS; i++) {
        char key[64];
        snprintf(key, sizeof key, "%s%d", prefix, i);
        dispatch("plain", key, i);
    }
}

static void serve_request(const char *key, int64_t cents)
{
    idem_http_route route = IDEM_HTTP_ROUTE_INIT;
    route.pattern = "POST /accounts/{id}/payments";
    idem_http_options options = IDEM_HTTP_OPTIONS_INIT;
    options.routes = &route;
    options.route_count = 1;
    options.scope = idem_http_scope_shared;
    idem_http *http;
    require(idem_http_open(&http, bus, &options, &error));

    char body[64];
    idem_http_request request = IDEM_HTTP_REQUEST_INIT;
    request.method = "POST";
    request.target = "/accounts/7/payments?urgent=1";
    request.headers = (const idem_http_header[]){ { "Idempotency-Key", key },
                                                  { "Content-Type", "application/json" } };
    request.header_count = 2;
    request.body = body;
    request.body_size = (size_t)sprintf(body, "{\"to\": \"Ada\", \"cents\": %" PRId64 "}", cents);
    idem_http_exchange *exchange;
    if (idem_http_begin(http, &request, &exchange) == IDEM_HTTP_RUN) {
        begin_run(key, exchange->attempt, idem_http_derive_key(exchange, "bank"));
        idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
        response.status = 201;
        response.headers = &(const idem_http_header){ "Location", "/payments/1" };
        response.header_count = 1;
        response.body = BUILD;
        response.body_size = strlen(BUILD);
        idem_http_finish(exchange, &response);
    }

    const idem_http_response *const sent = exchange->response;
    printf("%d", sent->status);
    for (size_t i = 0; i < sent->header_count; i++)
        if (is(sent->headers[i].name, "Location"))
            printf(" at %s", sent->headers[i].value);
    printf(" %.*s\n", (int)sent->body_size, (const char *)sent->body);
    idem_http_end(exchange);
    idem_http_close(http);
}

/* It is always at the same place, and KEY is its message's key. */
static void publish_unnamed(idem_transport *transport, const char *key)
{
    idem_publish_options message = IDEM_PUBLISH_OPTIONS_INIT;
    message.key = idem_text(key);
    message.headers = &(const idem_header){ "event_type", idem_text("paid") };
    message.header_count = 1;
    require(idem_publish_raw(transport, "payments",
                             idem_text("\x81\xa5"
                                       "cents\x07"),
                             &message, &error));
}

static void consume(const char *kind, const char *id, int64_t cents)
{
    idem_transport *transport;
    require(idem_memory_transport_open(&transport, 1, &error));
    idem_publish_options message = IDEM_PUBLISH_OPTIONS_INIT;
    message.id = id;
    if (is(kind, "unnamed"))
        publish_unnamed(transport, id);
    else
        require(paid_publish(transport, "payments", &(paid){ cents }, &message, &error));

    idem_consumer_options options = IDEM_CONSUMER_OPTIONS_INIT;
    options.group = "books";
    options.dead_letter_topic = "dead";
#if IDEM_GEN_ABI > 1
    options.id_scope = is(kind, "topics") ? IDEM_IDS_PER_TOPIC : 0;
#endif
    idem_consumer *consumer;
    require(idem_consumer_open(&consumer, bus, transport, &service_events, "books", "payments",
                               &options, &error));
    uint64_t handled = 0;
    for (int i = 0; i < 300 && handled == 0 && !(is(how, "once") && i > 0); i++) {
        idem_consumer_poll(consumer, 100, NULL);
        handled =
            idem_bus_count(bus, IDEM_NOTICE_RECORDED) + idem_bus_count(bus, IDEM_NOTICE_REPLAYED);
    }
    printf("%" PRIu64 " handled\n", handled);
    idem_consumer_close(consumer);
    idem_transport_close(transport);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *const kind = argv[2], *const key = argv[3];
    how = argc > 4 ? argv[4] : how;
    const int64_t cents = argc > 5 ? strtoll(argv[5], NULL, 10) : 1500;
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = is(how, "crash") ? 500 : 0;
    options.wait_ms = is(kind, "race") ? 30000 : 0;
#if IDEM_GEN_ABI > 1
    options.seal_keys = getenv("SEAL_KEYS");
#endif
    require(idem_bus_open(&bus, argv[1], &options, &error));

    if (is(kind, "http"))
        serve_request(key, cents);
    else if (is(kind, "event") || is(kind, "unnamed") || is(kind, "topics"))
        consume(kind, key, cents);
    else if (is(kind, "race"))
        race(key);
#if IDEM_GEN_ABI > 1
    else if (is(kind, "recover"))
        require(idem_testing_recover(bus, &service_map, NULL, &error));
#endif
    else
        dispatch(kind, key, cents);
    idem_bus_close(bus);
    return 0;
}

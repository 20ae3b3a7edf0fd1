/*
 * idem-http in another server: libevent's. Usage: http-libevent PORT STORE_URL
 *
 *   curl -i localhost:PORT/orders -H 'Idempotency-Key: 7f3a' -d item=book
 *   curl -i localhost:PORT/orders/1/refunds -H 'Idempotency-Key: 9c1e' --json '{"cents": 500}'
 */
#include "api.idem.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef struct server {
    idem_http *http;
    idem_loop *loop;
    struct event *loop_event;
    unsigned orders;
} server;

/* What must last as long as the exchange. */
typedef struct visit {
    server *owner;
    struct evhttp_request *request;
    struct sockaddr_in client; /* libevent frees its own when the client hangs up */
    idem_http_header headers[];
} visit;

/* idem calls this itself, on one of the loop's workers. */
idem_status give_back(idem_call *call, const refund_order *cmd, refund *result)
{
    if (cmd->cents <= 0)
        return idem_fail(call, 400, "cents must be positive");
    *result = (refund){ cmd->order, cmd->cents };
    return IDEM_OK;
}

void create_order(void *context, idem_http_exchange *exchange)
{
    server *const shop = context;
    char body[32];
    idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
    response.status = 201;
    response.headers = &(const idem_http_header){ "Content-Type", "application/json" };
    response.header_count = 1;
    response.body = body;
    response.body_size = (size_t)snprintf(body, sizeof body, "{\"order\":%u}\n", ++shop->orders);
    idem_http_finish(exchange, &response);
}

static void take_step(void *context, idem_http_exchange *exchange, idem_http_step step)
{
    visit *const current = context;
    if (step == IDEM_HTTP_RUN) {
        exchange->route->handler(current->owner, exchange);
        return;
    }
    struct evhttp_request *const request = current->request;
    const idem_http_response *const response = exchange->response;
    for (size_t i = 0; i < response->header_count; i++)
        evhttp_add_header(evhttp_request_get_output_headers(request), response->headers[i].name,
                          response->headers[i].value);
    evbuffer_add(evhttp_request_get_output_buffer(request), response->body, response->body_size);
    evhttp_send_reply(request, response->status, NULL, NULL);
    idem_http_end(exchange);
    free(current);
}

static void on_request(struct evhttp_request *from, void *context)
{
    server *const shop = context;
    idem_http_request request = IDEM_HTTP_REQUEST_INIT;
    const struct evkeyvalq *const headers = evhttp_request_get_input_headers(from);
    const struct evkeyval *header;
    size_t count = 0;
    TAILQ_FOREACH (header, headers, next)
        count++;
    visit *const current = malloc(sizeof *current + count * sizeof *current->headers);
    if (!current) {
        evhttp_send_error(from, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    *current = (visit){ .owner = shop, .request = from };
    memcpy(&current->client, evhttp_connection_get_addr(evhttp_request_get_connection(from)),
           sizeof current->client);
    TAILQ_FOREACH (header, headers, next)
        current->headers[request.header_count++] = (idem_http_header){ header->key, header->value };

    request.method = "POST"; /* the only one that main() allows */
    request.target = evhttp_request_get_uri(from);
    request.headers = current->headers;
    request.body = evbuffer_pullup(evhttp_request_get_input_buffer(from), -1);
    request.body_size = evbuffer_get_length(evhttp_request_get_input_buffer(from));
    request.client = (const struct sockaddr *)&current->client;
    if (!idem_http_submit(shop->http, shop->loop, &request, take_step, current)) {
        evhttp_send_error(from, HTTP_NOTFOUND, NULL);
        free(current);
    }
}

static void on_loop(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    server *const shop = context;
    idem_loop_process(shop->loop);
    const int ms = idem_loop_timeout_ms(shop->loop);
    event_add(shop->loop_event, ms < 0 ? NULL : &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
}

static void on_signal(evutil_socket_t number, short events, void *base)
{
    (void)number, (void)events;
    event_base_loopbreak(base);
}

static bool serve(server *shop, uint16_t port)
{
    struct event_base *const base = event_base_new();
    struct evhttp *const listener = evhttp_new(base);
    struct event *const stop = evsignal_new(base, SIGTERM, on_signal, base);
    shop->loop_event = event_new(base, idem_loop_fd(shop->loop), EV_READ, on_loop, shop);
    event_add(stop, NULL);
    event_add(shop->loop_event, NULL);
    evhttp_set_allowed_methods(listener, EVHTTP_REQ_POST);
    evhttp_set_max_body_size(listener, 16 << 20);
    evhttp_set_gencb(listener, on_request, shop);
    const bool served =
        evhttp_bind_socket(listener, "127.0.0.1", port) == 0 && event_base_dispatch(base) == 0;

    event_free(shop->loop_event);
    idem_loop_close(shop->loop); /* first, since its callbacks still use the requests */
    event_free(stop);
    evhttp_free(listener);
    event_base_free(base);
    return served;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    const unsigned long port = argc == 3 ? strtoul(argv[1], &end, 10) : 0;
    if (port == 0 || port > UINT16_MAX || *end != '\0') {
        fputs("usage: http-libevent PORT STORE_URL\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    idem_http_options options = IDEM_HTTP_OPTIONS_INIT;
    options.routes = api_routes;
    options.route_count = api_route_count;
    options.scope = idem_http_scope_by_address;

    idem_bus *bus = NULL;
    server shop = { 0 };
    idem_error error;
    const bool opened = idem_bus_open(&bus, argv[2], NULL, &error) == IDEM_OK &&
                        idem_http_open(&shop.http, bus, &options, &error) == IDEM_OK &&
                        idem_loop_open(&shop.loop, bus, NULL, &error) == IDEM_OK;
    const bool served = opened && serve(&shop, (uint16_t)port);
    if (!served)
        fprintf(stderr, "http-libevent: %s\n",
                opened ? "cannot listen on that port" : error.message);
    idem_http_close(shop.http);
    idem_bus_close(bus);
    return served ? 0 : 1;
}

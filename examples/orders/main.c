/* orders STORE-URL BROKERS [PORT]: see README.md. */
#include "orders.idem.h"

#include <idem/kafka.h>
#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct service {
    idem_bus *bus;
    idem_transport *kafka;
    idem_relay *relay;
    idem_consumer *shipping;
    idem_http *http;
    idem_microhttpd *server;
} service;

static atomic_bool stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
}

/* A real service would name the customer whom it has authenticated. */
static const char *customer_of(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    return idem_http_request_header(exchange->request, "X-Customer");
}

static void log_faults(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    if (exchange->response->status >= 500)
        fprintf(stderr, "orders: %s\n", exchange->cause);
}

static bool open_api(service *shop, uint16_t port, idem_error *error)
{
    idem_http_options routes = IDEM_HTTP_OPTIONS_INIT;
    routes.routes = orders_routes;
    routes.route_count = orders_route_count;
    routes.scope = customer_of;
    routes.observer = log_faults;

    struct sockaddr_in loopback = { .sin_family = AF_INET,
                                    .sin_port = htons(port),
                                    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    idem_microhttpd_options listening = IDEM_MICROHTTPD_OPTIONS_INIT;
    listening.port = port;
    listening.daemon_options =
        (const struct MHD_OptionItem[]){ { MHD_OPTION_SOCK_ADDR, 0, &loopback },
                                         { MHD_OPTION_END, 0, NULL } };

    return idem_http_open(&shop->http, shop->bus, &routes, error) == IDEM_OK &&
           idem_microhttpd_open(&shop->server, shop->http, &listening, error) == IDEM_OK;
}

static bool open_shipping(service *shop, const char *brokers, idem_error *error)
{
    return idem_kafka_open(&shop->kafka, brokers, NULL, error) == IDEM_OK &&
           idem_relay_open(&shop->relay, shop->bus, shop->kafka, NULL, error) == IDEM_OK &&
           idem_consumer_open(&shop->shipping, shop->bus, shop->kafka, &orders_events, "shipping",
                              ORDERS_TOPIC, NULL, error) == IDEM_OK;
}

/* The server and the relay have their own threads. This one runs the event's handler. */
static void run(const service *shop)
{
    idem_error error;
    while (!stopping)
        if (idem_consumer_poll(shop->shipping, 100, &error) != IDEM_OK)
            fprintf(stderr, "shipping: %s\n", error.message);
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    const long port = argc == 4 ? strtol(argv[3], &rest, 10) : 8080;
    if (argc < 3 || argc > 4 || port < 1 || port > UINT16_MAX || (rest && *rest)) {
        fputs("usage: orders postgresql://HOST/DATABASE BROKER:PORT [HTTP-PORT]\n", stderr);
        return 2;
    }
    signal(SIGINT, stop);
    signal(SIGTERM, stop);

    service shop = { 0 };
    idem_error error;
    const bool opened = idem_bus_open(&shop.bus, argv[1], NULL, &error) == IDEM_OK &&
                        open_shipping(&shop, argv[2], &error) &&
                        open_api(&shop, (uint16_t)port, &error);
    if (opened)
        run(&shop);
    else
        fprintf(stderr, "orders: %s\n", error.message);

    idem_microhttpd_close(shop.server);
    idem_http_close(shop.http);
    idem_consumer_close(shop.shipping);
    idem_relay_close(shop.relay);
    idem_transport_close(shop.kafka);
    idem_bus_close(shop.bus);
    return opened ? 0 : 1;
}

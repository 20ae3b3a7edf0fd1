/* Clients race for the same keys against several server threads, and others finish the runs. */
#include "support/fixture.h"
#include "support/http/client.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CLIENTS = 8 };

static int keys = 100;
static int port;
static char large_body[(1 << 20) + 1]; /* which is fingerprinted on yet another thread */
static atomic_int *runs;
static int finishers[2]; /* a pipe of exchanges */

static void finish(idem_http_exchange *exchange)
{
    idem_http_finish(exchange, &(idem_http_response){ .status = 201,
                                                      .body = exchange->key,
                                                      .body_size = strlen(exchange->key) });
}

static void handle(void *context, idem_http_exchange *exchange)
{
    (void)context;
    const long key = strtol(exchange->key, NULL, 10);
    runs[key]++;
    if (key % 2)
        finish(exchange);
    else
        REQUIRE(write(finishers[1], &exchange, sizeof exchange) == sizeof exchange);
}

static void *finish_others(void *unused)
{
    for (idem_http_exchange *exchange; read(finishers[0], &exchange, sizeof exchange) > 0;)
        finish(exchange);
    return unused;
}

static void *ask_for_every_key(void *unused)
{
    for (int key = 0; key < keys; key++) {
        char header[40];
        snprintf(header, sizeof header, KEY("%d"), key);
        const answer got = client_ask(port, "POST /race", header, key % 25 ? "{}" : large_body);
        REQUIRE(got.status == 201 && strtol(got.text + got.body_at, NULL, 10) == key);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        keys = (int)strtol(argv[1], NULL, 10);
    memset(large_body, 'x', sizeof large_body - 1);
    runs = calloc((size_t)keys, sizeof *runs);
    const idem_http_options options = { .routes = &(idem_http_route){ .pattern = "/race",
                                                                      .handler = handle },
                                        .route_count = 1,
                                        .scope = idem_http_scope_by_address,
                                        .wait_ms = 60000 };
    struct sockaddr_in loopback = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const struct MHD_OptionItem items[2] = { { MHD_OPTION_SOCK_ADDR, 0, &loopback } };
    idem_bus *const bus = test_bus_open(NULL, (idem_bus_options){ 0 });
    idem_http *http;
    idem_microhttpd *server;
    REQUIRE(pipe(finishers) == 0);
    REQUIRE(idem_http_open(&http, bus, &options, NULL) == IDEM_OK);
    REQUIRE(idem_microhttpd_open(
                &server, http, &(idem_microhttpd_options){ .threads = 3, .daemon_options = items },
                NULL) == IDEM_OK);
    port = idem_microhttpd_port(server);

    pthread_t finisher, clients[CLIENTS];
    pthread_create(&finisher, NULL, finish_others, NULL);
    for (int i = 0; i < CLIENTS; i++)
        pthread_create(&clients[i], NULL, ask_for_every_key, NULL);
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
    idem_microhttpd_close(server);
    close(finishers[1]);
    pthread_join(finisher, NULL);

    for (int key = 0; key < keys; key++)
        REQUIRE(runs[key] == 1);
    REQUIRE(idem_bus_count(bus, IDEM_NOTICE_REPLAYED) == (uint64_t)keys * (CLIENTS - 1));
    idem_http_close(http);
    idem_bus_close(bus);
    free(runs);
    return 0;
}

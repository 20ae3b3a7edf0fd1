/*
 * A payment service whose POST /payments is safe to retry.
 *
 *   http-payments --port 8080 --store memory:
 *   curl -i localhost:8080/payments -H 'Idempotency-Key: 7f3a' --json '{"amount": 1500}'
 *
 * X-Account says whose key it is. ?delay_ms=N slows a payment down, and ?status=N sets its status.
 * GET /stats counts the handler's runs.
 */
#include "payments.idem.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

typedef struct service {
    uint64_t first_id; /* random, so that several servers' ids differ */
    atomic_uint_fast64_t handler_runs;
} service;

typedef struct payment {
    idem_http_exchange *exchange;
    uint64_t id;
    long status;
    long delay_ms;
} payment;

/* `text` as a number from `min` to `max`, or -1. */
static long read_number(const char *text, long min, long max)
{
    char *end;
    const long number = strtol(text, &end, 10);
    return end != text && *end == '\0' && number >= min && number <= max ? number : -1;
}

static long query_number(const idem_http_exchange *exchange, const char *name, long preset,
                         long min, long max)
{
    const char *const text = MHD_lookup_connection_value(idem_microhttpd_connection(exchange),
                                                         MHD_GET_ARGUMENT_KIND, name);
    return text ? read_number(text, min, max) : preset;
}

static void confirm(const payment *paid)
{
    char id[sizeof "pay_0123456789abcdef"], location[64], cookie[64], body[64];
    snprintf(id, sizeof id, "pay_%016" PRIx64, paid->id);
    stpcpy(stpcpy(location, "/payments/"), id);
    stpcpy(stpcpy(cookie, "last_payment="), id);
    stpcpy(stpcpy(stpcpy(body, "{\"id\":\""), id), "\"}\n");
    const idem_http_header headers[] = {
        { "Content-Type", "application/json" },
        { "Location", location },
        { "Set-Cookie", cookie },
    };

    idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
    response.status = (int)paid->status;
    response.headers = headers;
    response.header_count = sizeof headers / sizeof *headers;
    response.body = body;
    response.body_size = strlen(body);
    idem_http_finish(paid->exchange, &response);
}

static void *confirm_slowly(void *argument)
{
    const payment *const paid = argument;
    nanosleep(&(struct timespec){ paid->delay_ms / 1000, paid->delay_ms % 1000 * 1000000 }, NULL);
    confirm(paid);
    return NULL;
}

/* Nothing was paid, so the key stays free whatever the status. */
static void decline(idem_http_exchange *exchange, int status, const char *why)
{
    idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
    response.status = status;
    response.ending = IDEM_HTTP_RELEASE;
    response.body = why;
    response.body_size = strlen(why);
    idem_http_finish(exchange, &response);
}

void create_payment(void *context, idem_http_exchange *exchange)
{
    service *const payments = context;
    payment *const paid = idem_arena_alloc(exchange->memory, sizeof *paid);
    if (!paid) {
        decline(exchange, 503, "out of memory\n");
        return;
    }
    *paid = (payment){
        .exchange = exchange,
        .id = payments->first_id + payments->handler_runs++,
        .status = query_number(exchange, "status", 201, 200, 599),
        .delay_ms = query_number(exchange, "delay_ms", 0, 0, 3600000),
    };

    /* Slow work goes to another thread, so that the server's own can carry on. */
    pthread_t thread;
    if (paid->status < 0 || paid->delay_ms < 0)
        decline(exchange, 400, "status must be from 200 to 599, and delay_ms from 0 to 3600000\n");
    else if (paid->delay_ms == 0)
        confirm(paid);
    else if (pthread_create(&thread, NULL, confirm_slowly, paid) == 0)
        pthread_detach(thread);
    else
        decline(exchange, 503, "out of threads\n");
}

/* A real service would name the user whom it has authenticated. */
static const char *account_of(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    const char *const account = idem_http_request_header(exchange->request, "X-Account");
    return account ? account : "guest";
}

static enum MHD_Result serve_others(void *context, struct MHD_Connection *connection,
                                    const char *url, const char *method, const char *version,
                                    const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    if (!*state || *upload_size > 0) {
        *state = context;
        *upload_size = 0;
        return MHD_YES;
    }
    service *const payments = context;
    const bool found = strcmp(method, "GET") == 0 && strcmp(url, "/stats") == 0;
    char body[64] = "{\"error\":\"not found\"}";
    if (found)
        snprintf(body, sizeof body, "{\"handler_runs\":%" PRIuFAST64 "}",
                 atomic_load(&payments->handler_runs));

    struct MHD_Response *const response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "application/json");
    const enum MHD_Result queued = MHD_queue_response(connection, found ? 200 : 404, response);
    MHD_destroy_response(response);
    return queued;
}

typedef struct arguments {
    long port;
    long lease_ms;
    const char *store;
} arguments;

static bool read_arguments(arguments *given, int argc, char **argv)
{
    static const struct option options[] = {
        { "port", required_argument, NULL, 'p' },
        { "store", required_argument, NULL, 's' },
        { "lease-ms", required_argument, NULL, 'l' },
        { NULL, 0, NULL, 0 },
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'p')
            given->port = read_number(optarg, 0, UINT16_MAX);
        else if (option == 'l')
            given->lease_ms = read_number(optarg, 1, INT32_MAX);
        else if (option == 's')
            given->store = optarg;
        else
            return false;
    }
    return optind == argc && given->port >= 0 && given->lease_ms >= 0;
}

int main(int argc, char **argv)
{
    arguments given = { .port = 8080, .store = "memory:" };
    if (!read_arguments(&given, argc, argv)) {
        fputs("usage: http-payments [--port 0..65535] [--store URL] [--lease-ms N]\n", stderr);
        return 2;
    }
    service payments = { 0 };
    if (getrandom(&payments.first_id, sizeof payments.first_id, 0) < 0) {
        perror("http-payments");
        return 1;
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    idem_bus_options bus_options = IDEM_BUS_OPTIONS_INIT;
    bus_options.lease_ms = (uint64_t)given.lease_ms;

    idem_http_options http_options = IDEM_HTTP_OPTIONS_INIT;
    http_options.context = &payments;
    http_options.routes = payments_routes;
    http_options.route_count = payments_route_count;
    http_options.scope = account_of;

    struct sockaddr_in loopback = { .sin_family = AF_INET,
                                    .sin_port = htons((uint16_t)given.port),
                                    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    const struct MHD_OptionItem daemon_options[] = { { MHD_OPTION_SOCK_ADDR, 0, &loopback },
                                                     { MHD_OPTION_END, 0, NULL } };
    idem_microhttpd_options server_options = IDEM_MICROHTTPD_OPTIONS_INIT;
    server_options.context = &payments;
    server_options.port = (uint64_t)given.port;
    server_options.daemon_options = daemon_options;
    server_options.fallback = serve_others;

    idem_bus *bus = NULL;
    idem_http *http = NULL;
    idem_microhttpd *server = NULL;
    idem_error error;
    const bool serving = idem_bus_open(&bus, given.store, &bus_options, &error) == IDEM_OK &&
                         idem_http_open(&http, bus, &http_options, &error) == IDEM_OK &&
                         idem_microhttpd_open(&server, http, &server_options, &error) == IDEM_OK;
    if (serving) {
        printf("listening on http://127.0.0.1:%d\n", idem_microhttpd_port(server));
        fflush(stdout);
        sigwait(&stop, &(int){ 0 });
    } else {
        fprintf(stderr, "http-payments: %s\n", error.message);
    }
    idem_microhttpd_close(server);
    idem_http_close(http);
    idem_bus_close(bus);
    return serving ? 0 : 1;
}

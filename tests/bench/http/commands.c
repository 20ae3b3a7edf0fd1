/*
 * Requests per second over Redis: a route on a command, beside the hand-written route of
 * examples/http-payments. Each server and its workers have one core; wrk and Redis share the other.
 */
#include "bench/measure.h"
#include "charges.idem.h"
#include "load.h"
#include "support/redis/server.h"

#include <idem/microhttpd.h>

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdatomic.h>

static atomic_uint_fast64_t runs;
static test_redis redis;

idem_status take_charge(idem_call *call, const charge *cmd, payment *result)
{
    REQUIRE(cmd->amount == 1500);
    result->id = idem_format(call, "pay_%016" PRIx64, (uint64_t)runs++);
    idem_call_add_header(call, "Location", idem_format(call, "/payments/%s", result->id));
    idem_call_add_header(call, "Set-Cookie", idem_format(call, "last_payment=%s", result->id));
    return IDEM_OK;
}

static enum MHD_Result send_stats(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    (void)context, (void)url, (void)method, (void)version, (void)upload, (void)state;
    *upload_size = 0;
    char text[64];
    const int size = snprintf(text, sizeof text, "{\"handler_runs\":%" PRIu64 "}", (uint64_t)runs);
    struct MHD_Response *const response =
        MHD_create_response_from_buffer((size_t)size, text, MHD_RESPMEM_MUST_COPY);
    const enum MHD_Result queued = MHD_queue_response(connection, 200, response);
    MHD_destroy_response(response);
    return queued;
}

static _Noreturn void serve(const char *port, const char *url)
{
    const idem_http_options options = { .routes = charges_routes,
                                        .route_count = charges_route_count,
                                        .scope = idem_http_scope_shared };
    struct sockaddr_in loopback = { .sin_family = AF_INET,
                                    .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                    .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const struct MHD_OptionItem items[2] = { { MHD_OPTION_SOCK_ADDR, 0, &loopback } };
    const idem_microhttpd_options listening = { .daemon_options = items, .fallback = send_stats };
    idem_bus *bus;
    idem_http *http;
    idem_microhttpd *server;
    REQUIRE(idem_bus_open(&bus, url, NULL, NULL) == IDEM_OK);
    REQUIRE(idem_http_open(&http, bus, &options, NULL) == IDEM_OK);
    REQUIRE(idem_microhttpd_open(&server, http, &listening, NULL) == IDEM_OK);
    for (;;)
        pause();
}

static double round_of(void *context)
{
    const load *const work = context;
    if (!work->replay)
        test_redis_run(&redis, "FLUSHALL");
    return load_round(context);
}

static void compare(const program servers[2], bool replay, int items, const char *bytes)
{
    load loads[2];
    for (size_t i = 0; i < 2; i++) {
        loads[i] = (load){ servers[i], "/payments", 0.3, replay, items, .replay_keys = 2000 };
        load_warm_up(&loads[i]);
    }
    char title[96];
    snprintf(title, sizeof title, "A route on a command over Redis, 64 connections, %s bytes, %s",
             bytes, replay ? "replay" : "first");
    bench_compare(title, "requests/s", 5,
                  (bench_contender[]){ { "route on a command", round_of, &loads[0] },
                                       { "hand-written route", round_of, &loads[1] },
                                       { 0 } });
}

int main(int argc, char **argv)
{
    if (argc == 3)
        serve(argv[1], argv[2]);
    bench_pin(1);
    redis = test_redis_start(NULL);
    bench_pin(0);
    const program servers[] = { PROGRAM(argv[0], "PORT", redis.url),
                                PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", redis.url) };
    bench_pin(1);

    for (int replay = 0; replay < 2; replay++) {
        compare(servers, replay, 0, "56");
        compare(servers, replay, 10, "566");
    }
    for (size_t i = 0; i < 2; i++)
        test_kill(servers[i].pid);
    test_redis_stop(&redis);
    return 0;
}

/*
 * Requests per second over Redis, beside Fastify with each peer. Each server has a core to itself;
 * wrk and Redis share the other. Usage: http-requests [SECONDS [ROUNDS [first|replay]]]
 */
#include "bench/measure.h"
#include "load.h"
#include "support/redis/server.h"

typedef struct contender {
    const char *name;
    const char *peer; /* NULL: idem */
    load work;
} contender;

static contender contenders[] = {
    { "idem", NULL, { .path = "/payments" } },
    { "Fastify + Powertools", "powertools", { .path = "/payments" } },
    { "Fastify + Powertools, local cache", "powertools-cached", { .path = "/payments" } },
    { "Fastify + node-idempotency", "node-idempotency", { .path = "/payments" } },
    { "libmicrohttpd, unprotected 404", NULL, { .path = "/other" } },
};
enum { CONTENDERS = sizeof contenders / sizeof *contenders, REPLAY_KEYS = 10000 };

static test_redis redis;

static double round_of(void *context)
{
    contender *const who = context;
    if (!who->work.replay)
        test_redis_run(&redis, "FLUSHALL");
    return load_round(&who->work);
}

static double peak_mib(void *context)
{
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", ((const contender *)context)->work.server.pid);
    FILE *const file = fopen(path, "r");
    REQUIRE(file && fread(status, 1, sizeof status - 1, file) > 0 && fclose(file) == 0);
    return bench_number_after(status, "VmHWM:") / 1024;
}

static void compare(const char *work, const char *unit, int rounds, double (*round)(void *))
{
    bench_contender list[CONTENDERS + 1] = { 0 };
    for (size_t i = 0; i < CONTENDERS; i++)
        list[i] = (bench_contender){ contenders[i].name, round, &contenders[i] };
    bench_compare(work, unit, rounds, list);
}

int main(int argc, char **argv)
{
    const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1.2;
    const int rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 3;
    bench_pin(1);
    redis = test_redis_start(NULL);
    char redis_port[8];
    snprintf(redis_port, sizeof redis_port, "%d", redis.port);

    bench_pin(0);
    for (contender *who = contenders; who < contenders + CONTENDERS; who++)
        who->work.server = who->peer
                               ? PROGRAM("node", (PEERS "/server.mjs"), "--port", "PORT",
                                         "--redis-port", redis_port, "--peer", who->peer)
                               : PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", redis.url);
    bench_pin(1);

    static const char *const modes[][2] = { { "first", "HTTP over Redis, 64 connections, first" },
                                            { "replay",
                                              "HTTP over Redis, 64 connections, replay" } };
    for (size_t i = 0; i < 2; i++) {
        if (argc > 3 && strcmp(argv[3], modes[i][0]) != 0)
            continue;
        for (size_t j = 0; j < CONTENDERS; j++) {
            load *const work = &contenders[j].work;
            *work = (load){ work->server, work->path, seconds, .replay = i == 1,
                            .replay_keys = REPLAY_KEYS };
            load_warm_up(work);
        }
        compare(modes[i][1], "requests/s", rounds, round_of);
    }
    compare("Peak resident memory", "MiB", 1, peak_mib);

    for (size_t i = 0; i < CONTENDERS; i++)
        test_kill(contenders[i].work.server.pid);
    test_redis_stop(&redis);
    return 0;
}

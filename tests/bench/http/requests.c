/*
 * Requests per second beside the peers: Go's Fiber, and on Redis, Fastify with each Node.js
 * library. Each server has a core to itself; wrk and Redis share the other. Usage: http-requests
 * memory|relaxed|synced
 */
#include "bench/measure.h"
#include "load.h"
#include "support/redis/server.h"

typedef struct contender {
    const char *name;
    load work;
} contender;

enum { CONTENDERS_MAX = 6, REPLAY_KEYS = 10000, ROUNDS = 3 };

static contender contenders[CONTENDERS_MAX];
static size_t count;
static test_redis redis;

static void enter(const char *name, const char *path, program server)
{
    contenders[count++] = (contender){ name, { server, path, 1, .replay_keys = REPLAY_KEYS } };
}

static void start_servers(const char *url, bool synced)
{
    char port[8];
    snprintf(port, sizeof port, "%d", redis.port);
    enter("idem", "/payments", PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", url));
    enter("Fiber", "/payments",
          PROGRAM((PEERS "/fiber/fiber-peer"), "--port", "PORT", "--redis-port", port));
    if (!synced)
        enter("libmicrohttpd, unprotected 404", "/other",
              PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", url));
    static const char *const peers[][2] = {
        { "Fastify + node-idempotency", "node-idempotency" },
        { "Fastify + Powertools, local cache", "powertools-cached" },
    };
    for (size_t i = 0; redis.port != 0 && i < sizeof peers / sizeof *peers; i++)
        enter(peers[i][0], "/payments",
              PROGRAM("node", (PEERS "/server.mjs"), "--port", "PORT", "--redis-port", port,
                      "--peer", peers[i][1]));
}

static double round_of(void *context)
{
    contender *const who = context;
    if (redis.port != 0 && !who->work.replay)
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
    bench_contender list[CONTENDERS_MAX + 1] = { 0 };
    for (size_t i = 0; i < count; i++)
        list[i] = (bench_contender){ contenders[i].name, round, &contenders[i] };
    bench_compare(work, unit, rounds, list);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    const bool in_memory = strcmp(argv[1], "memory") == 0, synced = strcmp(argv[1], "synced") == 0;
    bench_pin(1);
    if (!in_memory)
        redis =
            test_redis_start(synced ? TEST_REDIS_DURABLE "\nauto-aof-rewrite-percentage 0" : NULL);
    bench_pin(0);
    start_servers(in_memory ? "memory:" : synced ? redis.default_url : redis.url, synced);
    bench_pin(1);

    /* A replay writes nothing, so syncing does not change its rate. */
    for (int replay = 0; replay <= !synced; replay++) {
        for (contender *who = contenders; who < contenders + count; who++) {
            who->work.replay = replay;
            load_warm_up(&who->work);
        }
        char title[96];
        snprintf(title, sizeof title, "HTTP on %s%s, 64 connections: %s", argv[1],
                 in_memory ? "" : " Redis", replay ? "replay" : "first");
        compare(title, "requests/s", ROUNDS, round_of);
    }
    compare("Peak resident memory", "MiB", 1, peak_mib);

    for (size_t i = 0; i < count; i++)
        test_kill(contenders[i].work.server.pid);
    if (!in_memory)
        test_redis_stop(&redis);
    return 0;
}

/*
 * Requests per second over Redis, beside Fastify with each peer. Each server has a core to itself;
 * wrk and Redis share the other. Usage: http-requests [SECONDS [ROUNDS [first|replay]]]
 */
#include "bench/measure.h"
#include "http/program.h"
#include "support/redis/server.h"

typedef struct contender {
    const char *name;
    const char *peer; /* NULL: idem */
    const char *path;
    program server;
} contender;

static contender contenders[] = {
    { "idem", NULL, "/payments" },
    { "Fastify + Powertools", "powertools", "/payments" },
    { "Fastify + Powertools, local cache", "powertools-cached", "/payments" },
    { "Fastify + node-idempotency", "node-idempotency", "/payments" },
    { "libmicrohttpd, unprotected 404", NULL, "/other" },
};
enum { CONTENDERS = sizeof contenders / sizeof *contenders, REPLAY_KEYS = 10000 };

static test_redis redis;
static const char *mode;
static int seconds = 3;

static double figure(const char *text, const char *label)
{
    const char *const found = strstr(text, label);
    REQUIRE(found);
    return strtod(found + strlen(label), NULL);
}

static bool is_protected(const contender *who)
{
    return strcmp(who->path, "/payments") == 0;
}

static double drive(const contender *who, int duration_s, bool strict)
{
    char command[1024], line[512];
    snprintf(command, sizeof command,
             "wrk -t1 -c64 -d%ds -s '%s/keys.lua' http://127.0.0.1:%d%s -- %s | tail -n 1",
             duration_s, PEERS, who->server.port, who->path, mode);
    FILE *const output = popen(command, "r");
    REQUIRE(output && fgets(line, sizeof line, output) && pclose(output) == 0);
    REQUIRE(figure(line, "\"socket_errors\":") == 0);
    REQUIRE(!strict || !is_protected(who) || figure(line, "\"bad_status\":") == 0);
    return figure(line, "\"req_per_s\":");
}

static double round_of(void *context)
{
    const contender *const who = context;
    const bool replays = strcmp(mode, "replay") == 0;
    if (!replays)
        test_redis_run(&redis, "FLUSHALL");
    const long runs_before = program_stat(who->server, "handler_runs");
    const double rate = drive(who, seconds, true);
    const long runs = program_stat(who->server, "handler_runs") - runs_before;
    REQUIRE(replays || !is_protected(who) ? runs == 0 : runs > 0.9 * rate * seconds);
    return rate;
}

/* Warm each server up. For replays, go on until it has seen every key. */
static void warm_up(const contender *who)
{
    long runs, before = program_stat(who->server, "handler_runs");
    do {
        drive(who, 1, false);
        runs = program_stat(who->server, "handler_runs") - before;
        before += runs;
    } while (strcmp(mode, "replay") == 0 && runs > 0 && runs < REPLAY_KEYS);
}

static double peak_mib(void *context)
{
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", ((const contender *)context)->server.pid);
    FILE *const file = fopen(path, "r");
    REQUIRE(file && fread(status, 1, sizeof status - 1, file) > 0 && fclose(file) == 0);
    return figure(status, "VmHWM:") / 1024;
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
    seconds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : seconds;
    const int rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 3;
    bench_pin(1);
    redis = test_redis_start(NULL);
    char redis_port[8];
    snprintf(redis_port, sizeof redis_port, "%d", redis.port);

    bench_pin(0);
    for (contender *who = contenders; who < contenders + CONTENDERS; who++)
        who->server = who->peer ? PROGRAM("node", (PEERS "/server.mjs"), "--port", "PORT",
                                          "--redis-port", redis_port, "--peer", who->peer)
                                : PROGRAM(HTTP_PAYMENTS, "--port", "PORT", "--store", redis.url);
    bench_pin(1);

    static const char *const modes[][2] = { { "first", "HTTP over Redis, 64 connections, first" },
                                            { "replay",
                                              "HTTP over Redis, 64 connections, replay" } };
    for (size_t i = 0; i < 2; i++) {
        mode = modes[i][0];
        if (argc > 3 && strcmp(argv[3], mode) != 0)
            continue;
        for (size_t j = 0; j < CONTENDERS; j++)
            warm_up(&contenders[j]);
        compare(modes[i][1], "requests/s", rounds, round_of);
    }
    compare("Peak resident memory", "MiB", 1, peak_mib);

    for (size_t i = 0; i < CONTENDERS; i++)
        test_kill(contenders[i].server.pid);
    test_redis_stop(&redis);
    return 0;
}

/* Dispatch through each interface, beside bare hiredis and the peers. The argument names a part. */
#include "support/redis/proxy.h"
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct entry {
    const char *name;
    workload work;
} entry;

#define NODE_IDEMPOTENCY "--peer node-idempotency --no-fingerprint"

/* Compare the entries on first dispatches and then on replays. `common` gives what they share. */
static void compare(const char *title, int rounds, workload common, entry *entries)
{
    for (int replay = 0; replay < 2; replay++) {
        bench_contender contenders[9] = { 0 };
        for (size_t i = 0; entries[i].name; i++) {
            workload *work = &entries[i].work;
            work->url = common.url;
            work->redis = common.redis;
            work->untimed_ops = common.untimed_ops;
            work->count = work->count ? work->count : common.count;
            work->replay = replay;
            contenders[i] =
                (bench_contender){ entries[i].name, work->peer ? peer_round : own_round, work };
        }
        char heading[128];
        snprintf(heading, sizeof heading, "%s: %s", title, replay ? "replay" : "first dispatch");
        bench_compare(heading, "/s", rounds, contenders);

        for (const entry *e = entries; e->name && !common.untimed_ops; e++) {
            printf("    %-24s p50 %7.0f us, p99 %7.0f us", e->name, e->work.p50_us, e->work.p99_us);
            if (common.redis)
                printf("; Redis, each: %.1f us of CPU, %.2f reads, %.0f bytes",
                       e->work.redis_cpu_us, e->work.redis_reads, replay ? 0 : e->work.redis_bytes);
            if (e->work.peer)
                printf("; %.0f MiB", e->work.peak_mib);
            printf("\n");
        }
    }
}

enum { UNKEYED_CALLS = 5000000 };

static double nanoseconds_per_call(void *bus)
{
    pay_unkeyed cmd = { "1b4e28ba-2fa1-41d2-883f-0016d3cca427", "acct_1042", 1500, "EUR" };
    idem_reply reply = IDEM_REPLY_INIT;
    payment result;
    double start = bench_seconds();
    for (int i = 0; i < UNKEYED_CALLS; i++)
        REQUIRE((bus ? pay_unkeyed_dispatch(bus, &cmd, &result, &reply)
                     : create_unkeyed(NULL, &cmd, &result)) == IDEM_OK);
    idem_reply_free(&reply);
    return (bench_seconds() - start) * 1e9 / UNKEYED_CALLS;
}

static void in_memory(void)
{
    idem_bus *bus;
    REQUIRE(idem_bus_open(&bus, "memory:", NULL, NULL) == IDEM_OK);
    bench_compare("A command without a key", "ns", 7,
                  (bench_contender[]){ { "dispatched", nanoseconds_per_call, bus },
                                       { "called directly", nanoseconds_per_call, NULL },
                                       { 0 } });
    idem_bus_close(bus);

    workload common = { .url = "memory:", .count = 200000, .untimed_ops = true };
    compare("Memory store", 5, common,
            (entry[]){ { "blocking", { blocking } },
                       { "node-idempotency",
                         { .peer = NODE_IDEMPOTENCY " --peer node-idempotency-memory" } },
                       { "batch", { batched } },
                       { "event loop", { looped } },
                       { 0 } });
    common.count = 1000000;
    compare("Memory store, threads", 7, common,
            (entry[]){ { "2 threads", { by_threads, .threads = 2 } },
                       { "1 thread", { by_threads, .threads = 1 } },
                       { 0 } });
}

static test_redis start_redis_on(int core, const char *settings)
{
    bench_pin(core);
    test_redis redis = test_redis_start(settings);
    bench_pin(0);
    return redis;
}

static void one_in_flight(void)
{
    test_redis redis = start_redis_on(0, NULL);
    workload common = { .url = redis.url, .redis = &redis, .count = 10000 };
    compare("Redis on the same core, 1 in flight", 3, common,
            (entry[]){ { "blocking", { blocking } },
                       { "bare hiredis", { bare } },
                       { "Powertools", { .peer = "--peer powertools" } },
                       { "node-idempotency", { .peer = NODE_IDEMPOTENCY } },
                       { 0 } });
    test_redis_stop(&redis);
}

static void early_reply(void)
{
    test_redis redis = start_redis_on(1, NULL);
    compare("Redis on the other core, 1 in flight", 7,
            (workload){ .url = redis.url, .redis = &redis, .count = 5000 },
            (entry[]){ { "bare hiredis", { bare } },
                       { "blocking", { blocking } },
                       { "early reply", { blocking, .early_reply = true } },
                       { 0 } });
    test_redis_stop(&redis);
}

/* A process of its own has a peak of its own. */
static void print_peak_memory(workload work)
{
    pid_t child = test_fork();
    if (child == 0)
        _exit(own_round(&work) <= 0);
    int status;
    struct rusage usage;
    REQUIRE(wait4(child, &status, 0, &usage) == child && status == 0);
    printf("Peak resident memory, event loop with 64 in flight: %.1f MiB\n",
           (double)usage.ru_maxrss / 1024);
}

static void compare_in_flight(const char *title, workload common, bool with_peers)
{
    entry entries[] = {
        { "node-idempotency", { .peer = NODE_IDEMPOTENCY " --inflight 64" } },
        { "bare hiredis", { bare_pipelined } },
        { "batch", { batched } },
        { "event loop", { looped } },
        { "64 threads", { by_threads, .threads = IN_FLIGHT } },
        { with_peers ? "Powertools" : NULL, { .peer = "--peer powertools --inflight 64" } },
        { 0 },
    };
    compare(title, 3, common, entries + !with_peers);
}

static void relaxed(bool with_peers)
{
    test_redis redis = start_redis_on(1, NULL);
    workload common = { looped, redis.url, &redis, 100000, .untimed_ops = true };
    print_peak_memory(common);
    common.untimed_ops = false;
    compare_in_flight("Relaxed Redis on the other core, 64 in flight", common, with_peers);
    test_redis_stop(&redis);
}

static void synced(bool with_peers)
{
    test_redis redis = start_redis_on(1, TEST_REDIS_DURABLE "\nauto-aof-rewrite-percentage 0");
    compare_in_flight("Redis that syncs every write, 64 in flight",
                      (workload){ .url = redis.default_url, .redis = &redis, .count = 40000 },
                      with_peers);
    test_redis_stop(&redis);
}

static void large_results(size_t bytes, size_t count)
{
    test_redis redis = start_redis_on(1, NULL);
    char *status = calloc(1, bytes + 1);
    payment_status = memset(status, 's', bytes);
    char title[96];
    snprintf(title, sizeof title, "Relaxed Redis, 64 in flight, %zu KiB results", bytes >> 10);
    compare_in_flight(title, (workload){ .url = redis.url, .redis = &redis, .count = count },
                      false);
    payment_status = "created";
    free(status);
    test_redis_stop(&redis);
}

static void distant(void)
{
    test_redis redis = test_redis_start(NULL);
    test_proxy *proxy = test_proxy_start(redis.port);
    proxy->delay_ms = 10;
    char url[64];
    snprintf(url, sizeof url, "redis://127.0.0.1:%d?durability=relaxed", proxy->port);
    compare("64 threads on a Redis 20 ms away", 3,
            (workload){ .url = url, .count = 20 * (size_t)IN_FLIGHT },
            (entry[]){ { "default settings", { by_threads, .threads = IN_FLIGHT } },
                       { "a connection each",
                         { by_threads, .threads = IN_FLIGHT, .max_connections = IN_FLIGHT } },
                       { 0 } });
    test_proxy_stop(proxy);
    test_redis_stop(&redis);
}

static void on_given_store(void)
{
    workload common = { .url = getenv("IDEM_TEST_URL"), .count = 12800 };
    compare(bench_store_name(), 3, common,
            (entry[]){ { "blocking", { blocking, .count = 1000 } },
                       { "batch", { batched } },
                       { "event loop", { looped } },
                       { "64 threads", { by_threads, .threads = IN_FLIGHT } },
                       { 0 } });
}

int main(int argc, char **argv)
{
    const char *part = argc == 2 ? argv[1] : "";
    if (strcmp(part, "memory") == 0) {
        in_memory();
    } else if (strcmp(part, "redis-1") == 0) {
        one_in_flight();
    } else if (strcmp(part, "redis-early") == 0) {
        early_reply();
    } else if (strcmp(part, "redis-64") == 0 || strcmp(part, "redis-64-alone") == 0) {
        relaxed(strcmp(part, "redis-64") == 0);
    } else if (strcmp(part, "redis-synced") == 0 || strcmp(part, "redis-synced-alone") == 0) {
        synced(strcmp(part, "redis-synced") == 0);
    } else if (strcmp(part, "redis-distant") == 0) {
        distant();
    } else if (strcmp(part, "redis-large") == 0) {
        large_results(4 << 10, 12800);
        large_results(256 << 10, 640);
    } else {
        REQUIRE(strcmp(part, "store") == 0);
        on_given_store();
    }
}

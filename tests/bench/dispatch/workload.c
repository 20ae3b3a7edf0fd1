#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void write_key(const workload *work, size_t index, char key[KEY_LENGTH + 1])
{
    memcpy(key, "1b4e28ba-2fa1-41d2-883f-", KEY_LENGTH - 12);
    uint64_t number = work->key_base + index % work->key_count;
    for (int i = KEY_LENGTH - 1; i >= KEY_LENGTH - 12; i--, number /= 16)
        key[i] = "0123456789abcdef"[number % 16];
    key[KEY_LENGTH] = '\0';
}

typedef struct redis_totals {
    double cpu_us, reads, bytes;
} redis_totals;

static redis_totals read_totals(const test_redis *redis)
{
    if (!redis)
        return (redis_totals){ 0 };
    redisReply *info = test_redis_command(redis, "INFO");
    redis_totals totals = {
        1e6 * (bench_number_after(info->str, "used_cpu_sys:") +
               bench_number_after(info->str, "used_cpu_user:")),
        bench_number_after(info->str, "total_reads_processed:"),
        bench_number_after(info->str, "used_memory:"),
    };
    freeReplyObject(info);
    return totals;
}

static void open_round(workload *work)
{
    if (work->redis) {
        test_redis_run(work->redis, "FLUSHALL");
        work->connection = redisConnect("127.0.0.1", work->redis->port);
        REQUIRE(work->connection && !work->connection->err);
    }
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.early_reply = work->early_reply;
    options.max_connections = work->max_connections;
    options.seal_keys = work->seal_keys;
    options.timeout_ms = 60000;
    REQUIRE(idem_bus_open(&work->bus, work->url, &options, NULL) == IDEM_OK);
    work->command = idem_map_find(&payments_map, work->name ? work->name : "pay");

    /* This stores the keys to replay, or else just opens the connections. */
    static uint64_t rounds;
    work->key_base = ++rounds << 32;
    work->key_count = work->count < REPLAYED_KEYS_MAX ? work->count : REPLAYED_KEYS_MAX;
    work->drive(work, 0, work->replay ? work->key_count : IN_FLIGHT, NULL);
    if (!work->replay) {
        work->key_base = ++rounds << 32;
        work->key_count = work->count;
    }
}

static uint64_t runs_on(const idem_bus *bus)
{
    return idem_bus_count(bus, IDEM_NOTICE_STARTED) - idem_bus_count(bus, IDEM_NOTICE_RELEASED);
}

double own_round(void *context)
{
    workload *work = context;
    open_round(work);
    double *latencies = work->untimed_ops ? NULL : calloc(work->count, sizeof *latencies);
    uint64_t runs_before = runs_on(work->bus);
    redis_totals before = read_totals(work->redis);

    double start = bench_seconds();
    work->drive(work, 0, work->count, latencies);
    double seconds = bench_seconds() - start;

    redis_totals after = read_totals(work->redis);
    uint64_t runs = runs_on(work->bus) - runs_before;
    REQUIRE(runs == (work->replay || runs_before == 0 ? 0 : work->count));
    work->redis_cpu_us = (after.cpu_us - before.cpu_us) / (double)work->count;
    work->redis_reads = (after.reads - before.reads) / (double)work->count;
    work->redis_bytes = (after.bytes - before.bytes) / (double)work->count;
    if (latencies) {
        work->p50_us = 1e6 * bench_percentile(latencies, work->count, 0.5);
        work->p99_us = 1e6 * bench_percentile(latencies, work->count, 0.99);
    }
    free(latencies);
    idem_bus_close(work->bus);
    redisFree(work->connection);
    return (double)work->count / seconds;
}

double peer_round(void *context)
{
    workload *work = context;
    if (work->redis)
        test_redis_run(work->redis, "FLUSHALL");
    char command[512];
    snprintf(command, sizeof command,
             "node \"$IDEM_PEERS/bench.mjs\" --redis-port %d --mode %s --ops %zu --warmup %zu %s",
             work->redis ? work->redis->port : 0, work->replay ? "replay" : "first", work->count,
             work->count / 2 < 20000 ? work->count / 2 : 20000, work->peer);
    FILE *output = popen(command, "r");
    char json[1024];
    REQUIRE(output && fgets(json, sizeof json, output) && pclose(output) == 0);

    work->p50_us = bench_number_after(json, "\"p50_us\":");
    work->p99_us = bench_number_after(json, "\"p99_us\":");
    work->redis_cpu_us = bench_number_after(json, "\"redis_cpu_us_per_op\":");
    work->redis_reads = bench_number_after(json, "\"redis_reads_per_op\":");
    work->redis_bytes = bench_number_after(json, "\"redis_bytes_per_key\":");
    work->peak_mib = bench_number_after(json, "\"max_rss_mib\":");
    return bench_number_after(json, "\"ops_per_s\":");
}

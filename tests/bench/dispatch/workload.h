/* Rounds of payments through each of idem's interfaces, through bare hiredis, and through peers. */
#pragma once

#include "bench/measure.h"
#include "payments.idem.h"
#include "support/redis/server.h"

enum { KEY_LENGTH = 36, IN_FLIGHT = 64, REPLAYED_KEYS_MAX = 10000 };

/* The command and the handler's result hold these texts, which set their sizes. */
extern const char *payment_account, *payment_status;

typedef struct workload workload;

/* Does payments `from` to `to`, and notes each one's seconds in `latencies` if that is given. */
typedef void driver(const workload *work, size_t from, size_t to, double *latencies);

struct workload {
    driver *drive;
    const char *url;
    const test_redis *redis; /* if the URL is its: emptied before a round, and its CPU measured */
    size_t count;
    bool replay;
    bool early_reply;
    uint64_t max_connections;
    const char *name; /* of the command; NULL: "pay" */
    const char *seal_keys;
    int threads;      /* for by_threads */
    bool untimed_ops; /* reading the clock would be much of the work */
    const char *peer; /* for peer_round: its arguments to bench.mjs */

    /* Set for a round. */
    idem_bus *bus;
    const idem_command *command;
    redisContext *connection;
    uint64_t key_base;
    size_t key_count;

    /* Measured in the last round. */
    double p50_us, p99_us, redis_cpu_us, redis_reads, redis_bytes, peak_mib;
};

driver blocking, batched, looped, by_threads, bare, bare_pipelined;

void write_key(const workload *work, size_t index, char key[KEY_LENGTH + 1]);

/* For bench_compare(), given a workload: payments a second. */
double own_round(void *context);
double peer_round(void *context);

/*
 * The floor: the same round trips in plain hiredis. It hashes and encodes nothing, and its
 * completion is a plain SET, which checks no owner.
 */
#include "workload.h"

#include <stdlib.h>
#include <string.h>

/* About what a record of idem's holds besides the status text. */
enum { RECORD_OVERHEAD = 64 };

static void append_set(redisContext *connection, const char *key, const char *value, size_t size,
                       bool claim)
{
    const char *words[] = { "SET", key, value, "PX", "86400000", "NX", "GET" };
    size_t sizes[] = { 3, KEY_LENGTH, size, 2, 8, 2, 3 };
    redisAppendCommandArgv(connection, claim ? 7 : 5, words, sizes);
}

static int next_reply_type(redisContext *connection)
{
    void *reply;
    REQUIRE(redisGetReply(connection, &reply) == REDIS_OK);
    int type = ((redisReply *)reply)->type;
    freeReplyObject(reply);
    REQUIRE(type != REDIS_REPLY_ERROR);
    return type;
}

static void drive(const workload *work, size_t from, size_t to, double *latencies, size_t depth)
{
    size_t size = RECORD_OVERHEAD + strlen(payment_status);
    char *record = calloc(1, size);
    for (size_t first = from; first < to; first += depth) {
        size_t count = to - first < depth ? to - first : depth;
        char keys[IN_FLIGHT][KEY_LENGTH + 1];
        double start = bench_seconds();
        for (size_t i = 0; i < count; i++) {
            write_key(work, first + i, keys[i]);
            append_set(work->connection, keys[i], record, 32, true);
        }
        size_t granted = 0;
        for (size_t i = 0; i < count; i++) {
            if (next_reply_type(work->connection) == REDIS_REPLY_NIL) {
                append_set(work->connection, keys[i], record, size, false);
                granted++;
            }
        }
        while (granted-- > 0)
            next_reply_type(work->connection);
        double seconds = bench_seconds() - start;
        for (size_t i = 0; latencies && i < count; i++)
            latencies[first + i] = seconds;
    }
    free(record);
}

void bare(const workload *work, size_t from, size_t to, double *latencies)
{
    drive(work, from, to, latencies, 1);
}

void bare_pipelined(const workload *work, size_t from, size_t to, double *latencies)
{
    drive(work, from, to, latencies, IN_FLIGHT);
}

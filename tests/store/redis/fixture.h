/* A store with one connection, and short ways to run operations on it. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "store/redis/layout.h"
#include "support/check.h"
#include "support/redis/proxy.h"
#include "support/redis/topology.h"

/* Long enough that a loaded machine never meets it. */
enum { PATIENT_MS = 20000 };

/* A line for redis.conf: the user that the manual describes. */
#define DOCUMENTED_USER \
    "user app on >secret ~idem:* +info +ping +set +eval +evalsha +mget +pttl +time +del +pexpire " \
    "+rename +get +config|get +setrange +wait +sadd +srem +smembers +getrange"

#define RELAXED "?durability=relaxed"

extern idem_store *store;
extern idem_connection *connection;

/* These, and every operation, set `error`. */
idem_status try_open(const char *url, idem_store_settings settings);
void open_store(const char *url);
void close_store(void);

/* Opening `url` must fail with this status and a message that holds `cause`. */
void expect_refusal(const char *url, idem_status status, const char *cause);

idem_digest id_of(unsigned number);

/* The record's key, and its slot. */
char *key_of(unsigned number);
int slot_of(unsigned number);

/* An operation on record `number`, which lasts until close_store(). It completes as "paid". */
idem_op *op_on(idem_op_kind kind, unsigned number, uint64_t owner);

/* The same with an outcome of `size` bytes, which depend on `number`. */
idem_op *sized_completion(unsigned number, uint64_t owner, size_t size);

idem_verdict run_within(idem_op *op, uint64_t timeout_ms);

#define assert_verdict(op, expected) \
    do { \
        const idem_verdict verdict_ = run_within(op, PATIENT_MS); \
        cr_assert_eq(verdict_, IDEM_VERDICT_##expected, "verdict %d, not " #expected ": %s", \
                     verdict_, error.message); \
    } while (0)

/* Claim, complete and replay `count` records from `first` on, a batch for each step. */
void dispatch_batch(unsigned first, unsigned count, size_t outcome_size);
void replay_batch(unsigned first, unsigned count, size_t outcome_size);

void submit(idem_op *op, uint64_t timeout_ms);

/* Wait once as an event loop would, for `limit_ms` at most. Returns how many were answered. */
size_t turn_loop(int limit_ms);
void await_answers(size_t count);

/* How often the server has run a command, given in lower case. */
long long calls(const test_redis *server, const char *command);

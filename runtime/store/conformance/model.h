/*
 * The state of one conformance case, and its model: idem_op_decide() on a private copy of each
 * record. The store's answers must match the model's. The first failure sticks.
 */
#pragma once

#include "base/arena.h"

#include <idem/store.h>

enum {
    IDEM_TEST_CAPACITY = 2048, /* keys in a case, and operations in a call */
    IDEM_TEST_BRIEF_MS = 5,
    IDEM_TEST_MINUTE_MS = 60000,
    IDEM_TEST_TIMEOUT_MS = 30000,
};

typedef enum idem_test_state {
    IDEM_TEST_NONE,
    IDEM_TEST_LIVE,
    IDEM_TEST_LAPSED,
    IDEM_TEST_ABANDONED,
    IDEM_TEST_LIVE_AGAIN,
    IDEM_TEST_LAPSED_AGAIN,
    IDEM_TEST_DONE,
    IDEM_TEST_EXPIRED_CLAIM,
    IDEM_TEST_EXPIRED_ABANDONED,
    IDEM_TEST_EXPIRED_DONE,
    IDEM_TEST_STATES,
} idem_test_state;

typedef struct idem_test_key {
    idem_digest id;
    idem_digest fingerprint;
    uint64_t owner;
    const char *name;
    idem_op_kind last_change; /* for messages */
    bool stored;
    idem_record record; /* what the store should hold, if `stored`, on the model's clock */
} idem_test_key;

typedef struct idem_test_step {
    idem_op op; /* first, so that an operation leads to its step */
    idem_test_key *key;
    idem_error error;
    bool collected;
} idem_test_step;

typedef struct idem_test {
    idem_store *store;
    const idem_store_methods *methods; /* of this library's size */
    idem_connection plain;             /* for a store without `connect` */
    idem_connection *connection;
    idem_connection *holder; /* another, for transactions */
    const struct idem_case *current;

    bool failed;
    idem_error failure;
    uint64_t random;
    int64_t started_ms; /* on this process's clock */
    int64_t model_ms;   /* at least this long has passed on the store's */
    idem_arena memory;

    size_t key_count;
    size_t step_count;
    idem_test_key keys[IDEM_TEST_CAPACITY];
    idem_test_step steps[IDEM_TEST_CAPACITY];
    idem_op *ops[IDEM_TEST_CAPACITY];
} idem_test;

void idem_test_fail(idem_test *test, const char *format, ...) IDEM_PRINTF(2, 3);

/* Apply `request` to the model, and check the answer that the store gave in `answered`. */
void idem_test_check(idem_test *test, idem_test_key *key, const idem_op *request,
                     const idem_op *answered);

/* What is wrong with `got`, read at `now_ms`, or NULL. Unless `whole`, it answers a claim. */
const char *idem_test_difference(const idem_test *test, const idem_record *wanted,
                                 const idem_record *got, int64_t now_ms, bool whole);

/* Fail because of the verdict on `op`, which was sent in the `situation` described. */
void idem_test_wrong_verdict(idem_test *test, const idem_op *op, const char *situation,
                             idem_verdict wanted);

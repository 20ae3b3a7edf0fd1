/*
 * One run of one conformance case.
 *
 * A case queues operations and sends them. Each is also applied to a model, idem_op_decide() on a
 * private copy of the record, and the store's answer must match the model's. The first failure
 * sticks and nothing more is sent, so a case need not check each step.
 *
 * No case depends on the machine's speed. A duration is either so long that it never ends, or
 * brief; a record with a brief one is left alone until idem_trial_let_time_pass().
 */
#pragma once

#include "base/arena.h"

#include <idem/store.h>

enum {
    IDEM_TRIAL_CAPACITY = 2048, /* keys in a case, and operations in a call */
    IDEM_TRIAL_BRIEF_MS = 5,
    IDEM_TRIAL_MINUTE_MS = 60000,
    IDEM_TRIAL_TIMEOUT_MS = 30000,
};

typedef enum idem_trial_state {
    IDEM_TRIAL_NONE,
    IDEM_TRIAL_LIVE,
    IDEM_TRIAL_LAPSED,
    IDEM_TRIAL_ABANDONED,
    IDEM_TRIAL_LIVE_AGAIN,
    IDEM_TRIAL_LAPSED_AGAIN,
    IDEM_TRIAL_DONE,
    IDEM_TRIAL_EXPIRED_CLAIM,
    IDEM_TRIAL_EXPIRED_ABANDONED,
    IDEM_TRIAL_EXPIRED_DONE,
    IDEM_TRIAL_STATES,
} idem_trial_state;

typedef struct idem_trial_key {
    idem_digest id;
    idem_digest fingerprint;
    uint64_t owner;
    const char *name;
    idem_op_kind last_change; /* for messages */
    bool stored;
    idem_record record; /* what the store should hold, if `stored`, on the model's clock */
} idem_trial_key;

typedef struct idem_trial_step {
    idem_op op; /* first, so that an operation leads to its step */
    idem_trial_key *key;
    idem_error error;
    bool collected;
} idem_trial_step;

typedef struct idem_trial idem_trial;

/* Has the store answer every operation, or fails the trial. */
typedef void idem_trial_carrier(idem_trial *trial, idem_op *const *ops, size_t count);

struct idem_trial {
    idem_store *store;
    const idem_store_methods *methods; /* of this library's size */
    idem_connection plain;             /* for a store without `connect` */
    idem_connection *connection;
    idem_trial_carrier *carry;

    bool failed;
    idem_error failure;
    uint64_t random;
    int64_t started_ms; /* on this process's clock */
    int64_t model_ms;   /* at least this long has passed on the store's */
    idem_arena memory;

    size_t key_count;
    size_t step_count;
    idem_trial_key keys[IDEM_TRIAL_CAPACITY];
    idem_trial_step steps[IDEM_TRIAL_CAPACITY];
    idem_op *ops[IDEM_TRIAL_CAPACITY];
};

/* Start a case on a trial whose store and methods are set. */
void idem_trial_start(idem_trial *trial);

/* Delete the case's records and free what it used. */
void idem_trial_finish(idem_trial *trial);

void idem_trial_fail(idem_trial *trial, const char *format, ...) IDEM_PRINTF(2, 3);
uint64_t idem_trial_random(idem_trial *trial);

/* NULL fails the trial. */
idem_connection *idem_trial_connect(idem_trial *trial);
void idem_trial_disconnect(idem_trial *trial, idem_connection *connection);

/* A fresh key, with the operations queued that bring it into `state` once time has passed. */
idem_trial_key *idem_trial_key_in(idem_trial *trial, idem_trial_state state);

/* An operation by the key's owner, with long durations. */
idem_op *idem_trial_prepare(idem_trial *trial, idem_trial_step *step, idem_trial_key *key,
                            idem_op_kind kind);

/* Prepare the next operation of the next call. Its answer lasts until another is queued. */
idem_op *idem_trial_queue(idem_trial *trial, idem_trial_key *key, idem_op_kind kind);

/* As idem_trial_queue(), by someone whose token is nearly the owner's, with other durations. */
idem_op *idem_trial_queue_rival(idem_trial *trial, idem_trial_key *key, idem_op_kind kind);

/* Send the queue in one call, and check the answers against the model. */
void idem_trial_send(idem_trial *trial);

/* Send the queue, then check that the store holds what it should for every key. */
void idem_trial_audit(idem_trial *trial);

/* Send the queue, then wait until every brief duration has ended on the store's clock. */
void idem_trial_let_time_pass(idem_trial *trial);

/* Peek until `key` is abandoned or gone, which is due within `due_ms`. Returns when that was. */
int64_t idem_trial_outwait(idem_trial *trial, idem_trial_key *key, int64_t due_ms);

/* The carrier that a case starts with. */
idem_trial_carrier idem_trial_execute;

/* The model */

/* Apply `request` to the model, and check the answer that the store gave in `answered`. */
void idem_trial_judge(idem_trial *trial, idem_trial_key *key, const idem_op *request,
                      const idem_op *answered);

/* What is wrong with `got`, read at `now_ms`, or NULL. Unless `whole`, it answers a claim. */
const char *idem_trial_difference(const idem_trial *trial, const idem_record *wanted,
                                  const idem_record *got, int64_t now_ms, bool whole);

/* Fail because of the verdict on `op`, which was sent in the `situation` described. */
void idem_trial_wrong_verdict(idem_trial *trial, const idem_op *op, const char *situation,
                              idem_verdict wanted);

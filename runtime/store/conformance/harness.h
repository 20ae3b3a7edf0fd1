/*
 * What cases are written with. A case queues operations and sends them. Nothing is sent after a
 * failure, so it need not check each step.
 *
 * No case depends on the machine's speed. A duration is either so long that it never ends, or
 * brief; a record with a brief one is left alone until idem_test_let_time_pass().
 */
#pragma once

#include "store/conformance/model.h"

/* Has the store answer every operation, or fails the test. */
typedef void idem_test_sender(idem_test *test, idem_op *const *ops, size_t count);

typedef struct idem_case {
    const char *name;
    void (*run)(idem_test *test);
    idem_test_sender *send; /* NULL: `execute` */
    idem_op_kind kind;      /* these two are for a function that serves several cases */
    idem_test_state state;
} idem_case;

/* Each list ends with a case that has no name. */
extern const idem_case idem_rule_cases[], idem_value_cases[], idem_race_cases[], idem_async_cases[],
    idem_transaction_cases[], idem_maintenance_cases[], idem_details_cases[], idem_fork_cases[],
    idem_outbox_cases[];

/* These run through `submit` too. */
void idem_case_every_pair(idem_test *test);
void idem_case_order(idem_test *test);
void idem_case_large_array(idem_test *test);
void idem_case_outcomes(idem_test *test);

/* Run a case on a test whose store and methods are set, and then delete its records. */
void idem_test_run(idem_test *test, const idem_case *chosen);

uint64_t idem_test_random(idem_test *test);

/* For these two, NULL fails the test. The memory is zeroed, and lasts until the case ends. */
void *idem_test_alloc(idem_test *test, size_t size);
idem_connection *idem_test_connect(idem_test *test);
void idem_test_disconnect(idem_test *test, idem_connection *connection);

/* A fresh key, with the operations queued that bring it into `state` once time has passed. */
idem_test_key *idem_test_key_in(idem_test *test, idem_test_state state);

/* An operation by the key's owner, with long durations. */
idem_op *idem_test_prepare(idem_test *test, idem_test_step *step, idem_test_key *key,
                           idem_op_kind kind);

/* Prepare the next operation of the next call. Its answer lasts until another is queued. */
idem_op *idem_test_queue(idem_test *test, idem_test_key *key, idem_op_kind kind);

/* As idem_test_queue(), by someone whose token is nearly the owner's, with other durations. */
idem_op *idem_test_queue_rival(idem_test *test, idem_test_key *key, idem_op_kind kind);

/* Send the queue in one call, and check the answers against the model. */
void idem_test_send(idem_test *test);

/* Send the queue, then check that the store holds what it should for every key. */
void idem_test_check_all(idem_test *test);

/* Check what `list`, or `list_recoverable`, gives of the keys. */
void idem_test_check_list(idem_test *test, bool recoverable_only);

/* Send the queue, then wait until every brief duration has ended on the store's clock. */
void idem_test_let_time_pass(idem_test *test);

/* Peek until `key` is abandoned or gone, which is due within `due_ms`. Returns when that was. */
int64_t idem_test_wait_out(idem_test *test, idem_test_key *key, int64_t due_ms);

idem_test_sender idem_test_execute;

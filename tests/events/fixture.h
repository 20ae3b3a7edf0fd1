/* A bus and a consumer for each test, and the memory transport unless it brings another. */
#pragma once

#include "support/check.h"
#include "world.h"

#include <pthread.h>

extern idem_transport *transport;
extern idem_consumer *consumer;
extern const char *group_prefix; /* empty, except on a cluster that tests share */

/*
 * The store is IDEM_TEST_URL's, or `memory:`. Topics have four partitions, to which the keys
 * "k", "d", "c" and "f" go.
 */
void set_up(void);
void tear_down(void);
#define EVENTS_SUITE(name) TestSuite(name, .init = set_up, .fini = tear_down)

/* A consumer of "orders". Unless the options say otherwise, it backs off for a millisecond. */
idem_consumer *open_consumer(const char *name, idem_consumer_options options);

/* Replace `consumer`. */
void join(const char *name, idem_consumer_options options);
#define JOIN(...) JOIN_WITH(__VA_ARGS__, .size = 0)
#define JOIN_WITH(name, ...) join(name, (idem_consumer_options){ __VA_ARGS__ })

#define REPORTS(kind) (seen->reports[IDEM_REPORT_##kind])

/* Of the group that was last joined, on the memory transport. */
size_t lag(void);
void drain(void);
const idem_message *dead_letter(size_t index);

/* Poll until a poll returns trouble, which is left in `error`. */
idem_status poll_until_trouble(void);

/* Publish to "orders" with the key "k". `headers` is names and values in turn, then NULL. */
void send_raw(idem_bytes value, const char *const headers[]);
#define SEND(value, ...) send_raw(value, (const char *const[]){ __VA_ARGS__, NULL })

/* Publish a dead letter to "orders" again, as an operator would. */
void redrive(const idem_message *message);

/* A consumer that polls on a thread of its own, and is closed when that is stopped. */
typedef struct rival {
    idem_consumer *consumer;
    pthread_t thread;
    atomic_bool stop;
} rival;

void rival_start(rival *other, idem_consumer *polled);
void rival_stop(rival *other);

/* A script: CHARGE of 1 sets `flag` to 1, and waits for it to change. */
idem_status hold_first_charge(idem_call *call, actor who, uint64_t number);
void await_flag(int value);

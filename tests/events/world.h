/* What the handlers of orders.h do, and what they and the reporter have seen. */
#pragma once

#include "orders.idem.h"
#include "support/process.h"

#include <stdatomic.h>

typedef enum actor { CHARGE, SHIP, REFUND, MAIL, WARM, POST, AUDIT, SNIFF, TALLY, ACTORS } actor;

enum { NUMBERS = 8192, LOG_MAX = 4 * NUMBERS };

/* Forked children share it. */
typedef struct world {
    atomic_int runs[ACTORS][NUMBERS];
    atomic_int effects[ACTORS][NUMBERS]; /* the runs that returned IDEM_OK */
    atomic_uint attempt[ACTORS][NUMBERS];
    atomic_int total_effects;
    atomic_int log[LOG_MAX]; /* the number of each effect, in order */
    atomic_int reservations;
    atomic_int reports[IDEM_REPORT_KINDS];
    atomic_int flag; /* for the test's own use */
} world;

extern world *seen;

/* "orders", except on a cluster that tests share. */
extern const char *orders_topic;

/* If it is set, it decides how each run ends. */
extern idem_status (*script)(idem_call *call, actor who, uint64_t number);

void world_create(void);
void count_report(void *context, const idem_report *report);

/* Publish order_placed `number`, with that as its id and with `key`, which may be NULL. */
void place(idem_transport *transport, uint64_t number, const char *key);

/* The same for `first` to `last`, up or down, in one call. */
void place_many(idem_transport *transport, uint64_t first, uint64_t last, const char *key);

/* Whether each of `first` to `last` took effect exactly once. */
bool once_each(actor who, uint64_t first, uint64_t last);

bool header_is(const idem_message *message, const char *name, const char *text);

/* Poll until `condition` holds, and abort after two minutes. */
#define POLL_UNTIL(consumer, condition) \
    AWAIT_FOR(120000, condition, idem_consumer_poll(consumer, 5, NULL))

void poll_for(idem_consumer *consumer, int64_t ms);

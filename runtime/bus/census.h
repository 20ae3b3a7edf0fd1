/*
 * How many records in the store are unsettled, and how many events wait in its outbox, for the
 * metrics. It is taken only while they are being read, on a thread that lives for one census.
 */
#pragma once

#include "bus/tally.h"

#include <idem/events.h>
#include <idem/records.h>

#include <pthread.h>

struct idem_engine;

/* Abandoned, recoverable and parked: the state with index `i` is IDEM_UNFINISHED_ABANDONED << i. */
enum { IDEM_UNSETTLED_STATES = 3 };

typedef struct idem_unsettled {
    uint64_t count;
    int64_t oldest_since_ms; /* on this process's clock */
} idem_unsettled;

typedef struct idem_census {
    pthread_mutex_t lock; /* never held while the store is asked */
    pthread_t thread;
    bool has_thread, is_running;
    int64_t due_ms;
    int64_t whole_at_ms; /* when the last whole one ended, or else the first was asked for */
    idem_unsettled (*found)[IDEM_UNSETTLED_STATES]; /* by each tally's `place`; NULL before any */

    int64_t outbox_due_ms; /* it changes faster, and is quicker to count */
    bool has_outbox;
    idem_outbox_backlog outbox;
} idem_census;

void idem_census_init(idem_census *census);

/* In a forked child, which has no such thread. */
void idem_census_forked(idem_census *census);

/* It waits for one that is under way. */
void idem_census_stop(idem_census *census);
void idem_census_destroy(idem_census *census);

/* With the lock held: start the next, if it is time. It never waits for the store. */
void idem_census_refresh(struct idem_engine *engine);

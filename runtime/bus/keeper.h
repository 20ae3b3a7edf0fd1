/*
 * The bus's own two threads, each with a connection. One does nothing but renew leases, so nothing
 * can hold that up. The other resends missed endings and purges expired records.
 */
#pragma once

#include "bus/backlog.h"
#include "bus/leases.h"

/* What it looks after. */
typedef struct idem_keeper_charge {
    const idem_bus_options *options;
    idem_leases *leases;
    idem_notices *notices;
    idem_waiters *waiters;
    idem_pool *callers;
} idem_keeper_charge;

enum { IDEM_KEEPER_THREADS = 2 };

typedef struct idem_keeper {
    idem_keeper_charge charge;
    pthread_mutex_t lock; /* the backlog's too */
    pthread_cond_t changed;
    pthread_t threads[IDEM_KEEPER_THREADS];
    size_t started;
    atomic_size_t running;
    bool stopping;
    bool has_purged;
    idem_pool renewals;
    idem_pool upkeep;
    idem_backlog backlog;
} idem_keeper;

void idem_keeper_init(idem_keeper *keeper, const idem_keeper_charge *charge);

/* A forked child has no threads yet, and none of its parent's work. */
void idem_keeper_forked(idem_keeper *keeper);

/* Start the threads unless they run. They start late, so that a process can fork without them. */
bool idem_keeper_start(idem_keeper *keeper);

/* Stop the threads, and give what the store still lacks one timeout to get there. */
void idem_keeper_stop(idem_keeper *keeper);

void idem_keeper_destroy(idem_keeper *keeper);

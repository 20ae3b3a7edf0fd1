/* The bus's own thread: it renews leases, retries missed endings and purges expired records. */
#pragma once

#include "bus/backlog.h"

typedef struct idem_keeper {
    pthread_mutex_t lock; /* the backlog's too */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    atomic_bool running;
    bool stopping;
    bool has_purged;
    idem_pool pool; /* of one connection, so that busy callers cannot hold up a renewal */
    idem_backlog backlog;
} idem_keeper;

/* Set up all but the pool and the backlog; again in a forked child, which has no keeper yet. */
void idem_keeper_init(idem_keeper *keeper);

/* Start the thread unless it runs. It starts late, so that a process can fork before it has one. */
bool idem_keeper_start(idem_bus *bus);

/* Stop the thread, and give what the store still lacks one timeout to get there. */
void idem_keeper_stop(idem_bus *bus);

void idem_keeper_destroy(idem_keeper *keeper);

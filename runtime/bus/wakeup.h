/* How a commit that has emitted events tells this process's relays. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

typedef struct idem_wakeup {
    atomic_uint commits; /* since a relay last began to read the outbox */
    pthread_mutex_t lock;
    pthread_cond_t changed;
} idem_wakeup;

/* Also in a forked child, which has no relay yet. */
void idem_wakeup_init(idem_wakeup *wakeup);
void idem_wakeup_destroy(idem_wakeup *wakeup);

void idem_wakeup_send(idem_wakeup *wakeup);

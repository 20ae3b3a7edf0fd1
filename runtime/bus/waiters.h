/* Duplicates that wait for a key, and how soon each should ask the store again. */
#pragma once

#include <idem/idem.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef struct idem_waiter {
    LIST_ENTRY(idem_waiter) link;
    const idem_digest *id;
    pthread_cond_t *cond; /* a blocked thread's; NULL for a loop's */
    int wake_fd;          /* a loop's eventfd */
    atomic_bool woken;
} idem_waiter;

typedef struct idem_waiters {
    atomic_size_t count;
    pthread_mutex_t lock;
    LIST_HEAD(, idem_waiter) by_first_byte[256];
} idem_waiters;

void idem_waiters_init(idem_waiters *waiters);
void idem_waiters_destroy(idem_waiters *waiters);

/* Until it leaves, `waiter` is marked and `wake_fd` is signalled when the key is woken. */
void idem_waiters_join(idem_waiters *waiters, idem_waiter *waiter, const idem_digest *id,
                       int wake_fd);
void idem_waiters_leave(idem_waiters *waiters, idem_waiter *waiter);

/* Block until the key is woken, or until `until_ms`. */
void idem_waiters_sleep(idem_waiters *waiters, const idem_digest *id, int64_t until_ms);

/* This process has seen the key's holder finish. */
void idem_waiters_wake(idem_waiters *waiters, const idem_digest *id);

/* How long a duplicate that has waited `waited_ms` should pause before it asks again. */
int64_t idem_waiters_pause_ms(const idem_waiters *waiters, int64_t waited_ms);

#include "bus/waiters.h"

#include "base/common.h"
#include "base/thread.h"
#include "bus/token.h"

#include <sys/eventfd.h>

enum { LONE_PAUSE_MS_MAX = 4, POLLS_PER_MS_MAX = 2 };

void idem_waiters_init(idem_waiters *waiters)
{
    *waiters = (idem_waiters){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void idem_waiters_destroy(idem_waiters *waiters)
{
    pthread_mutex_destroy(&waiters->lock);
}

static void enlist(idem_waiters *waiters, idem_waiter *waiter)
{
    LIST_INSERT_HEAD(&waiters->by_first_byte[waiter->id->bytes[0]], waiter, link);
    waiters->count++;
}

static void delist(idem_waiters *waiters, idem_waiter *waiter)
{
    LIST_REMOVE(waiter, link);
    waiters->count--;
}

void idem_waiters_join(idem_waiters *waiters, idem_waiter *waiter, const idem_digest *id,
                       int wake_fd)
{
    *waiter = (idem_waiter){ .id = id, .wake_fd = wake_fd };
    pthread_mutex_lock(&waiters->lock);
    enlist(waiters, waiter);
    pthread_mutex_unlock(&waiters->lock);
}

void idem_waiters_leave(idem_waiters *waiters, idem_waiter *waiter)
{
    pthread_mutex_lock(&waiters->lock);
    delist(waiters, waiter);
    pthread_mutex_unlock(&waiters->lock);
}

void idem_waiters_sleep(idem_waiters *waiters, const idem_digest *id, int64_t until_ms)
{
    pthread_cond_t cond;
    idem_cond_init(&cond);
    idem_waiter waiter = { .id = id, .cond = &cond };

    pthread_mutex_lock(&waiters->lock);
    enlist(waiters, &waiter);
    while (!waiter.woken && idem_cond_wait_until(&cond, &waiters->lock, until_ms))
        continue;
    delist(waiters, &waiter);
    pthread_mutex_unlock(&waiters->lock);
    pthread_cond_destroy(&cond);
}

void idem_waiters_wake(idem_waiters *waiters, const idem_digest *id)
{
    if (waiters->count == 0)
        return;
    const int cancellation = idem_cancellation_off();
    pthread_mutex_lock(&waiters->lock);
    idem_waiter *waiter;
    LIST_FOREACH (waiter, &waiters->by_first_byte[id->bytes[0]], link) {
        if (!idem_digest_equal(waiter->id, id) || atomic_exchange(&waiter->woken, true))
            continue;
        if (waiter->cond)
            pthread_cond_signal(waiter->cond);
        else
            eventfd_write(waiter->wake_fd, 1);
    }
    pthread_mutex_unlock(&waiters->lock);
    idem_cancellation_restore(cancellation);
}

/*
 * A crowd shares one budget of polls, spread out at random. Whichever sees its key finish wakes
 * the others that wait for that key.
 */
int64_t idem_waiters_pause_ms(const idem_waiters *waiters, int64_t waited_ms)
{
    const uint64_t spread_ms = 2 * waiters->count / POLLS_PER_MS_MAX + 1;
    return idem_max(idem_min(1 + waited_ms / 4, LONE_PAUSE_MS_MAX),
                    (int64_t)(idem_token_new() % spread_ms));
}

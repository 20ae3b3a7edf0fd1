/* Threads and timed waits, on the clock of base/clock.h. */
#pragma once

#include <idem/idem.h>

#include <pthread.h>
#include <semaphore.h>

/* Start a thread that gets no signal but those of its own faults. */
bool idem_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

void idem_cond_init(pthread_cond_t *cond);

/* False once `deadline_ms` has come. */
bool idem_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ms);

void idem_sem_wait(sem_t *semaphore);

/* False once `deadline_ms` has come. */
bool idem_sem_wait_until(sem_t *semaphore, int64_t deadline_ms);

/* A thread that was cancelled while it waits or does I/O for idem would keep what it holds. */
static inline int idem_cancellation_off(void)
{
    int before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void idem_cancellation_restore(int before)
{
    pthread_setcancelstate(before, &before);
}

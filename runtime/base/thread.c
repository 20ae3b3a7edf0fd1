#include "base/thread.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>

bool idem_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    /* A fault whose signal is blocked kills the process without its crash reporter. */
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void idem_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool idem_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ms)
{
    const struct timespec deadline = idem_timespec(deadline_ms);
    const int cancellation = idem_cancellation_off();
    const bool woken = pthread_cond_timedwait(cond, lock, &deadline) == 0;
    idem_cancellation_restore(cancellation);
    return woken;
}

void idem_sem_wait(sem_t *semaphore)
{
    const int cancellation = idem_cancellation_off();
    while (sem_wait(semaphore) != 0)
        continue;
    idem_cancellation_restore(cancellation);
}

bool idem_sem_wait_until(sem_t *semaphore, int64_t deadline_ms)
{
    const struct timespec deadline = idem_timespec(deadline_ms);
    const int cancellation = idem_cancellation_off();
    int failed;
    do
        failed = sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline);
    while (failed && errno == EINTR);
    idem_cancellation_restore(cancellation);
    return !failed;
}

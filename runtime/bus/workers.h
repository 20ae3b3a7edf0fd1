/* Threads that do a loop's blocking work, and send the attempts back to its mailbox. */
#pragma once

#include "bus/mailbox.h"

enum { IDEM_WORK_AT_ONCE_MAX = 256 };

typedef struct idem_work {
    void (*serve)(struct idem_attempt *const *attempts, size_t count);
    size_t at_once;      /* how many attempts `serve` takes */
    size_t thread_limit; /* more start as they are needed */
    idem_mailbox *home;
} idem_work;

typedef struct idem_workers {
    idem_work work;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    idem_attempt_queue attempts;
    size_t unfinished; /* given, and not yet served */
    pthread_t *threads;
    size_t thread_count;
    bool stopping;
} idem_workers;

/* Start the first thread. Workers that are zeroed, or that failed to start, may be stopped. */
bool idem_workers_start(idem_workers *workers, const idem_work *given);
void idem_workers_stop(idem_workers *workers);

/* Whether an attempt that was given now would have to wait. */
bool idem_workers_are_busy(idem_workers *workers);

void idem_workers_give(idem_workers *workers, struct idem_attempt *const *attempts, size_t count);

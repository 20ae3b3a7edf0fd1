/* Threads that do a loop's blocking work, and send the attempts back to its mailbox. */
#pragma once

#include "bus/mailbox.h"

enum { IDEM_WORK_AT_ONCE_MAX = 256 };

typedef struct idem_work {
    /* False if they are to be left alone, since another will send them home. */
    bool (*serve)(struct idem_attempt *const *attempts, size_t count);
    size_t at_once;      /* how many attempts `serve` takes */
    size_t thread_limit; /* more start as they are needed */
    bool sheds;          /* an attempt that finds no thread goes home `turned_away` */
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
    size_t serving, sleeping; /* the other threads are on their way to the queue */
    bool woken;               /* a sleeper has been signalled, and has yet to look */
    bool stopping;
} idem_workers;

/*
 * Start the first thread, unless they shed. Workers that are zeroed, or that failed to start, may
 * be stopped.
 */
bool idem_workers_start(idem_workers *workers, const idem_work *given);
void idem_workers_stop(idem_workers *workers);

/* How many attempts they have. */
size_t idem_workers_load(idem_workers *workers);

/* Empty `attempts`, which goes through `mail_link`, into their queue. */
void idem_workers_give(idem_workers *workers, idem_attempt_queue *attempts);

/* A thread that does a loop's blocking work, and sends the jobs back to its mailbox. */
#pragma once

#include "bus/mailbox.h"

/* Does the work for some of `jobs`, at least one, and moves those to `done`. */
typedef void idem_worker_service(idem_job_queue *jobs, idem_job_queue *done);

typedef struct idem_worker {
    idem_worker_service *serve;
    idem_mailbox *home;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    idem_job_queue jobs;
    pthread_t thread;
    bool started;
    bool stopping;
} idem_worker;

/* A zeroed worker that was never started may be stopped. */
bool idem_worker_start(idem_worker *worker, idem_worker_service *serve, idem_mailbox *home);
void idem_worker_stop(idem_worker *worker);

/* Move `jobs` to the worker. */
void idem_worker_give(idem_worker *worker, idem_job_queue *jobs);

/* Jobs on their way to a loop from other threads, with a descriptor that wakes the loop. */
#pragma once

#include "bus/job.h"

typedef TAILQ_HEAD(idem_job_queue, idem_job) idem_job_queue;

typedef struct idem_mailbox {
    pthread_mutex_t lock;
    idem_job_queue jobs;
    int fd; /* an eventfd */
    atomic_bool rung;
} idem_mailbox;

/* False if there is no descriptor to be had. It is to be closed either way. */
bool idem_mailbox_open(idem_mailbox *mailbox);
void idem_mailbox_close(idem_mailbox *mailbox);

/* Move `jobs`, which may be empty, into the mailbox, and make its descriptor readable. */
void idem_mailbox_send(idem_mailbox *mailbox, idem_job_queue *jobs);

/* Move what has come to the end of `jobs`. `rung_by_others`: the descriptor has other writers. */
void idem_mailbox_receive(idem_mailbox *mailbox, idem_job_queue *jobs, bool rung_by_others);

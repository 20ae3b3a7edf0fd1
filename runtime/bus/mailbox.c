#include "bus/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool idem_mailbox_open(idem_mailbox *mailbox)
{
    *mailbox = (idem_mailbox){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    TAILQ_INIT(&mailbox->jobs);
    return mailbox->fd >= 0;
}

void idem_mailbox_close(idem_mailbox *mailbox)
{
    if (mailbox->fd >= 0)
        close(mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
}

/* The write is under the lock, or the loop could take the last job and close before it. */
void idem_mailbox_send(idem_mailbox *mailbox, idem_job_queue *jobs)
{
    pthread_mutex_lock(&mailbox->lock);
    TAILQ_CONCAT(&mailbox->jobs, jobs, link);
    if (!atomic_exchange(&mailbox->rung, true))
        eventfd_write(mailbox->fd, 1);
    pthread_mutex_unlock(&mailbox->lock);
}

void idem_mailbox_receive(idem_mailbox *mailbox, idem_job_queue *jobs, bool rung_by_others)
{
    if (!mailbox->rung && !rung_by_others)
        return;
    pthread_mutex_lock(&mailbox->lock);
    eventfd_t rings;
    eventfd_read(mailbox->fd, &rings);
    mailbox->rung = false;
    TAILQ_CONCAT(jobs, &mailbox->jobs, link);
    pthread_mutex_unlock(&mailbox->lock);
}

#include "bus/mailbox.h"

#include "base/thread.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool idem_mailbox_open(idem_mailbox *mailbox)
{
    *mailbox = (idem_mailbox){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    TAILQ_INIT(&mailbox->attempts);
    return mailbox->fd >= 0;
}

void idem_mailbox_close(idem_mailbox *mailbox)
{
    if (mailbox->fd >= 0)
        close(mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
}

/* The write is under the lock, or the loop could take the last attempt and close before it. */
void idem_mailbox_send(idem_mailbox *mailbox, struct idem_attempt *const *attempts, size_t count)
{
    const int cancellation = idem_cancellation_off();
    pthread_mutex_lock(&mailbox->lock);
    for (size_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(&mailbox->attempts, attempts[i], mail_link);
    if (!atomic_exchange(&mailbox->rung, true))
        eventfd_write(mailbox->fd, 1);
    pthread_mutex_unlock(&mailbox->lock);
    idem_cancellation_restore(cancellation);
}

void idem_mailbox_receive(idem_mailbox *mailbox, idem_attempt_queue *into, bool rung_by_others)
{
    if (!mailbox->rung && !rung_by_others)
        return;
    pthread_mutex_lock(&mailbox->lock);
    eventfd_t rings;
    eventfd_read(mailbox->fd, &rings);
    mailbox->rung = false;
    TAILQ_CONCAT(into, &mailbox->attempts, mail_link);
    pthread_mutex_unlock(&mailbox->lock);
}

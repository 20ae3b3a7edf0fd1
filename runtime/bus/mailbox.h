/* Attempts on their way to a loop from other threads, with a descriptor that wakes the loop. */
#pragma once

#include "bus/attempt_private.h"

/* Its queues go through `mail_link`. */
typedef struct idem_mailbox {
    pthread_mutex_t lock;
    idem_attempt_queue attempts;
    int fd; /* an eventfd */
    atomic_bool rung;
} idem_mailbox;

/* False if there is no descriptor to be had. It is to be closed either way. */
bool idem_mailbox_open(idem_mailbox *mailbox);
void idem_mailbox_close(idem_mailbox *mailbox);

/* Put in any number of attempts, none too, and make the descriptor readable. */
void idem_mailbox_send(idem_mailbox *mailbox, struct idem_attempt *const *attempts, size_t count);

/* Move what has come to the end of `into`. `rung_by_others`: the descriptor has other writers. */
void idem_mailbox_receive(idem_mailbox *mailbox, idem_attempt_queue *into, bool rung_by_others);

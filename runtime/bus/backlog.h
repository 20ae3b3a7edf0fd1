/* Endings that the store has not acknowledged, kept until it does. */
#pragma once

#include "bus/notices.h"
#include "bus/pool.h"
#include "bus/waiters.h"

typedef struct idem_backlog {
    idem_notices *notices;
    idem_waiters *waiters;
    pthread_mutex_t *lock;
    pthread_cond_t *changed; /* broadcast when a write comes due early */

    TAILQ_HEAD(, idem_pending_write) writes;
    atomic_size_t bytes;
    int64_t due_ms;                    /* no write is due before this */
    _Atomic uint64_t sent_ahead[1024]; /* recent owners, by their low bits; those are not listed */
} idem_backlog;

/* The fields above `writes` are already set. */
void idem_backlog_init(idem_backlog *backlog);

/* Drop every write. No other thread may be using the backlog. */
void idem_backlog_clear(idem_backlog *backlog);

/* Have the state's operation sent again. With no room, its record ends up abandoned, which is safe.
 */
void idem_backlog_add(idem_backlog *backlog, const idem_state *state);

/* Send the state's operation without waiting for the answer. False if that cannot be. */
bool idem_backlog_send_ahead(idem_backlog *backlog, const idem_state *state, idem_pool *pool);

/* Take the answer to an operation that was sent ahead. */
idem_late_answer idem_backlog_answered;

/* Whether a write is for this owner's claim; if so, it is due at once. */
bool idem_backlog_hurry(idem_backlog *backlog, uint64_t owner);

/* Send what is due by `now_ms`. One thread at a time. True if the store still lacks an ending. */
bool idem_backlog_retry(idem_backlog *backlog, idem_pool *pool, int64_t now_ms);

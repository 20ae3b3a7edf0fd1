/* Endings that the store has not acknowledged, kept until it does. */
#pragma once

#include "base/arena.h"
#include "bus/notices.h"
#include "bus/pool.h"
#include "bus/waiters.h"

typedef struct idem_backlog idem_backlog;

/* A ticket that outlives its dispatch, with its own copy of what it points to. */
typedef struct idem_chore {
    TAILQ_ENTRY(idem_chore) link;
    idem_backlog *backlog;
    size_t size;
    int64_t since_ms;
    int64_t due_ms;
    unsigned misses; /* times that a release found no claim to release */
    idem_ticket ticket;
    idem_arena memory;
    idem_error error;
    char text[];
} idem_chore;

struct idem_backlog {
    idem_notices *notices;
    idem_waiters *waiters;
    pthread_mutex_t *lock;
    pthread_cond_t *changed; /* signalled when a chore comes due early */

    TAILQ_HEAD(, idem_chore) chores;
    atomic_size_t bytes;
    int64_t due_ms;                    /* no chore is due before this */
    _Atomic uint64_t sent_ahead[1024]; /* recent owners, by their low bits; those are not listed */
};

/* The fields above `chores` are already set. */
void idem_backlog_init(idem_backlog *backlog);

/* Drop every chore. No other thread may be using the backlog. */
void idem_backlog_clear(idem_backlog *backlog);

/* NULL if memory is short or the backlog is at its limit. */
idem_chore *idem_chore_new(idem_backlog *backlog, const idem_ticket *ticket);

/* Take a chore whose operation should be sent again. */
void idem_backlog_add(idem_chore *chore);

/* Take a chore, and send it without waiting for the answer. If that cannot be, drop it: false. */
bool idem_backlog_send_ahead(idem_chore *chore, idem_pool *pool);

/* Take a chore, given its operation, that was sent ahead and is now answered. */
idem_late_answer idem_backlog_answered;

/* Whether a chore is for this owner's claim; if so, it is due at once. */
bool idem_backlog_hurry(idem_backlog *backlog, uint64_t owner);

/* Send what is due by `now_ms`. One thread at a time. True if the store still lacks an ending. */
bool idem_backlog_retry(idem_backlog *backlog, idem_pool *pool, int64_t now_ms);

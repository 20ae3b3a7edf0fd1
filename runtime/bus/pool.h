/* A bounded set of connections, and the line of callers that wait for one. */
#pragma once

#include <idem/store.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef TAILQ_HEAD(idem_request_queue, idem_request) idem_request_queue;

/* A connection, as the pool lends it. */
typedef struct idem_pooled {
    LIST_ENTRY(idem_pooled) link;
    idem_connection *connection;
    unsigned refusals;            /* calls in a row that it could not make; a new one has one */
    idem_request_queue in_flight; /* callers whose operations it has yet to answer */
    size_t sent_ahead;            /* operations in flight that no caller waits for */
} idem_pooled;

/* A caller. It is woken with a connection, or with its operations answered. */
typedef struct idem_request {
    TAILQ_ENTRY(idem_request) link;
    idem_op *const *ops;
    size_t count;
    size_t unanswered;   /* of those in flight */
    int64_t deadline_ms; /* 0 unless it has waited in line */
    bool again;          /* its answers came from a connection that proved useless */
    idem_pooled *pooled;
    sem_t wake;
} idem_request;

/* Given each operation that was sent ahead, once it is answered. */
typedef void idem_late_answer(idem_op *op);

typedef struct idem_pool_settings {
    idem_store *store;
    const idem_store_methods *methods;
    uint64_t timeout_ms;
    size_t limit;
    idem_late_answer *late_answer;
} idem_pool_settings;

typedef struct idem_pool {
    idem_pool_settings settings;
    atomic_bool distant; /* round trips are so long that callers should not wait for each other's */

    pthread_mutex_t lock;
    size_t count;
    int64_t growth_paused_until_ms;
    LIST_HEAD(, idem_pooled) idle, lent;
    idem_request_queue queue;
    int arrivals_fd; /* an eventfd, or -1 */
    bool listening;  /* a connection would take the next caller's operations along at once */
} idem_pool;

void idem_pool_init(idem_pool *pool, const idem_pool_settings *settings);
void idem_pool_destroy(idem_pool *pool);

/* In a forked child, with the lock held across the fork: start again with no connections. */
void idem_pool_forked(idem_pool *pool);

/* Give `request` a connection, or have it answered by a caller that has one. False: no memory. */
bool idem_pool_acquire(idem_pool *pool, idem_request *request);

typedef enum idem_borrowing {
    IDEM_BORROW_IF_FREE,
    IDEM_BORROW_OR_WAIT, /* within the timeout */
    IDEM_BORROW_EXTRA,   /* past the limit if need be */
} idem_borrowing;

/* A connection to oneself, from a pool that shares none; or NULL, and if it has waited, why. */
idem_pooled *idem_pool_borrow(idem_pool *pool, idem_borrowing how, idem_error *error);

/* An idle connection; with `expecting`, only one that has operations sent ahead. Or NULL. */
idem_pooled *idem_pool_borrow_idle(idem_pool *pool, bool expecting);

/*
 * `refused`: it could not make its last call. True if it was closed for that, because the pool has
 * a better one, as when descriptors or the server's sessions have run out.
 */
bool idem_pool_give_back(idem_pool *pool, idem_pooled *pooled, bool refused);

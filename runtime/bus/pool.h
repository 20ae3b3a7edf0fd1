/* A bounded set of connections. Callers that find none free share the next round trip. */
#pragma once

#include <idem/store.h>

#include <pthread.h>
#include <sys/queue.h>

/* A connection, as the pool lends it. */
typedef struct idem_line {
    LIST_ENTRY(idem_line) link;
    idem_connection *connection;
    size_t sent_ahead; /* operations whose answers are yet to be collected */
    struct idem_line *next_expecting;
} idem_line;

typedef struct idem_pool idem_pool;

/* Given each operation that was sent ahead, once it is answered. */
typedef void idem_late_answer(idem_op *op);

struct idem_pool {
    idem_store *store;
    const idem_store_methods *methods;
    uint64_t timeout_ms;
    size_t line_limit;
    idem_late_answer *late_answer;

    pthread_mutex_t lock;
    size_t line_count;
    LIST_HEAD(, idem_line) idle;
    LIST_HEAD(, idem_line) lent;
    TAILQ_HEAD(, idem_request) queue;
};

/* The fields above `lock` are already set. */
void idem_pool_init(idem_pool *pool);
void idem_pool_destroy(idem_pool *pool);

/* In a forked child, with the lock held across the fork: start again with no connections. */
void idem_pool_forked(idem_pool *pool);

/* Answer every operation within the timeout. The I/O is done on a caller's thread. */
void idem_pool_execute(idem_pool *pool, idem_op *const *ops, size_t count);

/* Send `op` without waiting for its answer. False if no connection is free to do so. */
bool idem_pool_send_ahead(idem_pool *pool, idem_op *op);

/* Collect what idle connections have of such answers. False once none is awaited. */
bool idem_pool_collect(idem_pool *pool);

/*
 * Have a connection to oneself, in a pool that does not also execute. NULL, with the cause in
 * `error`, if none comes free within the timeout.
 */
idem_line *idem_pool_borrow(idem_pool *pool, idem_error *error);
void idem_pool_give_back(idem_pool *pool, idem_line *line);

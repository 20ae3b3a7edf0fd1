/* For IDEM_TRANSACTIONAL handlers on a postgresql: store. Link with libpq yourself. */
#ifndef IDEM_POSTGRESQL_H
#define IDEM_POSTGRESQL_H

#include <idem/store.h>

#include <libpq-fe.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The session whose open transaction holds this call's claim. What the handler writes
 * through it commits with the result, or not at all. NULL outside a PostgreSQL transaction.
 *
 * Ownership: the store's, lent until the handler returns. Read every result by then. Do
 * not commit, roll back, reset or finish it; savepoints of your own are fine.
 * Threads: one at a time, and never a forked child.
 */
IDEM_API PGconn *idem_postgresql(idem_call *call);

/**
 * A handle on `bus` whose IDEM_TRANSACTIONAL commands run, as savepoints, in the transaction that
 * you have opened on `connection`. Their records commit or vanish with it, so their replies have
 * `recorded` false. idem never commits, rolls back, resets or closes the connection.
 *
 * Returns IDEM_ERR_ARGUMENT if no transaction is open, or the bus is on another kind of store.
 *
 * Ownership: it serves one transaction. As soon as that has ended, and before the bus or the
 * connection is closed, give it to idem_bus_close(), which leaves both open. It is NULL after any
 * failure. `error` may be NULL.
 * Threads: one at a time.
 */
IDEM_API idem_status idem_postgresql_join(idem_bus **joined, idem_bus *bus, PGconn *connection,
                                          idem_error *error);

/** The application's own connections, for a store to borrow. */
typedef struct idem_postgresql_pool {
    uint64_t size;

    /* An idle connection to the primary, within `timeout_ms`; or NULL, with why in `error`. */
    PGconn *(*borrow)(void *context, uint64_t timeout_ms, idem_error *error);

    /* Unless it is `reusable` it has been cut off: finish it, or reset it. */
    void (*give_back)(void *context, PGconn *connection, bool reusable);

    void *context;
    const char *parameters; /* `table` and `durability`, as in a URL: "table=billing.keys" */
} idem_postgresql_pool;

#define IDEM_POSTGRESQL_POOL_INIT IDEM_OPTIONS_INIT(idem_postgresql_pool)

/**
 * Open a store, for idem_bus_open_store(), that dials nothing. It borrows a connection for each of
 * its own steps and for each transactional handler, and leaves no setting or statement in it. The
 * connection comes back with libpq's default notice receiver, and its own notice processor. It
 * keeps an event procedure named "idem", so do not unload this library while it is open.
 *
 * Ownership: `pool` is copied, and its `context` must outlive the bus. `*store` is NULL after any
 * failure. `error` may be NULL.
 * Threads: the callbacks run on any, several at once, and may not use the bus.
 */
IDEM_API idem_status idem_postgresql_store_open_pool(idem_store **store,
                                                     const idem_postgresql_pool *pool,
                                                     idem_error *error);

#ifdef __cplusplus
}
#endif

#endif

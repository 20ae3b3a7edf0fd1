/* For IDEM_TRANSACTIONAL handlers on a sqlite: store. Link with SQLite yourself. */
#ifndef IDEM_SQLITE_H
#define IDEM_SQLITE_H

#include <idem/store.h>

#include <sqlite3.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The database whose open transaction holds this call's claim. What the handler writes
 * through it commits with the result, or not at all. NULL outside a SQLite transaction.
 *
 * Ownership: the store's, lent until the handler returns. Finalize your statements by
 * then. Do not commit, roll back or close it; savepoints of your own are fine.
 * Threads: one at a time, and never a forked child.
 */
IDEM_API sqlite3 *idem_sqlite(idem_call *call);

/**
 * A handle on `bus` whose IDEM_TRANSACTIONAL commands run, as savepoints, in the transaction that
 * you have opened on `db`. Their records commit or vanish with it, so their replies have
 * `recorded` false. idem never commits, rolls back, resets or closes the connection.
 *
 * Returns IDEM_ERR_ARGUMENT if no transaction is open, or the bus is on another database.
 *
 * Ownership: it serves one transaction. As soon as that has ended, and before the bus or the
 * connection is closed, give it to idem_bus_close(), which leaves both open. It is NULL after any
 * failure. `error` may be NULL.
 * Threads: one at a time.
 */
IDEM_API idem_status idem_sqlite_join(idem_bus **joined, idem_bus *bus, sqlite3 *db,
                                      idem_error *error);

#ifdef __cplusplus
}
#endif

#endif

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

#ifdef __cplusplus
}
#endif

#endif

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

#ifdef __cplusplus
}
#endif

#endif

/* The application's own connection, whose transaction is the outermost level. */
#pragma once

#include "store/sql/sqlite/locks.h"

idem_status idem_sqlite_adopt(idem_connection **base, idem_store *store, sqlite3 *db,
                              idem_error *error);

/* See that the transaction is still open, and has the write lock. */
int idem_sqlite_lock_joined(idem_sqlite_connection *connection, int64_t deadline_ms);

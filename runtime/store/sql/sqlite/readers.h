/* Connections that only read, so that a replay never waits for a writer. */
#pragma once

#include "store/sql/sqlite/connection.h"

bool idem_sqlite_readers_open(idem_sqlite_store *store);
void idem_sqlite_readers_close(idem_sqlite_store *store);

/*
 * Answer, from what is committed, the operations that change nothing. `open` keeps the rest, and
 * any that could not be read, for the writer.
 */
void idem_sqlite_read(idem_sqlite_store *store, idem_sql_batch *open, int64_t deadline_ms);

/*
 * The store's one connection for writing, and the group commit.
 *
 * Callers take turns at the writer. A handler that has finished may pass it on with the transaction
 * still open, and sleep until a later one commits. Batches wait in line too, but whoever commits
 * writes them all, after the last handler, so that no handler can undo them.
 */
#pragma once

#include "store/sql/sqlite/connection.h"

bool idem_sqlite_writer_open(idem_sqlite_store *store);
void idem_sqlite_writer_close(idem_sqlite_store *store);

/* In a forked child, where nobody is waiting. */
void idem_sqlite_writer_forked(idem_sqlite_store *store);

/* Apply and commit every operation in `batch`, or fail them all. */
void idem_sqlite_write(idem_sqlite_store *store, const idem_sql_batch *batch, int64_t deadline_ms);

/*
 * Wait for the writer, to run the handler of `claim`. It comes with the write lock, and is `shared`
 * if its transaction holds the work of others. False: the claim has been failed.
 */
bool idem_sqlite_take_turn(idem_sqlite_store *store, idem_op *claim, int64_t deadline_ms);

/* Take the writer if nobody has it, only to read. */
bool idem_sqlite_take_idle_writer(idem_sqlite_store *store);

/* Pass on a writer that has no transaction open. */
void idem_sqlite_pass_turn(idem_sqlite_store *store);

/*
 * Pass the writer on after a handler, and wait for its transaction to end. GRANTED: it is
 * committed. Otherwise NOT_APPLIED or UNKNOWN, with the cause in `error`. `broken`: the handler
 * ended the transaction, or left it unfit to commit.
 */
idem_verdict idem_sqlite_end_turn(idem_sqlite_store *store, bool broken, int64_t deadline_ms,
                                  idem_error *error);

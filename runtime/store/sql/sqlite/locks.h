/*
 * Waiting for SQLite's write lock, with the help of byte locks on a file beside the database.
 *
 * A transaction hides its claim, so it also locks its key's byte, which tells duplicates not to
 * wait. Byte 0 is a turnstile, which keeps a busy writer from starving the others. No record
 * depends on either: they are all written under SQLite's own lock.
 */
#pragma once

#include "store/sql/sqlite/statements.h"

int idem_sqlite_open_lock_file(idem_sqlite_connection *connection);

/* Take the key of `claim` for a caller, or else answer it: LOCKED, or a fault. */
bool idem_sqlite_lock_key(idem_sqlite_connection *caller, idem_op *claim);
void idem_sqlite_unlock_key(idem_sqlite_connection *caller);

/* Take a key for the rest of this connection's transaction, unless another has it. */
void idem_sqlite_lock_nested_key(idem_sqlite_connection *connection, const idem_digest *id);
void idem_sqlite_unlock_nested_keys(idem_sqlite_connection *connection);

bool idem_sqlite_key_is_locked(const idem_sqlite_connection *connection, const idem_digest *id);

/* Take a relay's turn at the outbox, which is `count` bytes from `first`, unless another has it. */
bool idem_sqlite_lock_outbox(const idem_sqlite_connection *connection, int64_t first,
                             int64_t count);
void idem_sqlite_unlock_outbox(const idem_sqlite_connection *connection);

/* Dial if need be, and do `step`, again while it is busy. A fork may close the database between. */
typedef int idem_sqlite_step(idem_sqlite_connection *connection, void *context);
int idem_sqlite_retry(idem_sqlite_connection *connection, int64_t deadline_ms,
                      idem_sqlite_step *step, void *context);

/* The same on an idle connection, within the store's own timeout. */
idem_status idem_sqlite_query(idem_connection *base, idem_sqlite_step *step, void *context,
                              idem_error *error);

/* Read the count of commits into the connection and the store. */
int idem_sqlite_read_commits(idem_sqlite_connection *connection, void *unused);

/* Take the write lock, unless the database has lost commits since the store opened it. */
int idem_sqlite_start_writing(idem_sqlite_connection *connection, int64_t deadline_ms);

/* Commit, or else roll back: GRANTED, NOT_APPLIED or UNKNOWN. */
idem_verdict idem_sqlite_commit(idem_sqlite_connection *connection);

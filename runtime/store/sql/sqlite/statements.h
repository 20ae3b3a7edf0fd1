/* The table, the store's SQL, and records as rows. */
#pragma once

#include "store/sql/sqlite/connection.h"

typedef enum idem_sqlite_statement {
    IDEM_SQLITE_BEGIN_READING,
    IDEM_SQLITE_BEGIN_WRITING,
    IDEM_SQLITE_COMMIT,
    IDEM_SQLITE_SAVE_CLAIM,
    IDEM_SQLITE_RELEASE_CLAIM,
    IDEM_SQLITE_UNDO_CLAIM,
    IDEM_SQLITE_SAVE_WORK,
    IDEM_SQLITE_RELEASE_WORK,
    IDEM_SQLITE_UNDO_WORK,
    IDEM_SQLITE_READ,
    IDEM_SQLITE_INSERT,
    IDEM_SQLITE_UPDATE,
    IDEM_SQLITE_DELETE,
    IDEM_SQLITE_ANY_EXPIRED,
    IDEM_SQLITE_PURGE,
    IDEM_SQLITE_PAGE,
    IDEM_SQLITE_READ_COMMITS, /* an operator's connection lacks this and the rest */
    IDEM_SQLITE_WRITE_COMMITS,
    IDEM_SQLITE_ADD_RECOVERABLE,
    IDEM_SQLITE_REMOVE_RECOVERABLE,
    IDEM_SQLITE_PURGE_RECOVERABLE,
    IDEM_SQLITE_PAGE_RECOVERABLE,
    IDEM_SQLITE_EMIT, /* this and the rest wait for their first use, as the outbox may be missing */
    IDEM_SQLITE_READ_READY,
    IDEM_SQLITE_READ_HELD,
    IDEM_SQLITE_DELETE_EVENT,
    IDEM_SQLITE_HOLD_EVENT,
    IDEM_SQLITE_COUNT_OUTBOX,
    IDEM_SQLITE_STATEMENTS
} idem_sqlite_statement;

/* A result's columns. A write's parameters have the same numbers. */
enum {
    IDEM_SQLITE_ROWID,
    IDEM_SQLITE_ID,
    IDEM_SQLITE_FORMAT,
    IDEM_SQLITE_STATE,
    IDEM_SQLITE_ATTEMPT,
    IDEM_SQLITE_OWNER,
    IDEM_SQLITE_EXPIRES_AT,
    IDEM_SQLITE_CLAIMED_AT,
    IDEM_SQLITE_LEASE_UNTIL,
    IDEM_SQLITE_FINGERPRINT,
    IDEM_SQLITE_NAME,
    IDEM_SQLITE_OUTCOME,
};

/* Find or create the table in a database that has just been opened, and prepare the statements. */
int idem_sqlite_prepare(idem_sqlite_connection *connection);

/* Prepare a statement, unless that has been done. */
int idem_sqlite_need(idem_sqlite_connection *connection, idem_sqlite_statement statement);

/* Step a statement once and reset it: SQLITE_OK, SQLITE_ROW or a failure. */
int idem_sqlite_run(idem_sqlite_connection *connection, idem_sqlite_statement statement);

/* Run a statement about one of the two savepoints of the innermost level. */
int idem_sqlite_savepoint(idem_sqlite_connection *connection, idem_sqlite_statement statement);

/* These are valid until the statement moves on. */
idem_bytes idem_sqlite_bytes(sqlite3_stmt *row, int column);
idem_record idem_sqlite_record(sqlite3_stmt *row);

void idem_sqlite_bind_record(sqlite3_stmt *write, const idem_record *record);

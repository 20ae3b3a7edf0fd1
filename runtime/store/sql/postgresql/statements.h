/* Sending the store's SQL, with its arguments in the server's binary format. */
#pragma once

#include "store/sql/postgresql/connection.h"
#include "store/sql/postgresql/rows.h"
#include "store/sql/postgresql/templates.h"

/* A statement takes those that it names. */
typedef struct idem_pg_arguments {
    idem_bytes id, fingerprint, name, outcome;
    int64_t state, attempt, owner, expires_at_ms, claimed_at_ms, lease_until_ms;
    int64_t seen_state, seen_owner, seen_expires_at_ms; /* of the row to be changed */
    int64_t lock, exclusive, limit;
    idem_bytes message, text; /* these and the rest are the outbox's */
    int64_t space, key, token, position, seconds;
} idem_pg_arguments;

/* Write the statements for the store's tables, and prepare them. */
idem_status idem_pg_compile(idem_pg_connection *connection, idem_error *error);

/* Start a pipeline. Outside a handler, dial if need be, and take the settings of `mode`. */
bool idem_pg_start(idem_pg_connection *connection, idem_pg_mode mode);

/* Sync one that was started for records. */
idem_pg_status idem_pg_commit(idem_pg_connection *connection);

/* Of a shared session, after a handler: the role that it began with, and the durability. */
void idem_pg_queue_before_commit(idem_pg_connection *connection);

/* Of a direct session. */
void idem_pg_queue_settings(idem_pg_connection *connection, idem_pg_mode mode);

size_t idem_pg_queue(idem_pg_connection *connection, idem_pg_statement statement,
                     const idem_pg_arguments *arguments, size_t count);

/* Send one statement, again if need be. The result is the connection's; NULL on failure. */
PGresult *idem_pg_run(idem_connection *base, idem_pg_statement statement,
                      const idem_pg_arguments *arguments, idem_error *error);
PGresult *idem_pg_run_text(idem_connection *base, const char *sql, const char *argument,
                           idem_error *error);

/* Make `record`, which points into `op`, the row that the arguments give. */
void idem_pg_set_record(idem_pg_arguments *arguments, const idem_op *op, const idem_record *record);

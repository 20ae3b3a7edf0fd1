/* A real database of either kind, for the tests that both stores must pass. */
#pragma once

#include <idem/idem.h>

extern const char database_kind[]; /* "sqlite" or "postgresql" */

/* Once for the whole program. */
void database_start_server(void);
void database_stop_server(void);

/* Make an empty database, and return its URL. That has a query, so "&name=value" may follow. */
const char *database_create(void);
void database_remove(void);

/* Run SQL on a connection of the test's own. Returns the last first value, or 0. */
long long database_run(const char *sql);

/* Run SQL in a handler's transaction. False if it fails, or if there is none. */
bool database_run_in(idem_call *call, const char *sql);

/* A connection that stands for the application's, and each way to begin a transaction on it. */
typedef struct database_session database_session;
extern const char *const database_openings[];
database_session *database_open(void);
void database_close(database_session *session);
bool database_run_on(database_session *session, const char *sql);
idem_status database_join(idem_bus **joined, idem_bus *bus, database_session *session,
                          idem_error *error);

/* A number that changes with every write to the table idem_records. */
long long database_write_mark(void);

/* The bytes of that table's only row, as text. */
void database_dump_row(char *text, size_t size);

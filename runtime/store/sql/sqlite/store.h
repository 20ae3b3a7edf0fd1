/* The parts of the sqlite: store. Functions that return an int return SQLite's result code. */
#pragma once

#include "store/sql/table.h"

#include <pthread.h>
#include <sqlite3.h>
#include <sys/queue.h>

typedef enum idem_sqlite_statement {
    IDEM_SQLITE_BEGIN_READING,
    IDEM_SQLITE_BEGIN_WRITING,
    IDEM_SQLITE_COMMIT,
    IDEM_SQLITE_READ,
    IDEM_SQLITE_INSERT,
    IDEM_SQLITE_UPDATE,
    IDEM_SQLITE_DELETE,
    IDEM_SQLITE_ANY_EXPIRED,
    IDEM_SQLITE_PURGE,
    IDEM_SQLITE_PAGE,
    IDEM_SQLITE_STATEMENTS
} idem_sqlite_statement;

typedef enum idem_sqlite_use {
    IDEM_SQLITE_IDLE,       /* a fork may close its database */
    IDEM_SQLITE_WORKING,    /* in idem's own code, which a fork waits for */
    IDEM_SQLITE_IN_HANDLER, /* in a user's code, which may never end */
    IDEM_SQLITE_INHERITED,  /* open in the parent process, and not to be touched */
} idem_sqlite_use;

typedef struct idem_sqlite_store {
    idem_store base;
    idem_sql_settings settings;
    char *path; /* absolute */

    pthread_mutex_t lock; /* guards what follows, and each connection's `use` and `thread` */
    pthread_cond_t changed;
    unsigned forks_waiting;
    LIST_HEAD(, idem_sqlite_connection) connections;
} idem_sqlite_store;

typedef struct idem_sqlite_connection {
    idem_connection base;
    idem_sqlite_store *store;
    LIST_ENTRY(idem_sqlite_connection) link;
    idem_sqlite_use use;
    pthread_t thread; /* the last to use it */

    sqlite3 *db; /* NULL until it is used */
    sqlite3_stmt *statements[IDEM_SQLITE_STATEMENTS];
    int lock_file; /* or -1 */
    bool creating; /* it may create the database and the table */
    idem_error error;

    unsigned depth;     /* how many handlers are running in its transaction */
    bool commit_vetoed; /* one of them tried to commit */
    bool hook_replaced; /* one of them removed the means to stop that */
    bool spoilt;        /* one of them changed it, so it is not to be used again */
} idem_sqlite_connection;

extern const idem_store_methods idem_sqlite_methods;

/* connection.c. A failure leaves its message in the connection's `error`. */

int idem_sqlite_dial(idem_sqlite_connection *connection);
void idem_sqlite_hang_up(idem_sqlite_connection *connection);

/* Keep the message behind `code`, unless it is a success. Returns `code`. */
int idem_sqlite_note(idem_sqlite_connection *connection, int code);

/* Step a statement once and reset it: SQLITE_OK, SQLITE_ROW or a failure. */
int idem_sqlite_run(idem_sqlite_connection *connection, idem_sqlite_statement statement);
int idem_sqlite_run_text(idem_sqlite_connection *connection, const char *sql);

/* Run a query, and copy its first value to `value`, which is left alone if there is none. */
int idem_sqlite_ask(idem_sqlite_connection *connection, const char *sql, char value[static 32]);

void idem_sqlite_roll_back(idem_sqlite_connection *connection);

/* Commit, or else roll back: GRANTED, NOT_APPLIED or UNKNOWN. */
idem_verdict idem_sqlite_commit(idem_sqlite_connection *connection);

/* locks.c */

int idem_sqlite_open_lock_file(idem_sqlite_connection *connection);

/* Take the key for this connection, unless another has it. */
bool idem_sqlite_take_key(const idem_sqlite_connection *connection, const idem_digest *id);
bool idem_sqlite_key_is_taken(const idem_sqlite_connection *connection, const idem_digest *id);
void idem_sqlite_give_keys(const idem_sqlite_connection *connection);

/*
 * These dial if need be, and try again while the database is busy. A fork may close it between
 * tries. `reader` and `excuse` may be NULL; an excuse ends the wait with SQLITE_DONE.
 */
typedef int idem_sqlite_reader(idem_sqlite_connection *connection, void *context);
int idem_sqlite_read(idem_sqlite_connection *connection, int64_t deadline_ms,
                     idem_sqlite_reader *reader, void *context);

typedef bool idem_sqlite_excuse(idem_sqlite_connection *connection, void *context);
int idem_sqlite_start_writing(idem_sqlite_connection *connection, int64_t deadline_ms,
                              idem_sqlite_excuse *excuse, void *context);

/* fork.c */

/* Leaving IDEM_SQLITE_IDLE waits for any fork that is under way. */
void idem_sqlite_set_use(idem_sqlite_connection *connection, idem_sqlite_use use);
void idem_sqlite_forking(idem_store *base, idem_fork_phase phase);

/* Whether this process has the database open without the locks that SQLite believes it holds. */
bool idem_sqlite_is_inherited(const char *path);

/* records.c */

/* Decide `op`, and make its change. Given `wanted`, only tell whether it needs one. */
int idem_sqlite_apply(idem_sqlite_connection *connection, idem_op *op, bool *wanted);

void idem_sqlite_fail(const idem_sqlite_connection *connection, idem_op *op, idem_verdict verdict);

/* idem_sqlite_read() on an idle connection, within the store's own timeout. */
idem_status idem_sqlite_query(idem_sqlite_connection *connection, idem_sqlite_reader *reader,
                              void *context, idem_error *error);

void idem_sqlite_execute(idem_connection *base, idem_op *const *ops, size_t count,
                         uint64_t timeout_ms);
idem_status idem_sqlite_purge(idem_connection *base, size_t limit, size_t *removed,
                              idem_error *error);
idem_status idem_sqlite_list(idem_connection *base, idem_record_visitor *visit, void *context,
                             idem_error *error);

/* transaction.c */

/* Set the hooks that keep handlers in bounds, on a database that was just opened. */
void idem_sqlite_guard(idem_sqlite_connection *connection);

void idem_sqlite_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms);
void idem_sqlite_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms);

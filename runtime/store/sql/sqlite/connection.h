/*
 * Open databases, and keeping them out of forked children. In every layer of this store, an int is
 * SQLite's result code, and a failure leaves its message in the connection's `error`.
 */
#pragma once

#include "base/hashtable.h"
#include "store/sql/table.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/types.h>

typedef enum idem_sqlite_use {
    IDEM_SQLITE_IDLE,       /* a fork may close its database */
    IDEM_SQLITE_WORKING,    /* in idem's own code, which a fork waits for */
    IDEM_SQLITE_IN_HANDLER, /* in a user's code, which may never end */
    IDEM_SQLITE_INHERITED,  /* open in the parent process, and not to be touched */
} idem_sqlite_use;

#define IDEM_SQLITE_STAYED_LOCKED \
    "timed out while another connection kept the SQLite database locked"
#define IDEM_SQLITE_OPEN_ACROSS_FORK \
    "a connection to the SQLite database was open across fork(), which can lose records; close " \
    "it, and end transactional handlers, before forking"

enum { IDEM_SQLITE_READERS = 8, IDEM_SQLITE_STATEMENTS_MAX = 32 };

typedef struct idem_sqlite_store {
    idem_store base;
    idem_sql_settings settings;
    char *path;              /* absolute */
    bool creating;           /* while the store opens: a missing database or table is made */
    int file;                /* the database that it opened, held so that no other gets its inode */
    _Atomic int64_t commits; /* the most that the database is known to have counted */

    /* Dispatches use these. The bus's own connections open the database only for upkeep. */
    struct idem_sqlite_connection *writer, *readers[IDEM_SQLITE_READERS];

    pthread_mutex_t lock; /* guards what follows, and each connection's `use`, `thread`, `lent` */
    pthread_cond_t changed;
    unsigned forks_waiting;
    LIST_HEAD(, idem_sqlite_connection) connections;
    struct idem_sqlite_turns *turns; /* at the writer */
    pthread_cond_t reader_free;
    idem_hashtable keys; /* the connections that hold one */
    int keys_file;       /* the lock file through which they do, or -1 */
} idem_sqlite_store;

typedef struct idem_sqlite_connection {
    idem_connection base;
    idem_sqlite_store *store;
    LIST_ENTRY(idem_sqlite_connection) link;
    idem_sqlite_use use;
    pthread_t thread; /* the last to use it */
    bool lent;        /* a reader that is in use */
    int64_t key;      /* the lock number of its caller's key */
    bool has_turn;    /* its caller's handler is running on the writer */

    sqlite3 *db; /* NULL until it is used */
    sqlite3_stmt *statements[IDEM_SQLITE_STATEMENTS_MAX];
    int lock_file;       /* or -1 */
    _Atomic ino_t log;   /* the write-ahead log that it has open */
    int log_pages;       /* after its last commit */
    int64_t commits;     /* before its open transaction */
    uint8_t purge_start; /* the first byte of the recoverable ids to look over next */
    idem_error error;

    bool shared;        /* its transaction holds the work of handlers that have finished */
    bool locks_keys;    /* of nested dispatches, until that ends */
    bool joined;        /* `db` is the application's, and counts as the first of the handlers */
    unsigned depth;     /* how many handlers are running in its transaction */
    bool commit_vetoed; /* one of them tried to commit */
    bool hook_replaced; /* one of them removed the means to stop that */
    bool dirty;         /* one of them changed it, so it is not to be used again */
} idem_sqlite_connection;

/* The connection that has the transaction which `base` has begun or joined. */
static inline idem_sqlite_connection *idem_sqlite_transacting(idem_connection *base)
{
    idem_sqlite_connection *const caller = (idem_sqlite_connection *)base;
    return caller->joined ? caller : caller->store->writer;
}

idem_connection *idem_sqlite_connect(idem_store *base);
void idem_sqlite_disconnect(idem_connection *base, bool inherited);
void idem_sqlite_forking(idem_store *base, idem_fork_phase phase);

/* Leaving IDEM_SQLITE_IDLE waits for any fork that is under way. */
void idem_sqlite_set_use(idem_sqlite_connection *connection, idem_sqlite_use use);

int idem_sqlite_open_database(idem_sqlite_connection *connection);

/* Fail if the database, or its log, is no longer the file that the connection has open. */
int idem_sqlite_check_files(idem_sqlite_connection *connection);

void idem_sqlite_close(idem_sqlite_connection *connection);

/* Set the hooks that stop a handler's commit and automatic checkpoints. False: it could commit. */
bool idem_sqlite_guard(idem_sqlite_connection *connection);

/* Keep the message behind `code`, unless it is a success. Returns `code`. */
int idem_sqlite_result(idem_sqlite_connection *connection, int code);
int idem_sqlite_refuse(idem_sqlite_connection *connection, const char *problem);

/* Run SQL made by sqlite3_mprintf(). `value`, if given, gets the first of a row, if there is one.
 */
int idem_sqlite_exec(idem_sqlite_connection *connection, char value[32], const char *format, ...);

void idem_sqlite_roll_back(idem_sqlite_connection *connection);

#include "store/sql/sqlite/connection.h"

#include "base/clock.h"
#include "base/thread.h"
#include "store/sql/sqlite/inherited.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A handler may be waiting for the forking thread, so the wait for it must end. */
enum { HANDLER_TIMEOUT_MS = 1000 };

int idem_sqlite_result(idem_sqlite_connection *connection, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return code;
    const bool described = connection->db && sqlite3_errcode(connection->db) == code;
    idem_error_set(&connection->error, IDEM_ERR_STORE, "SQLite: %s",
                   described ? sqlite3_errmsg(connection->db) : sqlite3_errstr(code));
    return code;
}

int idem_sqlite_refuse(idem_sqlite_connection *connection, const char *problem)
{
    idem_error_set(&connection->error, IDEM_ERR_STORE, "%s: %s", problem, connection->store->path);
    return SQLITE_CANTOPEN;
}

static int copy_value(void *value, int count, char **values, char **names)
{
    (void)count, (void)names;
    snprintf(value, 32, "%s", values[0] ? values[0] : "");
    return 0;
}

int idem_sqlite_exec(idem_sqlite_connection *connection, char value[32], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *const sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    const int code = sql ? sqlite3_exec(connection->db, sql, value ? copy_value : NULL, value, NULL)
                         : SQLITE_NOMEM;
    sqlite3_free(sql);
    return idem_sqlite_result(connection, code);
}

void idem_sqlite_roll_back(idem_sqlite_connection *connection)
{
    if (connection->db && !connection->joined && !sqlite3_get_autocommit(connection->db))
        sqlite3_exec(connection->db, "ROLLBACK", NULL, NULL, NULL);
}

/* A veto turns the commit into a rollback. That covers the writes that follow a rollback too. */
static int veto_commit(void *context)
{
    idem_sqlite_connection *const connection = context;
    connection->commit_vetoed |= connection->depth > 0;
    return connection->depth > 0;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    (void)first, (void)trigger;
    idem_sqlite_connection *const connection = context;
    if (connection->depth == 0)
        return SQLITE_OK;
    /* With a write-ahead log, a commit to two files is not atomic. */
    if (action == SQLITE_ATTACH)
        return SQLITE_DENY;
    connection->dirty |= (action == SQLITE_PRAGMA && second) ||
                         (action == SQLITE_INSERT && database && strcmp(database, "temp") == 0);
    return SQLITE_OK;
}

static int count_log_pages(void *connection, sqlite3 *db, const char *database, int pages)
{
    (void)db, (void)database;
    ((idem_sqlite_connection *)connection)->log_pages = pages;
    return SQLITE_OK;
}

bool idem_sqlite_guard(idem_sqlite_connection *connection)
{
    sqlite3_wal_hook(connection->db, count_log_pages, connection);
    return sqlite3_commit_hook(connection->db, veto_commit, connection) == connection;
}

static int configure(idem_sqlite_connection *connection)
{
    const idem_sql_settings *const settings = &connection->store->settings;
    idem_sqlite_guard(connection);
    sqlite3_set_authorizer(connection->db, authorize, connection);
    int code = idem_sqlite_exec(connection, NULL,
                                "PRAGMA synchronous = %s; PRAGMA foreign_keys = ON; "
                                "PRAGMA journal_size_limit = 67108864",
                                settings->relaxed ? "NORMAL" : "FULL");
    if (code != SQLITE_OK || settings->inspect)
        return code;
    if (sqlite3_db_readonly(connection->db, "main"))
        return idem_sqlite_refuse(connection, "the SQLite database cannot be written");
    char mode[32] = "";
    code = idem_sqlite_exec(connection, mode, "PRAGMA journal_mode = WAL");
    if (code == SQLITE_OK && strcmp(mode, "wal") != 0)
        return idem_sqlite_refuse(connection,
                                  "SQLite cannot keep a write-ahead log for the database");
    return code;
}

static const char replaced[] = "the SQLite database was deleted or replaced while the bus was open";

/* Once a file's times have been read, Linux renews them at its next write, which slows the sync. */
static ino_t find_log(const idem_sqlite_connection *connection)
{
    struct statx log;
    const char *const path = sqlite3_filename_wal(sqlite3_db_filename(connection->db, "main"));
    return statx(AT_FDCWD, path, 0, STATX_INO, &log) == 0 ? (ino_t)log.stx_ino : 0;
}

int idem_sqlite_check_files(idem_sqlite_connection *connection)
{
    int moved = 0;
    sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    const ino_t log = find_log(connection);
    connection->log = connection->log ? connection->log : log;
    return moved || log != connection->log ? idem_sqlite_refuse(connection, replaced) : SQLITE_OK;
}

/* Whether a new connection has found the store's file, and the log that the others have open. */
static bool has_same_files(const idem_sqlite_connection *connection)
{
    idem_sqlite_store *const store = connection->store;
    struct stat first, now;
    bool same =
        fstat(store->file, &first) != 0 ||
        (stat(store->path, &now) == 0 && now.st_ino == first.st_ino && now.st_dev == first.st_dev);
    pthread_mutex_lock(&store->lock);
    const idem_sqlite_connection *other;
    LIST_FOREACH (other, &store->connections, link) {
        const ino_t log = other->log; /* 0 from just before it closes, which may delete the log */
        same = same && (log == 0 || log == find_log(connection) || log != other->log);
    }
    pthread_mutex_unlock(&store->lock);
    return same;
}

int idem_sqlite_open_database(idem_sqlite_connection *connection)
{
    const idem_sqlite_store *const store = connection->store;
    if (idem_sqlite_is_inherited(store->path))
        return idem_sqlite_refuse(connection, IDEM_SQLITE_OPEN_ACROSS_FORK);
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE |
                      (store->creating ? SQLITE_OPEN_CREATE : 0);
    const int code = sqlite3_open_v2(store->path, &connection->db, flags, NULL);
    if (code == SQLITE_OK)
        return has_same_files(connection) ? configure(connection)
                                          : idem_sqlite_refuse(connection, replaced);
    const int cause = sqlite3_system_errno(connection->db);
    idem_error_set(&connection->error, IDEM_ERR_STORE, "cannot open the SQLite database (%s): %s",
                   cause ? strerror(cause) : sqlite3_errstr(code), store->path);
    return code;
}

void idem_sqlite_close(idem_sqlite_connection *connection)
{
    /* A statement that a handler never finalized delays the close, but must not keep the lock. */
    idem_sqlite_roll_back(connection);
    for (size_t i = 0; i < IDEM_SQLITE_STATEMENTS_MAX; i++) {
        sqlite3_finalize(connection->statements[i]);
        connection->statements[i] = NULL;
    }
    if (connection->joined)
        connection->db = NULL;
    if (connection->db) {
        /* Its log must not be copied into a database that has been restored since. */
        if (connection->log && idem_sqlite_check_files(connection) != SQLITE_OK)
            sqlite3_db_config(connection->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_commit_hook(connection->db, NULL, NULL);
        sqlite3_set_authorizer(connection->db, NULL, NULL);
    }
    connection->log = 0;
    sqlite3_close_v2(connection->db);
    connection->db = NULL;
    connection->dirty = false;
}

idem_connection *idem_sqlite_connect(idem_store *base)
{
    idem_sqlite_store *const store = (idem_sqlite_store *)base;
    idem_sqlite_connection *const connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (idem_sqlite_connection){ .base.store = base, .store = store, .lock_file = -1 };
    pthread_mutex_lock(&store->lock);
    LIST_INSERT_HEAD(&store->connections, connection, link);
    pthread_mutex_unlock(&store->lock);
    return &connection->base;
}

void idem_sqlite_disconnect(idem_connection *base, bool inherited)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    idem_sqlite_store *const store = connection->store;
    pthread_mutex_lock(&store->lock);
    /* Even closing a parent's database would write to the log that it is using. */
    if (!inherited && connection->use != IDEM_SQLITE_INHERITED)
        idem_sqlite_close(connection);
    if (connection->lock_file >= 0)
        close(connection->lock_file);
    LIST_REMOVE(connection, link);
    pthread_mutex_unlock(&store->lock);
    free(connection);
}

/* Such a thread cannot wait for a fork, which is waiting for it. */
static bool is_in_handler(const idem_sqlite_store *store)
{
    return store->writer->use == IDEM_SQLITE_IN_HANDLER &&
           pthread_equal(store->writer->thread, pthread_self());
}

void idem_sqlite_set_use(idem_sqlite_connection *connection, idem_sqlite_use use)
{
    idem_sqlite_store *const store = connection->store;
    pthread_mutex_lock(&store->lock);
    while (connection->use == IDEM_SQLITE_IDLE && store->forks_waiting > 0 && !is_in_handler(store))
        pthread_cond_wait(&store->changed, &store->lock);
    connection->use = use;
    connection->thread = pthread_self();
    if (store->forks_waiting > 0)
        pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

static bool others_are(const idem_sqlite_store *store, idem_sqlite_use use)
{
    const idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (connection->use == use && !pthread_equal(connection->thread, pthread_self()))
            return true;
    return false;
}

/* Returns with the store locked, so that nothing opens until the fork is over. */
static void close_before_fork(idem_sqlite_store *store)
{
    const int64_t deadline_ms = idem_now_ms() + HANDLER_TIMEOUT_MS;
    pthread_mutex_lock(&store->lock);
    store->forks_waiting++;
    while (others_are(store, IDEM_SQLITE_WORKING) ||
           (others_are(store, IDEM_SQLITE_IN_HANDLER) && idem_now_ms() < deadline_ms))
        idem_cond_wait_until(&store->changed, &store->lock,
                             idem_now_ms() + HANDLER_TIMEOUT_MS / 10);
    idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (connection->use == IDEM_SQLITE_IDLE && !connection->joined)
            idem_sqlite_close(connection);
}

static void start_child(idem_sqlite_store *store)
{
    idem_sqlite_connection *connection;
    LIST_FOREACH (connection, &store->connections, link) {
        /* A copy of this descriptor would keep a dead parent's keys locked. */
        if (connection->lock_file >= 0)
            close(connection->lock_file);
        connection->lock_file = -1;
        connection->lent = false;
        if (connection->use != IDEM_SQLITE_IDLE || connection->joined)
            connection->use = IDEM_SQLITE_INHERITED;
    }
    if (store->keys_file >= 0)
        close(store->keys_file);
    store->keys_file = -1;
    idem_hashtable_clear(&store->keys);
    store->forks_waiting = 0;
    idem_cond_init(&store->changed); /* their waiters stayed in the parent */
    idem_cond_init(&store->reader_free);
}

void idem_sqlite_forking(idem_store *base, idem_fork_phase phase)
{
    idem_sqlite_store *const store = (idem_sqlite_store *)base;
    if (phase == IDEM_FORK_BEFORE) {
        close_before_fork(store);
        return;
    }
    if (phase == IDEM_FORK_CHILD) {
        start_child(store);
    } else {
        store->forks_waiting--;
        pthread_cond_broadcast(&store->changed);
    }
    pthread_mutex_unlock(&store->lock);
}

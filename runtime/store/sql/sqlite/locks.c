#include "store/sql/sqlite/locks.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TURNSTILE = 0,
    TURNSTILE_TIMEOUT_MS = 250, /* its holder may be a stopped process */
    PAUSE_MIN_US = 100,
    PAUSE_MAX_US = 2000,
    CHECKPOINT_PAGES = 1000,
};

/* False, with the cause in `error`, if `*file` is -1 where that matters. */
static bool open_lock_file(const idem_sqlite_store *store, int *file, idem_error *error)
{
    /* With any symbolic link followed, every process comes to the same name. */
    char resolved[PATH_MAX], path[PATH_MAX + sizeof "-idem"];
    const char *const database = realpath(store->path, resolved) ? resolved : store->path;
    snprintf(path, sizeof path, "%s-idem", database);
    const bool inspect = store->settings.inspect;

    /* Whoever can write the database must be able to open it, whatever this process's umask. */
    struct stat like;
    *file = -1;
    if (!inspect && stat(database, &like) == 0)
        *file = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, like.st_mode & 0666);
    if (*file < 0)
        *file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    else if (fchmod(*file, like.st_mode & 0666) == 0)
        (void)!fchown(*file, geteuid() == 0 ? like.st_uid : (uid_t)-1, like.st_gid);

    if (*file >= 0 || inspect)
        return true;
    idem_error_set(error, IDEM_ERR_STORE, "cannot open the lock file (%s): %s", strerror(errno),
                   path);
    return false;
}

int idem_sqlite_open_lock_file(idem_sqlite_connection *connection)
{
    return open_lock_file(connection->store, &connection->lock_file, &connection->error)
               ? SQLITE_OK
               : SQLITE_CANTOPEN;
}

/* These locks belong to the open file, not the process, so they keep connections apart too. */
static bool set_lock(int file, short type, int64_t start, int64_t length)
{
    struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length };
    return fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static int64_t number_of(const idem_sqlite_connection *connection, const idem_digest *id)
{
    return idem_sql_lock_number(connection->store->settings.table, id);
}

static bool holds_key(const void *caller, const void *key)
{
    return ((const idem_sqlite_connection *)caller)->key == *(const int64_t *)key;
}

static idem_hashtable_slot *find_holder(const idem_sqlite_connection *caller)
{
    return idem_hashtable_find(&caller->store->keys, (uint64_t)caller->key, &caller->key,
                               holds_key);
}

/* The store's callers share one open file, so a table keeps them apart. */
static idem_verdict add_holder(idem_sqlite_connection *caller, idem_error *error)
{
    idem_sqlite_store *const store = caller->store;
    if (find_holder(caller))
        return IDEM_VERDICT_LOCKED;
    if (store->keys_file < 0 && !open_lock_file(store, &store->keys_file, error))
        return IDEM_VERDICT_NOT_APPLIED;
    if (idem_hashtable_add(&store->keys, (uint64_t)caller->key, caller))
        return IDEM_VERDICT_GRANTED;
    idem_error_no_memory(error);
    return IDEM_VERDICT_NOT_APPLIED;
}

bool idem_sqlite_lock_key(idem_sqlite_connection *caller, idem_op *claim)
{
    idem_sqlite_store *const store = caller->store;
    caller->key = number_of(caller, &claim->id);
    pthread_mutex_lock(&store->lock);
    claim->verdict = add_holder(caller, claim->error);
    pthread_mutex_unlock(&store->lock);
    if (claim->verdict == IDEM_VERDICT_GRANTED &&
        !set_lock(store->keys_file, F_WRLCK, caller->key, 1)) {
        idem_sqlite_unlock_key(caller);
        claim->verdict = IDEM_VERDICT_LOCKED;
    }
    return claim->verdict == IDEM_VERDICT_GRANTED;
}

void idem_sqlite_unlock_key(idem_sqlite_connection *caller)
{
    idem_sqlite_store *const store = caller->store;
    set_lock(store->keys_file, F_UNLCK, caller->key, 1);
    pthread_mutex_lock(&store->lock);
    idem_hashtable_remove(&store->keys, find_holder(caller));
    pthread_mutex_unlock(&store->lock);
}

void idem_sqlite_lock_nested_key(idem_sqlite_connection *connection, const idem_digest *id)
{
    connection->locks_keys |=
        set_lock(connection->lock_file, F_WRLCK, number_of(connection, id), 1);
}

void idem_sqlite_unlock_nested_keys(idem_sqlite_connection *connection)
{
    if (connection->locks_keys)
        set_lock(connection->lock_file, F_UNLCK, TURNSTILE + 1, 0);
    connection->locks_keys = false;
}

bool idem_sqlite_key_is_locked(const idem_sqlite_connection *connection, const idem_digest *id)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number_of(connection, id), .l_len = 1
    };
    return fcntl(connection->lock_file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool idem_sqlite_lock_outbox(const idem_sqlite_connection *connection, int64_t first, int64_t count)
{
    return set_lock(connection->lock_file, F_WRLCK, first, count);
}

void idem_sqlite_unlock_outbox(const idem_sqlite_connection *connection)
{
    set_lock(connection->lock_file, F_UNLCK, TURNSTILE + 1, 0);
}

static int dial(idem_sqlite_connection *connection)
{
    int code = idem_sqlite_open_database(connection);
    if (code == SQLITE_OK)
        code = idem_sqlite_prepare(connection);
    if (code == SQLITE_OK)
        code = idem_sqlite_check_files(connection);
    if (code == SQLITE_OK && connection->lock_file < 0)
        code = idem_sqlite_open_lock_file(connection);
    if (code != SQLITE_OK)
        idem_sqlite_close(connection);
    return code;
}

int idem_sqlite_retry(idem_sqlite_connection *connection, int64_t deadline_ms,
                      idem_sqlite_step *step, void *context)
{
    for (int64_t pause_us = PAUSE_MIN_US;; pause_us = idem_min(pause_us * 17 / 16, PAUSE_MAX_US)) {
        int code = connection->db ? SQLITE_OK : dial(connection);
        if (code == SQLITE_OK && step)
            code = step(connection, context);
        if ((code & 0xff) != SQLITE_BUSY)
            return code;
        if (idem_now_ms() >= deadline_ms)
            return idem_sqlite_refuse(connection, IDEM_SQLITE_STAYED_LOCKED);
        /* A fork may pass meanwhile, since the lock may be the forking thread's. */
        idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
        usleep((useconds_t)pause_us);
        idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    }
}

idem_status idem_sqlite_query(idem_connection *base, idem_sqlite_step *step, void *context,
                              idem_error *error)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)connection->store->settings.timeout_ms;
    idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    const int code = idem_sqlite_retry(connection, deadline_ms, step, context);
    idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
    return code == SQLITE_OK
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

/* Only a restored backup lowers the count. That is final, as other processes may raise it again. */
int idem_sqlite_read_commits(idem_sqlite_connection *connection, void *unused)
{
    (void)unused;
    sqlite3_stmt *const read = connection->statements[IDEM_SQLITE_READ_COMMITS];
    const int code = idem_sqlite_result(connection, sqlite3_step(read));
    connection->commits = sqlite3_column_int64(read, 0);
    sqlite3_reset(read);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return code;
    const bool restored = connection->commits < connection->store->commits;
    connection->store->commits = restored ? INT64_MAX : connection->commits;
    return restored ? idem_sqlite_refuse(
                          connection,
                          "the SQLite database was restored from a backup while the bus was open")
                    : SQLITE_OK;
}

typedef struct writer {
    int64_t barge_ms; /* when it stops waiting for the turnstile */
    bool is_next;
} writer;

static int try_to_write(idem_sqlite_connection *connection, void *context)
{
    writer *const self = context;
    self->is_next = self->is_next || set_lock(connection->lock_file, F_WRLCK, TURNSTILE, 1);
    return self->is_next || idem_now_ms() >= self->barge_ms
               ? idem_sqlite_run(connection, IDEM_SQLITE_BEGIN_WRITING)
               : SQLITE_BUSY;
}

int idem_sqlite_start_writing(idem_sqlite_connection *connection, int64_t deadline_ms)
{
    const int64_t now_ms = idem_now_ms();
    writer self = { .barge_ms =
                        idem_min(now_ms + TURNSTILE_TIMEOUT_MS, (now_ms + deadline_ms) / 2) };
    int code = idem_sqlite_retry(connection, deadline_ms, try_to_write, &self);
    if (self.is_next)
        set_lock(connection->lock_file, F_UNLCK, TURNSTILE, 1);
    if (code == SQLITE_OK)
        code = idem_sqlite_check_files(connection);
    if (code == SQLITE_OK && !connection->store->settings.inspect) {
        code = idem_sqlite_read_commits(connection, NULL);
        sqlite3_bind_int64(connection->statements[IDEM_SQLITE_WRITE_COMMITS], 1,
                           connection->commits + 1);
        code = code == SQLITE_OK ? idem_sqlite_run(connection, IDEM_SQLITE_WRITE_COMMITS) : code;
    }
    if (code != SQLITE_OK)
        idem_sqlite_roll_back(connection);
    return code;
}

/*
 * Before 3.51.3, SQLite can lose a commit that resets the log while a checkpoint is starting. So
 * one connection keeps every writer out while another checkpoints. If a writer is in already, the
 * checkpoint falls to it.
 */
static void checkpoint(idem_sqlite_connection *connection)
{
    sqlite3 *other = NULL;
    if (idem_sqlite_run(connection, IDEM_SQLITE_BEGIN_WRITING) == SQLITE_OK &&
        idem_sqlite_check_files(connection) == SQLITE_OK &&
        sqlite3_open_v2(connection->store->path, &other,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_PRIVATECACHE, NULL) == SQLITE_OK) {
        sqlite3_db_config(other, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_exec(other, "PRAGMA synchronous = FULL; PRAGMA wal_checkpoint", NULL, NULL, NULL);
    }
    sqlite3_close(other);
    idem_sqlite_roll_back(connection);
}

idem_verdict idem_sqlite_commit(idem_sqlite_connection *connection)
{
    const int code = idem_sqlite_run(connection, IDEM_SQLITE_COMMIT) & 0xff;
    if (code == SQLITE_OK) {
        /* If this fails, a later writer has seen the commit already. */
        atomic_compare_exchange_strong(&connection->store->commits, &connection->commits,
                                       connection->commits + 1);
        if (connection->log_pages >= CHECKPOINT_PAGES)
            checkpoint(connection);
        return IDEM_VERDICT_GRANTED;
    }
    idem_sqlite_roll_back(connection);
    /* After any other failure the log may hold the whole transaction, for a recovery to find. */
    return code == SQLITE_CONSTRAINT || code == SQLITE_BUSY || code == SQLITE_FULL
               ? IDEM_VERDICT_NOT_APPLIED
               : IDEM_VERDICT_UNKNOWN;
}

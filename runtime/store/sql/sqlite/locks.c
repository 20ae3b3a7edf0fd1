/*
 * Waiting for SQLite's write lock, with the help of byte locks on a file beside the database.
 *
 * A transaction hides its claim, so it also locks its key's byte, which tells duplicates not to
 * wait. Byte 0 is a turnstile, which keeps a busy writer from starving the others. No record
 * depends on either: they are all written under SQLite's own lock.
 */
#include "store/sql/sqlite/store.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TURNSTILE = 0,
    TURNSTILE_PATIENCE_MS = 250, /* its holder may be a stopped process */
    PAUSE_MIN_US = 100,
    PAUSE_MAX_US = 2000,
};

int idem_sqlite_open_lock_file(idem_sqlite_connection *connection)
{
    if (connection->lock_file >= 0)
        return SQLITE_OK;
    /* SQLite has followed any symbolic link, so every process comes to the same name. */
    const char *const database = sqlite3_db_filename(connection->db, "main");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-idem", database);
    const bool inspect = connection->store->settings.inspect;

    /* Whoever can write the database must be able to open it, whatever this process's umask. */
    struct stat like;
    int file = -1;
    if (!inspect && stat(database, &like) == 0)
        file = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, like.st_mode & 0666);
    if (file < 0)
        file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    else if (fchmod(file, like.st_mode & 0666) == 0)
        (void)!fchown(file, geteuid() == 0 ? like.st_uid : (uid_t)-1, like.st_gid);

    connection->lock_file = file;
    if (file >= 0 || inspect)
        return SQLITE_OK;
    idem_error_set(&connection->error, IDEM_ERR_STORE, "cannot open the lock file (%s): %s",
                   strerror(errno), path);
    return SQLITE_CANTOPEN;
}

/* These locks belong to the open file, not the process, so they keep threads apart too. */
static bool set_lock(const idem_sqlite_connection *connection, short type, int64_t start,
                     int64_t length)
{
    struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length };
    return fcntl(connection->lock_file, F_OFD_SETLK, &lock) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static int64_t byte_of(const idem_sqlite_connection *connection, const idem_digest *id)
{
    return idem_sql_lock_number(connection->store->settings.table, id);
}

bool idem_sqlite_take_key(const idem_sqlite_connection *connection, const idem_digest *id)
{
    return set_lock(connection, F_WRLCK, byte_of(connection, id), 1);
}

bool idem_sqlite_key_is_taken(const idem_sqlite_connection *connection, const idem_digest *id)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte_of(connection, id), .l_len = 1
    };
    return fcntl(connection->lock_file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void idem_sqlite_give_keys(const idem_sqlite_connection *connection)
{
    set_lock(connection, F_UNLCK, TURNSTILE + 1, 0);
}

/* Sleep a little, letting a fork pass: the lock may be the forking thread's. False: time is up. */
static bool pause_for_lock(idem_sqlite_connection *connection, int64_t waited_ms,
                           int64_t deadline_ms)
{
    if (idem_now_ms() >= deadline_ms) {
        idem_error_set(&connection->error, IDEM_ERR_STORE,
                       "timed out: another connection keeps the SQLite database locked");
        return false;
    }
    const int64_t pause_us = PAUSE_MIN_US + waited_ms * 1000 / 16;
    idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
    usleep((useconds_t)(pause_us < PAUSE_MAX_US ? pause_us : PAUSE_MAX_US));
    idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    return true;
}

static bool is_busy(int code)
{
    return (code & 0xff) == SQLITE_BUSY;
}

int idem_sqlite_read(idem_sqlite_connection *connection, int64_t deadline_ms,
                     idem_sqlite_reader *reader, void *context)
{
    for (int64_t pauses = 0;; pauses++) {
        int code = connection->db ? SQLITE_OK : idem_sqlite_dial(connection);
        if (code == SQLITE_OK && reader)
            code = reader(connection, context);
        if (!is_busy(code) || !pause_for_lock(connection, pauses, deadline_ms))
            return code;
    }
}

static int try_to_write(idem_sqlite_connection *connection)
{
    int moved = 0;
    sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (!moved)
        return idem_sqlite_run(connection, IDEM_SQLITE_BEGIN_WRITING);
    idem_error_set(&connection->error, IDEM_ERR_STORE,
                   "the SQLite database was deleted or replaced while open: %s",
                   connection->store->path);
    return SQLITE_READONLY_DBMOVED;
}

int idem_sqlite_start_writing(idem_sqlite_connection *connection, int64_t deadline_ms,
                              idem_sqlite_excuse *excuse, void *context)
{
    const int64_t start_ms = idem_now_ms();
    bool is_next = false;
    int code;
    int64_t waited_ms = 0;
    do {
        code = connection->db ? SQLITE_OK : idem_sqlite_dial(connection);
        if (code == SQLITE_OK) {
            is_next = is_next || set_lock(connection, F_WRLCK, TURNSTILE, 1);
            const int64_t now_ms = idem_now_ms();
            waited_ms = now_ms - start_ms;
            const bool may_try =
                is_next || waited_ms >= TURNSTILE_PATIENCE_MS || now_ms >= deadline_ms;
            code = may_try ? try_to_write(connection) : SQLITE_BUSY;
        }
        if (is_busy(code) && excuse && excuse(connection, context))
            code = SQLITE_DONE;
    } while (is_busy(code) && pause_for_lock(connection, waited_ms, deadline_ms));
    if (is_next)
        set_lock(connection, F_UNLCK, TURNSTILE, 1);
    return code;
}

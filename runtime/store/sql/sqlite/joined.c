#include "store/sql/sqlite/joined.h"

#include "base/error.h"

#include <sys/stat.h>

static const char no_transaction[] = "the joined connection has no transaction open";

static bool is_stores_file(const idem_sqlite_store *store, sqlite3 *db)
{
    const char *const path = sqlite3_db_filename(db, "main");
    struct stat own, given;
    return path && fstat(store->file, &own) == 0 && stat(path, &given) == 0 &&
           own.st_ino == given.st_ino && own.st_dev == given.st_dev;
}

idem_status idem_sqlite_adopt(idem_connection **base, idem_store *store, sqlite3 *db,
                              idem_error *error)
{
    const idem_sqlite_store *const sqlite = (const idem_sqlite_store *)store;
    if (!is_stores_file(sqlite, db))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the connection's main database is not the bus's: %s", sqlite->path);
    if (sqlite3_get_autocommit(db))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, no_transaction);
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)idem_sqlite_connect(store);
    if (!connection)
        return idem_error_no_memory(error);
    idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    connection->joined = true;
    connection->db = db;
    connection->depth = 1;
    int code = idem_sqlite_prepare(connection);
    if (code == SQLITE_OK)
        code = idem_sqlite_open_lock_file(connection);
    idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
    if (code == SQLITE_OK) {
        *base = &connection->base;
        return IDEM_OK;
    }
    idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
    idem_sqlite_disconnect(&connection->base, false);
    return IDEM_ERR_STORE;
}

static int write_nothing(idem_sqlite_connection *connection, void *unused)
{
    (void)unused;
    const int code = idem_sqlite_exec(connection, NULL, "DELETE FROM main.\"%w_commits\" WHERE 0",
                                      connection->store->settings.table);
    if (code == SQLITE_OK || sqlite3_extended_errcode(connection->db) != SQLITE_BUSY_SNAPSHOT)
        return code;
    return idem_sqlite_refuse(connection,
                              "the joined transaction cannot write, as it read before another's "
                              "commit; roll it back, and try it again with BEGIN IMMEDIATE");
}

/* The lock comes before the claim's read, which would otherwise fix a snapshot that may go stale.
 */
int idem_sqlite_lock_joined(idem_sqlite_connection *connection, int64_t deadline_ms)
{
    if (sqlite3_get_autocommit(connection->db))
        return idem_sqlite_refuse(connection, no_transaction);
    int code = idem_sqlite_retry(connection, deadline_ms, write_nothing, NULL);
    if (code == SQLITE_OK)
        code = idem_sqlite_check_files(connection);
    return code == SQLITE_OK ? idem_sqlite_read_commits(connection, NULL) : code;
}

/* Opening the database and its table, and running statements. */
#include "store/sql/sqlite/store.h"

#include <stdio.h>
#include <unistd.h>

/* A database that another thread is opening or closing also lacks its locks, for a moment. */
enum { INHERITANCE_LOOKS = 50 };

#define VALUES "?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11"

/* Naming `main` keeps a handler's temporary table from standing in for the real one. */
#define TABLE "main.\"%w\""

static const char *const statements[IDEM_SQLITE_STATEMENTS] = {
    [IDEM_SQLITE_BEGIN_READING] = "BEGIN",
    [IDEM_SQLITE_BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [IDEM_SQLITE_COMMIT] = "COMMIT",
    [IDEM_SQLITE_READ] = "SELECT " IDEM_SQL_COLUMNS ", rowid FROM " TABLE " WHERE id = ?1",
    [IDEM_SQLITE_INSERT] =
        "INSERT INTO " TABLE " (id, " IDEM_SQL_COLUMNS ") VALUES (?1, " VALUES ")",
    [IDEM_SQLITE_UPDATE] =
        "UPDATE " TABLE " SET (" IDEM_SQL_COLUMNS ") = (" VALUES ") WHERE rowid = ?1",
    [IDEM_SQLITE_DELETE] = "DELETE FROM " TABLE " WHERE rowid = ?1",
    [IDEM_SQLITE_ANY_EXPIRED] = "SELECT 1 FROM " TABLE " WHERE expires_at_ms <= ?1",
    [IDEM_SQLITE_PURGE] = "DELETE FROM " TABLE " WHERE rowid IN (SELECT rowid FROM " TABLE
                          " WHERE expires_at_ms <= ?1 LIMIT ?2)",
    [IDEM_SQLITE_PAGE] = "SELECT " IDEM_SQL_HEAD_COLUMNS ", NULL, rowid, id FROM " TABLE
                         " WHERE rowid > ?1 ORDER BY rowid LIMIT " IDEM_SQL_PAGE,
};

/* It has a rowid because, without one, every search would read the outcomes that it passes. */
static const char create_table[] = "BEGIN IMMEDIATE;\n"
                                   "CREATE TABLE IF NOT EXISTS \"%w\" (\n"
                                   "    id BLOB NOT NULL PRIMARY KEY,\n"
                                   "    format INTEGER NOT NULL DEFAULT " IDEM_SQL_VERSION ",\n"
                                   "    state INTEGER NOT NULL,\n"
                                   "    attempt INTEGER NOT NULL,\n"
                                   "    owner INTEGER NOT NULL,\n"
                                   "    expires_at_ms INTEGER NOT NULL,\n"
                                   "    claimed_at_ms INTEGER NOT NULL,\n"
                                   "    lease_until_ms INTEGER NOT NULL,\n"
                                   "    fingerprint BLOB NOT NULL,\n"
                                   "    name TEXT NOT NULL,\n"
                                   "    outcome BLOB NOT NULL\n"
                                   ");\n"
                                   "CREATE INDEX IF NOT EXISTS \"%w_expiry\" ON \"%w\" "
                                   "(expires_at_ms);\n"
                                   "COMMIT";

static const char read_version[] =
    "SELECT coalesce(max(CASE name WHEN 'format' THEN dflt_value END), '') "
    "FROM pragma_table_info(%Q, 'main') GROUP BY ''";

int idem_sqlite_note(idem_sqlite_connection *connection, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return code;
    const bool described = connection->db && sqlite3_errcode(connection->db) == code;
    idem_error_set(&connection->error, IDEM_ERR_STORE, "SQLite: %s",
                   described ? sqlite3_errmsg(connection->db) : sqlite3_errstr(code));
    return code;
}

int idem_sqlite_run(idem_sqlite_connection *connection, idem_sqlite_statement statement)
{
    const int code = idem_sqlite_note(connection, sqlite3_step(connection->statements[statement]));
    sqlite3_reset(connection->statements[statement]);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

int idem_sqlite_run_text(idem_sqlite_connection *connection, const char *sql)
{
    return idem_sqlite_note(connection, sql ? sqlite3_exec(connection->db, sql, NULL, NULL, NULL)
                                            : SQLITE_NOMEM);
}

static int copy_value(void *value, int count, char **values, char **names)
{
    (void)count, (void)names;
    snprintf(value, 32, "%s", values[0] ? values[0] : "");
    return 0;
}

int idem_sqlite_ask(idem_sqlite_connection *connection, const char *sql, char value[static 32])
{
    return idem_sqlite_note(connection,
                            sql ? sqlite3_exec(connection->db, sql, copy_value, value, NULL)
                                : SQLITE_NOMEM);
}

void idem_sqlite_roll_back(idem_sqlite_connection *connection)
{
    if (connection->db && !sqlite3_get_autocommit(connection->db))
        sqlite3_exec(connection->db, "ROLLBACK", NULL, NULL, NULL);
}

idem_verdict idem_sqlite_commit(idem_sqlite_connection *connection)
{
    const int code = idem_sqlite_run(connection, IDEM_SQLITE_COMMIT) & 0xff;
    if (code == SQLITE_OK)
        return IDEM_VERDICT_GRANTED;
    idem_sqlite_roll_back(connection);
    /* After any other failure the log may hold the whole transaction, for a recovery to find. */
    return code == SQLITE_CONSTRAINT || code == SQLITE_BUSY || code == SQLITE_FULL
               ? IDEM_VERDICT_NOT_APPLIED
               : IDEM_VERDICT_UNKNOWN;
}

static int refuse(idem_sqlite_connection *connection, const char *problem)
{
    idem_error_set(&connection->error, IDEM_ERR_STORE, "%s: %s", problem, connection->store->path);
    return SQLITE_CANTOPEN;
}

static int configure(idem_sqlite_connection *connection)
{
    const idem_sql_settings *const settings = &connection->store->settings;
    int code = idem_sqlite_run_text(connection, settings->relaxed ? "PRAGMA synchronous = NORMAL"
                                                                  : "PRAGMA synchronous = FULL");
    if (code == SQLITE_OK)
        code = idem_sqlite_run_text(connection, "PRAGMA foreign_keys = ON;"
                                                "PRAGMA journal_size_limit = 67108864");
    if (code != SQLITE_OK || settings->inspect)
        return code;
    if (sqlite3_db_readonly(connection->db, "main"))
        return refuse(connection, "the SQLite database cannot be written");
    char mode[32] = "";
    code = idem_sqlite_ask(connection, "PRAGMA journal_mode = WAL", mode);
    if (code == SQLITE_OK && strcmp(mode, "wal") != 0)
        return refuse(connection, "SQLite cannot keep a write-ahead log for the database");
    return code;
}

static int find_table(idem_sqlite_connection *connection)
{
    const char *const table = connection->store->settings.table;
    static const char missing[] = "no table";
    char version[32];
    memcpy(version, missing, sizeof missing);
    char *const query = sqlite3_mprintf(read_version, table);
    int code = idem_sqlite_ask(connection, query, version);
    if (code == SQLITE_OK && connection->creating && strcmp(version, missing) == 0) {
        char *const create = sqlite3_mprintf(create_table, table, table, table);
        code = idem_sqlite_run_text(connection, create);
        sqlite3_free(create);
        if (code == SQLITE_OK)
            code = idem_sqlite_ask(connection, query, version);
    }
    sqlite3_free(query);
    if (code == SQLITE_OK &&
        idem_sql_check_version(table, strcmp(version, missing) == 0 ? NULL : version,
                               &connection->error) != IDEM_OK)
        return SQLITE_ERROR;
    return code;
}

static int prepare(idem_sqlite_connection *connection)
{
    const char *const table = connection->store->settings.table;
    int code = SQLITE_OK;
    for (size_t i = 0; i < IDEM_SQLITE_STATEMENTS && code == SQLITE_OK; i++) {
        char *const sql = sqlite3_mprintf(statements[i], table, table);
        code = sql ? sqlite3_prepare_v3(connection->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                        &connection->statements[i], NULL)
                   : SQLITE_NOMEM;
        sqlite3_free(sql);
    }
    return idem_sqlite_note(connection, code);
}

int idem_sqlite_dial(idem_sqlite_connection *connection)
{
    const char *const path = connection->store->path;
    for (int looks = 1; idem_sqlite_is_inherited(path); looks++) {
        if (looks == INHERITANCE_LOOKS)
            return refuse(connection, "a connection to the SQLite database was open across fork(), "
                                      "which can lose records; close it, and end transactional "
                                      "handlers, before forking");
        usleep(10000);
    }
    /* Only opening the store creates the file, so one that was deleted is not replaced unseen. */
    int code =
        sqlite3_open_v2(path, &connection->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE |
                            (connection->creating ? SQLITE_OPEN_CREATE : 0),
                        NULL);
    if (code == SQLITE_OK) {
        idem_sqlite_guard(connection);
        code = configure(connection);
    } else {
        const int cause = sqlite3_system_errno(connection->db);
        idem_error_set(&connection->error, IDEM_ERR_STORE,
                       "cannot open the SQLite database (%s): %s",
                       cause ? strerror(cause) : sqlite3_errstr(code), path);
    }
    if (code == SQLITE_OK)
        code = find_table(connection);
    if (code == SQLITE_OK)
        code = prepare(connection);
    if (code == SQLITE_OK)
        code = idem_sqlite_open_lock_file(connection);
    if (code != SQLITE_OK)
        idem_sqlite_hang_up(connection);
    return code;
}

void idem_sqlite_hang_up(idem_sqlite_connection *connection)
{
    /* A statement that a handler never finalized delays the close, but must not keep the lock. */
    idem_sqlite_roll_back(connection);
    for (size_t i = 0; i < IDEM_SQLITE_STATEMENTS; i++) {
        sqlite3_finalize(connection->statements[i]);
        connection->statements[i] = NULL;
    }
    if (connection->db) {
        sqlite3_commit_hook(connection->db, NULL, NULL);
        sqlite3_set_authorizer(connection->db, NULL, NULL);
    }
    sqlite3_close_v2(connection->db);
    connection->db = NULL;
    connection->spoilt = false;
}

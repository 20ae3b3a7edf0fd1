#include "store/sql/sqlite/statements.h"

#include <string.h>

_Static_assert((int)IDEM_SQLITE_STATEMENTS <= IDEM_SQLITE_STATEMENTS_MAX, "no room to keep them");

/* %w is the table. Naming `main` keeps a handler's temporary table from standing in for it. */
static const char *const statements[IDEM_SQLITE_STATEMENTS] = {
    [IDEM_SQLITE_BEGIN_READING] = "BEGIN",
    [IDEM_SQLITE_BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [IDEM_SQLITE_COMMIT] = "COMMIT",
    [IDEM_SQLITE_SAVE_CLAIM] = "SAVEPOINT idem_claim",
    [IDEM_SQLITE_RELEASE_CLAIM] = "RELEASE idem_claim",
    [IDEM_SQLITE_UNDO_CLAIM] = "ROLLBACK TO idem_claim",
    [IDEM_SQLITE_SAVE_WORK] = "SAVEPOINT idem_work",
    [IDEM_SQLITE_RELEASE_WORK] = "RELEASE idem_work",
    [IDEM_SQLITE_UNDO_WORK] = "ROLLBACK TO idem_work",
    [IDEM_SQLITE_READ] =
        "SELECT rowid, NULL, format, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "lease_until_ms, fingerprint, name, outcome FROM main.\"%w\" WHERE id = ?1",
    [IDEM_SQLITE_INSERT] =
        "INSERT INTO main.\"%w\" (id, format, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "lease_until_ms, fingerprint, name, outcome) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [IDEM_SQLITE_UPDATE] =
        "UPDATE main.\"%w\" SET format = ?2, state = ?3, attempt = ?4, owner = ?5, "
        "expires_at_ms = ?6, claimed_at_ms = ?7, lease_until_ms = ?8, fingerprint = ?9, "
        "name = ?10, outcome = ?11 WHERE rowid = ?1",
    [IDEM_SQLITE_DELETE] = "DELETE FROM main.\"%w\" WHERE rowid = ?1",
    [IDEM_SQLITE_ANY_EXPIRED] = "SELECT 1 FROM main.\"%w\" WHERE expires_at_ms <= ?1",
    [IDEM_SQLITE_PURGE] = "DELETE FROM main.\"%w\" WHERE rowid IN "
                          "(SELECT rowid FROM main.\"%w\" WHERE expires_at_ms <= ?1 LIMIT ?2)",
    [IDEM_SQLITE_PAGE] =
        "SELECT rowid, id, format, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "lease_until_ms, fingerprint, name, CASE WHEN state <> 3 THEN outcome END "
        "FROM main.\"%w\" WHERE rowid > ?1 ORDER BY rowid LIMIT 1000",
    [IDEM_SQLITE_READ_COMMITS] = "SELECT idem_commits FROM main.\"%w_commits\"",
    [IDEM_SQLITE_WRITE_COMMITS] =
        "REPLACE INTO main.\"%w_commits\" (rowid, idem_commits) VALUES (1, ?1)",
    [IDEM_SQLITE_ADD_RECOVERABLE] = "INSERT OR IGNORE INTO main.\"%w_recoverable\" VALUES (?1)",
    [IDEM_SQLITE_REMOVE_RECOVERABLE] = "DELETE FROM main.\"%w_recoverable\" WHERE idem_id = ?1",
    /* Purges, operators and older releases leave ids behind. Each purge looks over a stretch. */
    [IDEM_SQLITE_PURGE_RECOVERABLE] =
        "DELETE FROM main.\"%w_recoverable\" WHERE idem_id IN (SELECT idem_id "
        "FROM main.\"%w_recoverable\" WHERE idem_id > ?1 ORDER BY idem_id LIMIT ?2) AND NOT EXISTS "
        "(SELECT 1 FROM main.\"%w\" WHERE id = idem_id AND state <> 3)",
    [IDEM_SQLITE_PAGE_RECOVERABLE] =
        "SELECT r.rowid, id, format, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "lease_until_ms, fingerprint, name, outcome "
        "FROM main.\"%w_recoverable\" AS r CROSS JOIN main.\"%w\" ON id = idem_id "
        "WHERE r.rowid > ?1 AND state <> 3 ORDER BY r.rowid LIMIT 1000",

    [IDEM_SQLITE_EMIT] =
        "INSERT INTO main.\"%w_outbox\" (name_space, key, token, emitted_at_ms, joined, message) "
        "VALUES (?, ?, ?, ?, ?, ?)",
    [IDEM_SQLITE_READ_READY] =
        "SELECT position, key, token, ?2 - emitted_at_ms, EXISTS (SELECT 1 FROM main.\"%w_outbox\" "
        "WHERE name_space = ?1 AND queue = ready.key), joined, cause, message "
        "FROM main.\"%w_outbox\" AS ready WHERE name_space = ?1 AND queue = 0 ORDER BY position",
    [IDEM_SQLITE_READ_HELD] =
        "SELECT position, key, token, ?2 - emitted_at_ms, 0, 0, cause, message "
        "FROM main.\"%w_outbox\" WHERE name_space = ?1 AND queue >= ?3 ORDER BY queue, position",
    [IDEM_SQLITE_DELETE_EVENT] =
        "DELETE FROM main.\"%w_outbox\" WHERE position = ?1 AND token = ?2",
    [IDEM_SQLITE_HOLD_EVENT] =
        "UPDATE main.\"%w_outbox\" SET queue = key, cause = ?3 WHERE position = ?1 AND token = ?2",
    [IDEM_SQLITE_COUNT_OUTBOX] =
        "SELECT total(name_space = ?1), total(name_space = ?1 AND queue <> 0), "
        "?2 - min(CASE name_space WHEN ?1 THEN emitted_at_ms END), total(name_space <> ?1) "
        "FROM main.\"%w_outbox\"",
};

/* It has a rowid because, without one, every search would read the outcomes that it passes. */
static const char create_table[] =
    "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS \"%w\" (id BLOB NOT NULL PRIMARY KEY, "
    "format INTEGER NOT NULL DEFAULT 1, state INTEGER NOT NULL, attempt INTEGER NOT NULL, "
    "owner INTEGER NOT NULL, expires_at_ms INTEGER NOT NULL, claimed_at_ms INTEGER NOT NULL, "
    "lease_until_ms INTEGER NOT NULL, fingerprint BLOB NOT NULL, name TEXT NOT NULL, "
    "outcome BLOB NOT NULL); "
    "CREATE INDEX IF NOT EXISTS \"%w_expiry\" ON \"%w\" (expires_at_ms); COMMIT";

/* The second serves as an index. Building a real one would keep every writer out meanwhile. */
static const char create_side_tables[] =
    "CREATE TABLE IF NOT EXISTS \"%w_commits\" (idem_commits INTEGER); "
    "CREATE TABLE IF NOT EXISTS \"%w_recoverable\" (idem_id BLOB PRIMARY KEY); "
    "CREATE TABLE IF NOT EXISTS \"%w_outbox\" (position INTEGER PRIMARY KEY, "
    "name_space INTEGER NOT NULL, queue INTEGER NOT NULL DEFAULT 0, key INTEGER NOT NULL, "
    "token INTEGER NOT NULL, emitted_at_ms INTEGER NOT NULL, joined INTEGER NOT NULL, cause TEXT, "
    "message BLOB NOT NULL, UNIQUE (name_space, queue, position))";

static const char read_version[] = "SELECT max(CASE name WHEN 'format' THEN dflt_value END) "
                                   "FROM pragma_table_info(%Q, 'main') GROUP BY ''";

static int find_table(idem_sqlite_connection *connection)
{
    const char *const table = connection->store->settings.table;
    char version[32] = "no table";
    int code = idem_sqlite_exec(connection, version, read_version, table);
    if (code == SQLITE_OK && connection->store->creating && strcmp(version, "no table") == 0)
        code = idem_sqlite_exec(connection, NULL, create_table, table, table, table);
    if (code == SQLITE_OK && connection->store->creating)
        code = idem_sqlite_exec(connection, version, read_version, table);
    if (code == SQLITE_OK &&
        idem_sql_check_version(table, strcmp(version, "no table") == 0 ? NULL : version,
                               &connection->error) != IDEM_OK)
        return SQLITE_ERROR;
    if (code == SQLITE_OK && connection->store->creating)
        code = idem_sqlite_exec(connection, NULL, create_side_tables, table, table, table);
    return code;
}

enum {
    JOINED_STATEMENTS = 1 << IDEM_SQLITE_READ | 1 << IDEM_SQLITE_INSERT | 1 << IDEM_SQLITE_UPDATE |
                        1 << IDEM_SQLITE_READ_COMMITS | 1 << IDEM_SQLITE_ADD_RECOVERABLE |
                        1 << IDEM_SQLITE_REMOVE_RECOVERABLE
};

int idem_sqlite_need(idem_sqlite_connection *connection, idem_sqlite_statement statement)
{
    if (connection->statements[statement])
        return SQLITE_OK;
    const char *const table = connection->store->settings.table;
    char *const sql = sqlite3_mprintf(statements[statement], table, table, table);
    const int code = sql ? sqlite3_prepare_v3(connection->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                              &connection->statements[statement], NULL)
                         : SQLITE_NOMEM;
    sqlite3_free(sql);
    return idem_sqlite_result(connection, code);
}

int idem_sqlite_prepare(idem_sqlite_connection *connection)
{
    int code = connection->joined ? SQLITE_OK : find_table(connection);
    const idem_sqlite_statement end =
        connection->store->settings.inspect ? IDEM_SQLITE_READ_COMMITS : IDEM_SQLITE_EMIT;
    for (idem_sqlite_statement each = 0; each < end && code == SQLITE_OK; each++)
        if (!connection->joined || JOINED_STATEMENTS & 1U << each)
            code = idem_sqlite_need(connection, each);
    return code;
}

int idem_sqlite_run(idem_sqlite_connection *connection, idem_sqlite_statement statement)
{
    sqlite3_stmt *const prepared = connection->statements[statement];
    const int code = idem_sqlite_result(connection, sqlite3_step(prepared));
    sqlite3_reset(prepared);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

/* Nested levels have names of their own, so that one cannot be taken for another that is gone. */
int idem_sqlite_savepoint(idem_sqlite_connection *connection, idem_sqlite_statement statement)
{
    return connection->depth == 1 ? idem_sqlite_run(connection, statement)
                                  : idem_sqlite_exec(connection, NULL, "%s_%u",
                                                     statements[statement], connection->depth);
}

idem_bytes idem_sqlite_bytes(sqlite3_stmt *row, int column)
{
    const unsigned char *const data = sqlite3_column_blob(row, column);
    return (idem_bytes){ data, data ? (size_t)sqlite3_column_bytes(row, column) : 0 };
}

idem_record idem_sqlite_record(sqlite3_stmt *row)
{
    const char *const name = (const char *)sqlite3_column_text(row, IDEM_SQLITE_NAME);
    idem_record record = {
        .format = idem_sql_narrow(sqlite3_column_int64(row, IDEM_SQLITE_FORMAT)),
        .state = (idem_record_state)idem_sql_narrow(sqlite3_column_int64(row, IDEM_SQLITE_STATE)),
        .owner = (uint64_t)sqlite3_column_int64(row, IDEM_SQLITE_OWNER),
        .expires_at_ms = sqlite3_column_int64(row, IDEM_SQLITE_EXPIRES_AT),
        .claimed_at_ms = sqlite3_column_int64(row, IDEM_SQLITE_CLAIMED_AT),
        .lease_until_ms = sqlite3_column_int64(row, IDEM_SQLITE_LEASE_UNTIL),
        .name = name ? name : "",
        .outcome = idem_sqlite_bytes(row, IDEM_SQLITE_OUTCOME),
    };
    if (idem_sql_digest(&record.fingerprint, idem_sqlite_bytes(row, IDEM_SQLITE_FINGERPRINT)))
        record.attempt = idem_sql_narrow(sqlite3_column_int64(row, IDEM_SQLITE_ATTEMPT));
    return record;
}

/* A value that fails to bind is NULL, which no column takes. */
void idem_sqlite_bind_record(sqlite3_stmt *write, const idem_record *record)
{
    sqlite3_bind_int64(write, IDEM_SQLITE_FORMAT, record->format);
    sqlite3_bind_int64(write, IDEM_SQLITE_STATE, record->state);
    sqlite3_bind_int64(write, IDEM_SQLITE_ATTEMPT, record->attempt);
    sqlite3_bind_int64(write, IDEM_SQLITE_OWNER, (int64_t)record->owner);
    sqlite3_bind_int64(write, IDEM_SQLITE_EXPIRES_AT, record->expires_at_ms);
    sqlite3_bind_int64(write, IDEM_SQLITE_CLAIMED_AT, record->claimed_at_ms);
    sqlite3_bind_int64(write, IDEM_SQLITE_LEASE_UNTIL, record->lease_until_ms);
    sqlite3_bind_blob(write, IDEM_SQLITE_FINGERPRINT, &record->fingerprint, sizeof(idem_digest),
                      SQLITE_STATIC);
    sqlite3_bind_text(write, IDEM_SQLITE_NAME, record->name ? record->name : "", -1, SQLITE_STATIC);
    sqlite3_bind_blob64(write, IDEM_SQLITE_OUTCOME,
                        record->outcome.size ? (const char *)record->outcome.data : "",
                        record->outcome.size, SQLITE_STATIC);
}

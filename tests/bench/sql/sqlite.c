#include "database.h"

#include "support/process.h"

#include <idem/sqlite.h>

#include <stdio.h>

enum { BEGIN, BEGIN_READING, COMMIT, CLAIM, COMPLETE, READ, STATEMENTS };

static test_folder folder;
static char path[96];
static sqlite3 *db;
static sqlite3_stmt *statements[STATEMENTS];

static void run_text(sqlite3 *on, const char *sql)
{
    if (sqlite3_exec(on, sql, NULL, NULL, NULL) != SQLITE_OK)
        test_die(sql, 1, sqlite3_errmsg(on));
}

static const char *start(void)
{
    static char url[128];
    folder = test_folder_make();
    snprintf(path, sizeof path, "%s/bench.db", folder.path);
    snprintf(url, sizeof url, "sqlite:%s?", path);
    REQUIRE(sqlite3_open_v2(path, &db,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                            NULL) == SQLITE_OK);
    sqlite3_busy_timeout(db, 60000);
    run_text(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE bookings (n)");
    return url;
}

static void stop(void)
{
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(statements[i]);
    sqlite3_close(db);
    test_folder_remove(&folder);
}

static void prepare(void)
{
    const char *sql[STATEMENTS] = {
        [BEGIN] = "BEGIN IMMEDIATE",
        [BEGIN_READING] = "BEGIN",
        [COMMIT] = "COMMIT",
        [CLAIM] =
            "INSERT OR IGNORE INTO bare VALUES (?1, 1, 1, 1, ?2, ?2, ?2, ?2, ?1, 'order', x'')",
        [COMPLETE] = ("UPDATE bare SET state = 3, expires_at_ms = ?2 - 30000, name = '', "
                      "outcome = '" OUTCOME "' WHERE id = ?1 AND owner = ?2"),
        [READ] =
            "SELECT state, fingerprint, outcome FROM bare WHERE id = ?1 AND expires_at_ms > ?2",
    };
    for (int i = 0; i < STATEMENTS; i++)
        REQUIRE(sqlite3_prepare_v2(db, sql[i], -1, &statements[i], NULL) == SQLITE_OK);
}

static void fill(const char *table, int count)
{
    char *sql = sqlite3_mprintf(
        "PRAGMA cache_size = -200000;"
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
        "INSERT INTO %s SELECT randomblob(16), 1, 3, 1, random(), "
        "strftime('%%s') * 1000 + 80000000 + i, 0, 0, randomblob(16), '', '" OUTCOME "' FROM n;"
        "PRAGMA wal_checkpoint(TRUNCATE)",
        count, table);
    run_text(db, sql);
    sqlite3_free(sql);
}

static void run(int which, uint64_t number)
{
    sqlite3_stmt *statement = statements[which];
    const idem_digest id = id_of(number);
    if (which >= CLAIM) {
        sqlite3_bind_blob(statement, 1, id.bytes, sizeof id, SQLITE_STATIC);
        sqlite3_bind_int64(statement, 2, which == READ ? 0 : expiry_of(number));
    }
    REQUIRE(sqlite3_step(statement) == (which == READ ? SQLITE_ROW : SQLITE_DONE));
    REQUIRE(which != READ || sqlite3_column_blob(statement, 2));
    sqlite3_reset(statement);
}

static void run_each(int which, uint64_t first, int count)
{
    if (count > 1)
        run(which == READ ? BEGIN_READING : BEGIN, 0);
    for (int i = 0; i < count; i++)
        run(which, first + i);
    if (count > 1)
        run(COMMIT, 0);
}

static void claim_and_complete(uint64_t first, int count)
{
    run_each(CLAIM, first, count);
    run_each(COMPLETE, first, count);
}

static void read_records(uint64_t first, int count)
{
    run_each(READ, first, count);
}

static void transact(uint64_t number)
{
    run(BEGIN, 0);
    run(CLAIM, number);
    run_text(db, BOOKING);
    run(COMPLETE, number);
    run(COMMIT, 0);
}

static void book(idem_call *call)
{
    run_text(idem_sqlite(call), BOOKING);
}

const database sqlite_database = {
    start, stop, prepare, fill, claim_and_complete, read_records, transact, book,
};

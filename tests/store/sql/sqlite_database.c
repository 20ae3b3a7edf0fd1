#include "database.h"

#include "support/process.h"

#include <idem/sqlite.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

const char database_kind[] = "sqlite";

static test_folder folder;
static char path[96];

void database_start_server(void)
{
}

void database_stop_server(void)
{
}

const char *database_create(void)
{
    static char url[128];
    folder = test_folder_make();
    snprintf(path, sizeof path, "%s/test.db", folder.path);
    snprintf(url, sizeof url, "sqlite:%s?", path);
    return url;
}

void database_remove(void)
{
    test_folder_remove(&folder);
}

static int keep_text(void *text, int count, char **values, char **names)
{
    (void)count, (void)names;
    snprintf(text, 256, "%s", values[0] ? values[0] : "");
    return 0;
}

static void ask(const char *sql, char text[static 256])
{
    sqlite3 *db;
    REQUIRE(sqlite3_open(path, &db) == SQLITE_OK);
    sqlite3_busy_timeout(db, 60000);
    if (sqlite3_exec(db, sql, keep_text, text, NULL) != SQLITE_OK)
        test_die(sql, 1, sqlite3_errmsg(db));
    sqlite3_close(db);
}

long long database_run(const char *sql)
{
    char text[256] = "";
    ask(sql, text);
    return strtoll(text, NULL, 10);
}

const char *const database_openings[] = { "BEGIN", "BEGIN IMMEDIATE", NULL };

database_session *database_open(void)
{
    sqlite3 *db;
    REQUIRE(sqlite3_open(path, &db) == SQLITE_OK);
    sqlite3_busy_timeout(db, 60000);
    return (database_session *)db;
}

void database_close(database_session *session)
{
    REQUIRE(sqlite3_close((sqlite3 *)session) == SQLITE_OK);
}

bool database_run_on(database_session *session, const char *sql)
{
    return sqlite3_exec((sqlite3 *)session, sql, NULL, NULL, NULL) == SQLITE_OK;
}

idem_status database_join(idem_bus **joined, idem_bus *bus, database_session *session,
                          idem_error *error)
{
    return idem_sqlite_join(joined, bus, (sqlite3 *)session, error);
}

bool database_run_in(idem_call *call, const char *sql)
{
    sqlite3 *db = idem_sqlite(call);
    return db && sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

long long database_write_mark(void)
{
    char log[128];
    snprintf(log, sizeof log, "%s-wal", path);
    struct stat status;
    REQUIRE(stat(log, &status) == 0);
    return status.st_size;
}

void database_dump_row(char *text, size_t size)
{
    REQUIRE(size >= 256);
    ask("SELECT lower(printf('%s %d %d %d %d %d %s %s %s', hex(id), format, state, attempt, owner, "
        "expires_at_ms - lease_until_ms, hex(fingerprint), hex(name), hex(outcome))) "
        "FROM idem_records",
        text);
}

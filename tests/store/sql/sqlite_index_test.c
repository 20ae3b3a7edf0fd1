/* How the sqlite: store finds the records that can be recovered. */
#include "fixture.h"

#include "store/sql/sqlite/statements.h"

TestSuite(sqlite_index, .init = set_up, .fini = tear_down, .timeout = 200);

static long long indexed(void)
{
    return database_run("SELECT count(*) FROM idem_records_recoverable");
}

static long long steps(const idem_connection *connection)
{
    sqlite3 *const db = ((const idem_sqlite_connection *)connection)->db;
    long long count = 0;
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(db, each));)
        count += sqlite3_stmt_status(each, SQLITE_STMTSTATUS_VM_STEP, 0);
    return count;
}

Test(sqlite_index, an_older_table_is_searched_without_reading_finished_records)
{
    test_store_close(open_store(url, false));
    database_run("DROP TABLE idem_records_recoverable; DROP TABLE idem_records_commits;"
                 "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) "
                 "INSERT INTO idem_records SELECT randomblob(16), 1, 3, 1, 1, 1 << 60, 0, 0, "
                 "randomblob(16), '', x'c0' FROM n");
    idem_connection *connection = open_store(url, true);
    cr_expect_eq(count_recoverable(connection), 0);
    test_store_close(connection);

    connection = open_store(url, false);
    abandon_recoverable(connection, 1);
    test_store_close(connection);
    connection = open_store(url, false);
    cr_expect_eq(count_recoverable(connection), 1);
    cr_expect_lt(steps(connection), 1000);
    test_store_close(connection);
}

Test(sqlite_index, no_id_outlives_its_record)
{
    idem_connection *const connection = open_store(url, false);
    for (unsigned char key = 1; key <= 4; key++)
        abandon_recoverable(connection, key);
    cr_expect_eq(execute(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    cr_expect_eq(execute(connection, IDEM_OP_RELEASE, 2), IDEM_VERDICT_GRANTED);
    cr_expect_eq(indexed(), 2);

    database_run("UPDATE idem_records SET expires_at_ms = 1 WHERE id < x'04'");
    size_t removed;
    EXPECT_STATUS(IDEM_OK, connection->store->methods->purge(connection, 10, &removed, &error));
    cr_expect_eq(indexed(), 1);
    cr_expect_eq(count_recoverable(connection), 1);
    test_store_close(connection);
}

/* How the postgresql: store finds the records that can be recovered. */
#include "fixture.h"

#include "support/postgresql/cluster.h"

#include <unistd.h>

TestSuite(postgresql_index, .init = set_up, .fini = tear_down, .timeout = 200);

#define INDEXES \
    "SELECT count(*) FROM pg_index WHERE indrelid = 'idem_records'::regclass " \
    "AND indpred IS NOT NULL"

static void make_older_table(void)
{
    test_store_close(open_store(url, false));
    database_run("DROP INDEX idem_records_fingerprint_id_idx");
}

static void note_index(void *value, const idem_finding *finding)
{
    if (strcmp(finding->setting, "recovery_index") == 0)
        *(const char **)value = text_of("%s", finding->value);
}

static const char *index_finding(idem_connection *connection)
{
    const char *value = "";
    EXPECT_STATUS(IDEM_OK, connection->store->methods->check(connection, note_index, &value, NULL));
    return value;
}

Test(postgresql_index, a_search_reads_no_finished_record)
{
    idem_connection *connection = open_store(url, false);
    cr_expect_eq(count_recoverable(connection), 0); /* which plans it for an empty table */
    database_run(
        "INSERT INTO idem_records SELECT sha224(int4send(i)), 1, 3, 1, 1, 1::bigint << 60, "
        "0, 0, '', '', 'x' FROM generate_series(1, 20000) AS i");
    abandon_recoverable(connection, 1);
    cr_expect_eq(count_recoverable(connection), 1);
    test_store_close(connection);

    /* A session reports its figures as it ends. */
#define FIGURES "FROM pg_stat_user_tables WHERE relid = 'idem_records'::regclass"
    AWAIT(database_run("SELECT n_tup_ins " FIGURES) == 20001);
    cr_expect_lt(database_run("SELECT seq_tup_read + idx_tup_fetch " FIGURES), 10);
}

Test(postgresql_index, a_busy_older_table_gains_it_once_and_nobody_waits)
{
    make_older_table();
    idem_connection *const busy = open_store(url, false);
    cr_assert_eq(begin(busy, 1), IDEM_VERDICT_GRANTED);
    pid_t children[4];
    for (int i = 0; i < 4; i++)
        if ((children[i] = test_fork()) == 0)
            _exit(count_recoverable(open_store(url, false)));
    for (int i = 0; i < 4; i++)
        cr_expect_eq(test_wait(children[i]), 0);

    /* The build now waits for the open transaction. */
    AWAIT(database_run(INDEXES) == 1);
    idem_connection *const connection = open_store(url, false);
    abandon_recoverable(connection, 2);
    cr_expect_eq(count_recoverable(connection), 1);
    CONTAINS(index_finding(connection), "none");
    cr_expect_eq(end(busy, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    AWAIT(strcmp(index_finding(connection), "present") == 0);
    cr_expect_eq(count_recoverable(connection), 1);
    cr_expect_eq(database_run(INDEXES), 1);
    test_store_close(connection);
    test_store_close(busy);
}

Test(postgresql_index, a_build_that_failed_is_done_again)
{
    idem_connection *const connection = open_store(url, false);
    database_run("UPDATE pg_index SET indisvalid = false "
                 "WHERE indexrelid = 'idem_records_fingerprint_id_idx'::regclass");
    cr_expect_eq(count_recoverable(connection), 0);
    AWAIT(database_run(INDEXES) == 0);
    database_run("UPDATE idem_records SET expires_at_ms = 1");
    AWAIT(count_recoverable(connection) == 0 && database_run(INDEXES " AND indisvalid") == 1);
    test_store_close(connection);
}

Test(postgresql_index, a_user_who_may_not_build_it_still_finds_the_records)
{
    make_older_table();
    database_run(text_of("CREATE USER guest; GRANT USAGE ON SCHEMA test_%d TO guest;"
                         "GRANT SELECT, INSERT, UPDATE, DELETE ON idem_records TO guest",
                         getpid()));
    idem_connection *const connection = open_store(text_of("%s&user=guest", url), false);
    abandon_recoverable(connection, 1);
    cr_expect_eq(count_recoverable(connection), 1);
    CONTAINS(index_finding(connection), "CREATE INDEX CONCURRENTLY ON test_");
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records"), 1);
    test_store_close(connection);
}

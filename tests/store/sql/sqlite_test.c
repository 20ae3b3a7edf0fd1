/* What is particular to the sqlite: store. */
#include "fixture.h"

#include "store/sql/sqlite/connection.h"

#include <idem/sqlite.h>

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(sqlite, .init = set_up, .fini = tear_down, .timeout = 200);

/* The database's path, with `ending` after it. */
static const char *path(const char *ending)
{
    return text_of("%.*s%s", (int)(strlen(url) - strlen("sqlite:?")), url + strlen("sqlite:"),
                   ending);
}

static const char *folder(void)
{
    return text_of("%.*s", (int)(strlen(path("")) - strlen("/test.db")), path(""));
}

Test(sqlite, a_joined_connection_must_be_to_the_buses_file_and_keeps_its_last_rowid)
{
    open_bus(url, LONG_TIMEOUT_MS);
    sqlite3 *db;
    idem_bus *joined;
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    CHECK(database_run_on((database_session *)db, "BEGIN"));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_sqlite_join(&joined, bus, db, &error));
    CONTAINS(error.message, "is not the bus's");
    sqlite3_close(db);

    database_session *const session = database_open();
    db = (sqlite3 *)session;
    CHECK(database_run_on(session, "BEGIN; INSERT INTO effects (rowid, n) VALUES (77, 1)"));
    EXPECT_STATUS(IDEM_OK, idem_sqlite_join(&joined, bus, db, &error));
    EXPECT_STATUS(IDEM_OK,
                  script_dispatch(joined, &(script){ "a", NULL, NULL }, &(receipt){ 0 }, &reply));
    cr_expect_eq(sqlite3_last_insert_rowid(db), 77);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  plain_dispatch(joined, &(plain){ "b", NULL }, &(receipt){ 0 }, &reply));
    CHECK(database_run_on(session, "COMMIT"));
    idem_bus_close(joined);
    database_close(session);
}

Test(sqlite, a_url_that_names_no_shared_file_is_refused)
{
    const char *cases[][2] = {
        { "sqlite:", "must name a file" },
        { "sqlite://", "must name a file" },
        { "sqlite::memory:", "must name a file" },
        { "sqlite:///:memory:", "must name a file" },
        { "sqlite:?table=a", "must name a file" },
        { "sqlite:file:a?mode=memory", "file: URI" },
        { "sqlite://shop.db", "has a host" },
        { "sqlite:100%.db", "%25" },
        { "sqlite: shop.db", "space" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CONTAINS(refusal(cases[i][0], false, IDEM_ERR_ARGUMENT), cases[i][1]);
}

Test(sqlite, a_file_that_cannot_serve_is_refused)
{
    CONTAINS(refusal(text_of("sqlite:%s/no/a.db", folder()), false, IDEM_ERR_STORE),
             "No such file");
    FILE *file = fopen(path(".txt"), "we");
    REQUIRE(file && fprintf(file, "%01000d", 0) > 0 && fclose(file) == 0);
    CONTAINS(refusal(text_of("sqlite:%s", path(".txt")), false, IDEM_ERR_STORE), "not a database");
}

Test(sqlite, every_spelling_of_a_path_is_one_store_even_after_chdir)
{
    REQUIRE(chdir(folder()) == 0 && symlink("test.db", "a link") == 0);
    open_bus("sqlite:test.db", LONG_TIMEOUT_MS);
    REQUIRE(chdir("/") == 0);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    open_bus(text_of("SQLite://%s/a%%20link\r\n", folder()), LONG_TIMEOUT_MS);
    cr_expect(run("a", INSERT, NULL) == IDEM_OK && reply.replayed);

    pid_t child = start_stuck_child("b", INSERT);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("b", INSERT, NULL));
    test_kill(child);
}

Test(sqlite, inspecting_creates_no_file)
{
    refusal(text_of("sqlite:%s", path(".other")), true, IDEM_ERR_STORE);
    cr_expect_neq(access(path(".other"), F_OK), 0);
    test_store_close(open_store(url, false));
    REQUIRE(unlink(path("-idem")) == 0);
    cr_expect_str_eq(risks_of(url), "");
    cr_expect_str_eq(risks_of(text_of("%sdurability=relaxed", url)), "synchronous=normal ");
    cr_expect_neq(access(path("-idem"), F_OK), 0);
}

Test(sqlite, the_lock_file_has_the_databases_permissions)
{
    umask(077);
    REQUIRE(chmod(path(""), 0660) == 0);
    open_bus(url, LONG_TIMEOUT_MS);
    struct stat status;
    cr_expect(stat(path("-idem"), &status) == 0 && (status.st_mode & 0777) == 0660);
}

Test(sqlite, commits_wait_for_the_disk_whatever_an_earlier_handler_did)
{
    open_bus(url, LONG_TIMEOUT_MS);
    run("a", "ROLLBACK; PRAGMA synchronous = OFF", NULL);
    EXPECT_STATUS(
        IDEM_OK,
        run("b", "CREATE TEMP TABLE effects (n); CREATE TEMP TABLE idem_records (n)", NULL));
    EXPECT_STATUS(IDEM_ERR_STORE, run("c", "PRAGMA query_only = ON", NULL));
    EXPECT_STATUS(IDEM_OK, run("c", "INSERT INTO effects SELECT * FROM pragma_synchronous", NULL));
    cr_expect_eq(database_run("SELECT n FROM effects"), 2);
}

Test(sqlite, a_deleted_database_takes_no_more_claims)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    REQUIRE(unlink(path("")) == 0);
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("b", NULL));
    EXPECT_STATUS(IDEM_ERR_STORE, run("b", NULL, NULL));
    cr_expect_eq(runs, 1);
}

Test(sqlite, a_users_open_transaction_delays_claims_but_not_replays)
{
    open_bus(url, 200);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    sqlite3 *own;
    REQUIRE(sqlite3_open(path(""), &own) == SQLITE_OK);
    sqlite3_busy_timeout(own, LONG_TIMEOUT_MS);
    REQUIRE(sqlite3_exec(own, "BEGIN IMMEDIATE; DELETE FROM idem_records", 0, 0, 0) == SQLITE_OK);
    cr_expect(run_plain("a", NULL) == IDEM_OK && reply.replayed);
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("b", NULL));
    SAYS("locked");
    EXPECT_STATUS(IDEM_ERR_STORE, run("b", INSERT, NULL));
    sqlite3_close(own);
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
}

Test(sqlite, a_commit_by_the_handler_is_stopped_and_can_be_retried)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_STORE, run("a", INSERT "COMMIT", NULL));
    SAYS("tried to commit");
    cr_expect_eq(effects(), 0);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
}

Test(sqlite, after_sqlite_rolls_back_only_a_rejection_is_recorded)
{
    const char *sql = INSERT "INSERT OR ROLLBACK INTO effects VALUES (NULL)";
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_STORE, run("a", sql, NULL));
    SAYS("rolled back");
    EXPECT_STATUS(IDEM_ERR_REJECTED, run("a", sql, reject));
    cr_expect(run("a", INSERT, NULL) == IDEM_ERR_REJECTED && reply.replayed);
    cr_expect_eq(effects(), 0);
}

Test(sqlite, an_unknown_outcome_is_recorded_whatever_became_of_the_transaction)
{
    idem_connection *connection = open_store(url, false);
    const char *scripts[] = { "", "ROLLBACK", "COMMIT", "ROLLBACK; BEGIN" };
    for (unsigned char key = 0; key < 4; key++) {
        cr_assert_eq(begin(connection, key), IDEM_VERDICT_GRANTED);
        sqlite3_exec(idem_sqlite_transacting(connection)->db, text_of(INSERT "%s", scripts[key]),
                     NULL, NULL, NULL);
        cr_expect_eq(end(connection, IDEM_OP_ABANDON, key), IDEM_VERDICT_GRANTED);
    }
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records WHERE state = 2"), 4);
    cr_expect_eq(effects(), 0);
    test_store_close(connection);
}

static idem_status force_a_commit(idem_call *call)
{
    sqlite3_commit_hook(idem_sqlite(call), NULL, NULL);
    cr_expect(database_run_in(call, "COMMIT"));
    return IDEM_OK;
}

Test(sqlite, a_commit_that_gets_past_the_hook_abandons_the_key)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, force_a_commit));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

static sqlite3_stmt *left_open[2];

static int interrupt(void *context)
{
    (void)context;
    return 1;
}

static idem_status leave_a_mess(idem_call *call)
{
    const char *sql[] = { "INSERT INTO effects VALUES (1), (2) RETURNING n",
                          "SELECT * FROM effects" };
    for (int i = 0; i < 2; i++) {
        sqlite3_prepare_v2(idem_sqlite(call), sql[i], -1, &left_open[i], NULL);
        cr_expect_eq(sqlite3_step(left_open[i]), SQLITE_ROW);
    }
    cr_expect_not(database_run_in(call, "ATTACH ':memory:' AS other"));
    sqlite3_progress_handler(idem_sqlite(call), 1, interrupt, NULL);
    return IDEM_OK;
}

Test(sqlite, statements_and_callbacks_that_a_handler_leaves_do_no_harm)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", NULL, leave_a_mess));
    cr_expect_eq(effects(), 2);
    EXPECT_STATUS(IDEM_OK, run_plain("b", NULL));
    EXPECT_STATUS(IDEM_OK, run("c", INSERT, NULL));
    sqlite3_finalize(left_open[0]);
    sqlite3_finalize(left_open[1]);
}

static idem_status nest_a_plain_command(idem_call *call)
{
    return plain_dispatch(bus, &(plain){ "b", NULL }, &(receipt){ 0 }, idem_call_reply(call)) ==
                   IDEM_ERR_ARGUMENT
               ? IDEM_OK
               : fail(call);
}

Test(sqlite, a_plain_command_cannot_run_inside_a_transaction)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, nest_a_plain_command));
}

/* With inherited connections, the parent would delete the log that the child goes on writing. */
Test(sqlite, a_childs_records_survive_its_parent_closing_the_bus)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    atomic_int *turn = test_shared_memory(sizeof *turn);
    pid_t child = test_fork();
    if (child == 0) {
        REQUIRE(run_plain("b", NULL) == IDEM_OK);
        for (*turn = 1; *turn == 1;)
            test_sleep_ms(1);
        _exit(run_plain("c", NULL));
    }
    while (*turn == 0)
        test_sleep_ms(1);
    idem_bus_close(bus);
    bus = NULL;
    *turn = 2;
    cr_expect_eq(test_wait(child), IDEM_OK);
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records WHERE state = 3"), 3);
}

static idem_status expect_child_to_be_refused(idem_call *call)
{
    pid_t child = test_fork();
    if (child == 0)
        _exit(!(idem_sqlite(call) == NULL && run_plain("child", NULL) == IDEM_ERR_STORE &&
                strstr(reply.error.message, "across fork()")));
    cr_expect_eq(test_wait(child), 0);
    return IDEM_OK;
}

Test(sqlite, a_child_that_inherits_an_open_database_fails_closed)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK,
                  script_dispatch(bus, &(script){ "a", INSERT, expect_child_to_be_refused },
                                  &(receipt){ 0 }, &reply));
    sqlite3 *own;
    REQUIRE(sqlite3_open(path(""), &own) == SQLITE_OK);
    sqlite3_busy_timeout(own, LONG_TIMEOUT_MS);
    REQUIRE(sqlite3_exec(own, "SELECT * FROM effects", NULL, NULL, NULL) == SQLITE_OK);
    expect_child_to_be_refused(NULL);
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
    sqlite3_close(own);
}

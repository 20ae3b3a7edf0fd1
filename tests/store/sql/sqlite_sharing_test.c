/* Callers that share the SQLite store's writer, and its commits. */
#include "sqlite_callers.h"

#include <idem/sqlite.h>

#include <unistd.h>

TestSuite(sharing, .init = set_up, .fini = tear_down, .timeout = 200);

#define INSERT_SECOND "INSERT INTO effects VALUES (2);"

/* Two callers, of which the second runs in the transaction that holds the first one's work. */

static caller first, second;
static script_ending *first_ending, *second_ending;
static const char *second_sql;
static atomic_int first_runs;
static _Atomic enum { WAITING, SHARED, ALONE } second_start;

static idem_status run_first(idem_call *call)
{
    first_runs++;
    return first_ending ? first_ending(call) : IDEM_OK;
}

static idem_status run_second(idem_call *call)
{
    if (second_start == WAITING)
        second_start = store->writer->shared ? SHARED : ALONE;
    if (second_start == ALONE)
        return fail(call);
    database_run_in(call, second_sql);
    return second_ending ? second_ending(call) : IDEM_OK;
}

/* Whether they shared. The first has returned if not. */
static bool try_to_share(void)
{
    static int keys;
    for (int i = 0; i < 20; i++)
        run(text_of("short %d", keys++), NULL, find_store);
    database_run("DELETE FROM effects; DELETE FROM idem_records");
    first_runs = 0;
    second_start = WAITING;
    database_session *const session = take_write_lock();
    start(&first, "first", INSERT, run_first);
    await_held_keys(1, &first);
    start(&second, "second", "", run_second);
    await_held_keys(2, &first);
    database_close(session);
    while (second_start == WAITING && !second.returned)
        test_sleep_ms(1);
    if (second_start != SHARED) {
        finish(&first);
        finish(&second);
    }
    return second_start == SHARED;
}

/* On a loaded machine even a short handler can seem slow, and then it shares nothing. */
static void share_on(uint64_t timeout_ms, const char *sql, script_ending *then)
{
    second_sql = sql;
    second_ending = then;
    for (int tries = 0; open_bus(url, timeout_ms), !try_to_share(); tries++)
        cr_assert_lt(tries, 100, "no transaction was ever shared");
}

static void share(const char *sql, script_ending *then)
{
    share_on(LONG_TIMEOUT_MS, sql, then);
}

static void expect_first_done_after(int expected_runs)
{
    cr_expect_eq(finish(&first), IDEM_OK, "%s", reply.error.message);
    cr_expect(reply.recorded && !reply.replayed);
    cr_expect_eq(count(1), 1);
    cr_expect_eq(first_runs, expected_runs);
}

Test(sharing, nobody_hears_of_an_outcome_before_its_commit)
{
    share(INSERT_SECOND, hold);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("first", INSERT, NULL));
    cr_expect_eq(effects(), 0);
    cr_expect_not(first.returned);
    released = true;
    expect_first_done_after(1);
    cr_expect_eq(finish(&second), IDEM_OK);
    cr_expect_eq(count(2), 1);
}

Test(sharing, a_failure_a_rejection_or_an_unknown_outcome_undoes_only_its_own_writes)
{
    script_ending *const endings[] = { fail, reject, abandon };
    const idem_status statuses[] = { IDEM_ERR_FAILED, IDEM_ERR_REJECTED, IDEM_ERR_ABANDONED };
    for (int i = 0; i < 3; i++) {
        share(INSERT_SECOND "DELETE FROM effects WHERE n = 1", endings[i]);
        expect_first_done_after(1);
        cr_expect_eq(finish(&second), statuses[i]);
        cr_expect_eq(count(2), 0);
        EXPECT_STATUS(i == 0 ? IDEM_OK : statuses[i], run("second", NULL, NULL));
    }
}

static idem_status jump(idem_call *call)
{
    (void)call;
    longjmp(way_out, 1);
}

Test(sharing, so_does_a_handler_that_is_left_by_longjmp)
{
    share(INSERT_SECOND, jump);
    expect_first_done_after(1);
    finish(&second);
    cr_expect_eq(count(2), 0);
}

Test(sharing, a_deferred_foreign_key_fails_only_the_handler_that_broke_it)
{
    database_run("CREATE TABLE parents (id integer PRIMARY KEY);"
                 "CREATE TABLE deferred (id REFERENCES parents DEFERRABLE INITIALLY DEFERRED);"
                 "CREATE TABLE immediate (id REFERENCES parents)");
    const char *scripts[] = {
        INSERT_SECOND "INSERT INTO deferred VALUES (1)",
        INSERT_SECOND "PRAGMA defer_foreign_keys = ON; INSERT INTO immediate VALUES (1)",
    };
    for (int i = 0; i < 2; i++) {
        share(scripts[i], NULL);
        expect_first_done_after(1);
        cr_expect_eq(finish(&second), IDEM_ERR_STORE);
        SAYS("FOREIGN KEY");
        cr_expect_eq(count(2), 0);
    }
}

static void interrupt_now(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count, (void)values;
    sqlite3_interrupt(sqlite3_context_db_handle(context));
    sqlite3_result_int(context, 2);
}

static idem_status interrupt_a_write(idem_call *call)
{
    sqlite3_create_function(idem_sqlite(call), "interrupt", 0, SQLITE_UTF8, NULL, interrupt_now,
                            NULL, NULL);
    cr_expect_not(database_run_in(call, "INSERT INTO effects SELECT interrupt() FROM effects"));
    return IDEM_OK;
}

Test(sharing, a_neighbour_that_is_rolled_back_runs_again_and_the_observer_is_told)
{
    const struct {
        const char *sql;
        script_ending *then;
    } cases[] = {
        { INSERT_SECOND "INSERT OR ROLLBACK INTO effects VALUES (NULL)", NULL },
        { INSERT_SECOND "ROLLBACK; BEGIN;" INSERT_SECOND, NULL },
        { INSERT_SECOND "COMMIT", NULL },
        { "PRAGMA max_page_count = 1; INSERT INTO effects VALUES (zeroblob(1000000))", NULL },
        { INSERT_SECOND, interrupt_a_write },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        share(cases[i].sql, cases[i].then);
        expect_first_done_after(2);
        cr_expect_eq(finish(&second), IDEM_ERR_STORE, "case %zu", i);
        cr_expect_eq(effects(), 1);
        cr_expect_eq(idem_bus_count(bus, IDEM_NOTICE_STORE_ERROR), 2, "one for each caller");
    }
}

Test(sharing, a_command_that_has_rolled_back_shares_no_more)
{
    share("ROLLBACK", NULL);
    finish(&first);
    finish(&second);
    cr_expect_not(try_to_share());
    cr_expect_eq(first_runs, 1);
}

static idem_status abandon_once(idem_call *call)
{
    return first_runs == 1 ? abandon(call) : IDEM_OK;
}

Test(sharing, an_unknown_outcome_outlives_a_neighbours_rollback)
{
    first_ending = abandon_once;
    share("ROLLBACK", NULL);
    cr_expect_eq(finish(&first), IDEM_ERR_ABANDONED);
    finish(&second);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("first", INSERT, NULL));
    cr_expect_eq(effects(), 0);
}

static idem_status reject_a_conflict(idem_call *call)
{
    return database_run_in(call, "INSERT OR ROLLBACK INTO effects VALUES (1)") ? IDEM_OK
                                                                               : reject(call);
}

static idem_status fail_the_second_time(idem_call *call)
{
    return first_runs == 1 ? IDEM_OK : fail(call);
}

Test(sharing, a_rejection_that_rests_on_writes_which_were_lost_is_not_recorded)
{
    database_run("CREATE UNIQUE INDEX one_of_each ON effects (n)");
    first_ending = fail_the_second_time;
    share("", reject_a_conflict);
    cr_expect_neq(finish(&first), IDEM_OK);
    cr_expect_eq(finish(&second), IDEM_OK);
    cr_expect_eq(count(1), 1);
}

static idem_status force_a_commit(idem_call *call)
{
    sqlite3_commit_hook(idem_sqlite(call), NULL, NULL);
    cr_expect(database_run_in(call, "COMMIT"));
    return IDEM_OK;
}

Test(sharing, a_neighbour_that_a_handler_commits_does_not_run_again)
{
    share(INSERT_SECOND, force_a_commit);
    expect_first_done_after(1);
    cr_expect_eq(finish(&second), IDEM_ERR_ABANDONED);
}

static sqlite3_blob *left_open;

static idem_status leave_a_blob_open(idem_call *call)
{
    cr_expect_eq(sqlite3_blob_open(idem_sqlite(call), "main", "blobs", "b", 1, true, &left_open),
                 SQLITE_OK);
    return IDEM_OK;
}

Test(sharing, a_handler_that_spoils_the_connection_fails_alone)
{
    share("PRAGMA query_only = ON", NULL);
    cr_expect_eq(finish(&second), IDEM_ERR_STORE);
    cr_expect_eq(finish(&first), IDEM_OK, "%s", reply.error.message);
    cr_expect_eq(count(1), 1);

    database_run("CREATE TABLE blobs (b); INSERT INTO blobs VALUES (x'00')");
    share("", leave_a_blob_open);
    cr_expect_eq(finish(&second), IDEM_ERR_STORE);
    cr_expect_eq(finish(&first), IDEM_OK, "%s", reply.error.message);
    cr_expect_eq(count(1), 1);
    sqlite3_blob_close(left_open);
}

static idem_status leave_a_blob_open_for_reading(idem_call *call)
{
    cr_expect_eq(sqlite3_blob_open(idem_sqlite(call), "main", "blobs", "b", 1, false, &left_open),
                 SQLITE_OK);
    return IDEM_OK;
}

Test(sharing, a_blob_that_is_left_open_does_not_keep_the_writer_in_the_past)
{
    database_run("CREATE TABLE blobs (b); INSERT INTO blobs VALUES (x'00')");
    open_bus(url, 5000);
    EXPECT_STATUS(IDEM_OK, run("first", INSERT, leave_a_blob_open_for_reading));
    database_run(INSERT_SECOND);
    EXPECT_STATUS(IDEM_OK, run_plain("second", NULL));
    sqlite3_blob_close(left_open);
}

static idem_status nest(idem_call *call, const char *key)
{
    return script_dispatch(idem_call_bus(call), &(script){ key, INSERT, NULL }, &(receipt){ 0 },
                           idem_call_reply(call));
}

static idem_status nest_the_first(idem_call *call)
{
    cr_expect_eq(nest(call, "first"), IDEM_OK);
    cr_expect(idem_call_reply(call)->replayed);
    cr_expect_not(idem_call_reply(call)->recorded);
    return IDEM_OK;
}

Test(sharing, a_nested_duplicate_of_a_neighbour_is_not_called_recorded)
{
    share("", nest_the_first);
    expect_first_done_after(1);
    cr_expect_eq(finish(&second), IDEM_OK);
}

static idem_status nest_a_third(idem_call *call)
{
    return script_dispatch(idem_call_bus(call), &(script){ "third", INSERT_SECOND, NULL },
                           &(receipt){ 0 }, idem_call_reply(call));
}

Test(sharing, a_neighbours_nested_key_stays_held_until_the_commit)
{
    first_ending = nest_a_third;
    share("", hold);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("third", INSERT, NULL));
    released = true;
    expect_first_done_after(1);
    finish(&second);
    cr_expect(run("third", INSERT, NULL) == IDEM_OK && reply.replayed && reply.recorded);
    cr_expect_eq(count(2), 1);
}

Test(sharing, a_handler_that_turns_slow_holds_its_neighbour_only_until_the_timeout_and_only_once)
{
    share_on(200, INSERT_SECOND, hold);
    cr_expect_eq(finish(&first), IDEM_ERR_STORE);
    SAYS("a retry with the same key is safe");
    released = true;
    cr_expect_eq(finish(&second), IDEM_OK);
    cr_expect(run("first", INSERT, NULL) == IDEM_OK && reply.replayed);
    cr_expect_eq(first_runs, 1);
    cr_expect_not(try_to_share());
}

static _Atomic(idem_call *) deferred;

static idem_status defer(idem_call *call)
{
    const idem_status status = idem_defer(call);
    deferred = call;
    return status;
}

Test(sharing, a_deferred_call_is_finished_in_its_shared_transaction)
{
    share(INSERT_SECOND, defer);
    AWAIT_FOR(LONG_TIMEOUT_MS, deferred, test_sleep_ms(1));
    CHECK(database_run_in(deferred, INSERT_SECOND));
    idem_finish(deferred, IDEM_OK);
    expect_first_done_after(1);
    cr_expect_eq(finish(&second), IDEM_OK);
    cr_expect_eq(count(2), 2);
}

static idem_status nest_the_first_in_a_fork(idem_call *call)
{
    for (unsigned forks = 0; forks == 0 && !released; test_sleep_ms(1)) {
        pthread_mutex_lock(&store->lock);
        forks = store->forks_waiting;
        pthread_mutex_unlock(&store->lock);
    }
    return nest_the_first(call);
}

Test(sharing, a_fork_that_waits_for_a_handler_does_not_keep_it_from_reading)
{
    /* On a loaded machine the fork's wait may run out all the same. */
    int inherited = true;
    for (int tries = 0; inherited && tries < 10; tries++) {
        released = false;
        share("", nest_the_first_in_a_fork);
        const pid_t child = test_fork();
        if (child == 0)
            _exit(run("first", INSERT, NULL) == IDEM_ERR_STORE);
        released = true;
        inherited = test_wait(child);
        expect_first_done_after(1);
        cr_expect_eq(finish(&second), IDEM_OK);
    }
    cr_expect_not(inherited);
}

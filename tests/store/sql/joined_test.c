/* Commands inside a transaction that the application has opened on its own connection. */
#include "fixture.h"

#include <pthread.h>
#include <stdio.h>

static database_session *own;
static idem_bus *joined;

static void start(void)
{
    set_up();
    open_bus(url, LONG_TIMEOUT_MS);
    own = database_open();
}

static void stop(void)
{
    idem_bus_close(joined);
    database_close(own);
    tear_down();
}

TestSuite(joined, .init = start, .fini = stop, .timeout = 200);

static void begin_with(const char *sql)
{
    CHECK(database_run_on(own, sql));
    EXPECT_STATUS(IDEM_OK, database_join(&joined, bus, own, &error));
}

static void end_with(const char *sql)
{
    CHECK(database_run_on(own, sql));
    idem_bus_close(joined);
    joined = NULL;
}

static idem_status run_joined(const char *key, const char *sql, script_ending *then)
{
    return script_dispatch(joined, &(script){ key, sql, then }, &(receipt){ 0 }, &reply);
}

Test(joined, the_record_commits_or_vanishes_with_the_applications_writes)
{
    for (int commits = 0; commits < 2; commits++) {
        begin_with("BEGIN;" INSERT);
        EXPECT_STATUS(IDEM_OK, run_joined("a", INSERT, NULL));
        CHECK(!reply.recorded && !reply.replayed);
        EXPECT_STATUS(IDEM_OK, run_joined("a", INSERT, NULL));
        CHECK(!reply.recorded && reply.replayed);
        EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("a", INSERT, NULL));
        cr_expect_eq(effects(), 0);
        end_with(commits ? INSERT "COMMIT" : "ROLLBACK");
        cr_expect_eq(effects(), 3 * commits);
        cr_expect_eq(database_run("SELECT count(*) FROM idem_records"), commits);
    }
    begin_with("BEGIN");
    EXPECT_STATUS(IDEM_OK, run_joined("a", INSERT, NULL));
    CHECK(reply.recorded && reply.replayed);
    end_with("COMMIT");
    cr_expect_eq(runs, 2);
}

Test(joined, a_rejection_or_a_failure_undoes_only_the_handlers_part)
{
    begin_with("BEGIN;" INSERT);
    EXPECT_STATUS(IDEM_ERR_REJECTED, run_joined("a", INSERT "SELECT * FROM nothing", reject));
    EXPECT_STATUS(IDEM_ERR_FAILED, run_joined("b", INSERT "SELECT * FROM nothing", fail));
    end_with(INSERT "COMMIT");
    cr_expect_eq(effects(), 2);
    EXPECT_STATUS(IDEM_ERR_REJECTED, run("a", INSERT, NULL));
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
    cr_expect_eq(effects(), 3);
}

Test(joined, an_unknown_outcome_outlasts_a_rollback)
{
    const char *const endings[] = { "COMMIT", "ROLLBACK" };
    for (int i = 0; i < 2; i++) {
        begin_with("BEGIN");
        EXPECT_STATUS(IDEM_ERR_ABANDONED, run_joined(endings[i], INSERT, abandon));
        idem_reply_free(&reply);
        end_with(endings[i]);
        EXPECT_STATUS(IDEM_ERR_ABANDONED, run(endings[i], INSERT, NULL));
    }
    CHECK(runs == 2 && effects() == 0);
}

static idem_status nest(idem_call *call)
{
    return script_dispatch(idem_call_bus(call), &(script){ "inner", INSERT, NULL }, &(receipt){ 0 },
                           idem_call_reply(call));
}

Test(joined, batches_and_nested_dispatches_join_too)
{
    const script batch[] = { { "a", INSERT, nest }, { "b", INSERT, NULL }, { "b", INSERT, NULL } };
    for (int commits = 0; commits < 2; commits++) {
        idem_reply replies[3] = { IDEM_REPLY_INIT, IDEM_REPLY_INIT, IDEM_REPLY_INIT };
        begin_with("BEGIN");
        EXPECT_STATUS(IDEM_OK, script_dispatch_many(joined, batch, 3, (receipt[3]){ 0 }, replies));
        end_with(commits ? "COMMIT" : "ROLLBACK");
        cr_expect_eq(effects(), 3 * commits);
        for (int i = 0; i < 3; i++) {
            CHECK(!replies[i].recorded);
            idem_reply_free(&replies[i]);
        }
    }
}

Test(joined, a_handler_that_ends_the_transaction_does_not_run_again)
{
    begin_with("BEGIN");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run_joined("a", INSERT "COMMIT", NULL));
    end_with("SELECT 1");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, NULL));
    begin_with("BEGIN");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run_joined("b", "ROLLBACK;" INSERT, NULL));
    end_with("SELECT 1");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("b", INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

Test(joined, what_cannot_join_is_refused)
{
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, database_join(&joined, bus, own, &error));
    CONTAINS(error.message, "no transaction open");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, database_join(&joined, bus, NULL, &error));

    begin_with("BEGIN");
    idem_bus *other, *none;
    EXPECT_STATUS(IDEM_OK, idem_bus_open(&other, "memory:", NULL, &error));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, database_join(&none, other, own, &error));
    CONTAINS(error.message, database_kind);
    idem_bus_close(other);
    idem_loop *loop;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_loop_open(&loop, joined, NULL, &error));

    CHECK(database_run_on(own, "COMMIT"));
    EXPECT_STATUS(IDEM_ERR_STORE, run_joined("a", INSERT, NULL));
    SAYS("no transaction open");
    cr_expect_eq(runs, 0);
}

Test(joined, a_snapshot_from_before_a_duplicates_commit_never_runs_the_handler)
{
    for (const char *const *opening = database_openings; *opening; opening++) {
        begin_with(text_of("%s; SELECT count(*) FROM effects", *opening));
        if (!strstr(*opening, "IMMEDIATE")) {
            EXPECT_STATUS(IDEM_OK, run(*opening, INSERT, NULL));
            const int before = runs;
            if (run_joined(*opening, INSERT, NULL) != IDEM_OK)
                SAYS("roll it back");
            cr_expect_eq(runs, before);
        }
        end_with("SELECT 1; ROLLBACK");
    }
}

enum { RACED_KEYS = 12 };

/* Each key is tried until it is committed or replayed, and its first run here is rolled back. */
static void *race(void *opening)
{
    database_session *const session = database_open();
    idem_reply answer = IDEM_REPLY_INIT;
    bool rolls_back = true;
    for (int key = 0; key < RACED_KEYS;) {
        char name[64];
        snprintf(name, sizeof name, "%s %d", *(const char **)opening, key);
        idem_bus *handle;
        REQUIRE(database_run_on(session, *(const char **)opening) &&
                database_join(&handle, bus, session, NULL) == IDEM_OK);
        const idem_status status =
            script_dispatch(handle, &(script){ name, INSERT, NULL }, &(receipt){ 0 }, &answer);
        REQUIRE(status == IDEM_OK || status == IDEM_ERR_IN_PROGRESS || status == IDEM_ERR_STORE);
        const bool commits = status == IDEM_OK && (answer.replayed || !rolls_back);
        const bool done = database_run_on(session, commits ? "COMMIT" : "ROLLBACK") && commits;
        idem_bus_close(handle);
        key += done;
        rolls_back = done || (rolls_back && status != IDEM_OK);
    }
    idem_reply_free(&answer);
    database_close(session);
    return NULL;
}

Test(joined, callers_that_race_for_a_key_commit_it_once_under_every_isolation_level)
{
    long long keys = 0;
    for (const char *const *each = database_openings; *each; each++) {
        const char *opening = *each;
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            REQUIRE(pthread_create(&threads[i], NULL, race, (void *)&opening) == 0);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
        keys += RACED_KEYS;
        cr_expect_eq(effects(), keys, "%s", opening);
    }
}

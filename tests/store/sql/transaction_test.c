/* Transactional dispatch, from end to end, on both SQL stores. */
#include "fixture.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void set_up_bus(void)
{
    set_up();
    open_bus(url, LONG_TIMEOUT_MS);
}

TestSuite(transaction, .init = set_up_bus, .fini = tear_down, .timeout = 200);

Test(transaction, writes_and_result_commit_together_and_once)
{
    const script command = { "a", INSERT, NULL };
    receipt first, second;
    EXPECT_STATUS(IDEM_OK, script_dispatch(bus, &command, &first, &reply));
    cr_expect(reply.recorded && !reply.replayed);
    EXPECT_STATUS(IDEM_OK, script_dispatch(bus, &command, &second, &reply));
    cr_expect(reply.replayed && first.run == 1 && second.run == 1);
    cr_expect_eq(effects(), 1);
}

Test(transaction, a_failure_rolls_everything_back)
{
    EXPECT_STATUS(IDEM_ERR_FAILED, run("a", INSERT, fail));
    cr_expect_eq(effects() + database_run("SELECT count(*) FROM idem_records"), 0);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

Test(transaction, an_unknown_outcome_is_recorded_without_the_writes)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, abandon));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, NULL));
    cr_expect_eq(runs, 1);
    cr_expect_eq(effects(), 0);
}

Test(transaction, a_rejection_is_recorded_without_the_writes)
{
    const char *scripts[] = { INSERT, INSERT "INSERT INTO effects VALUES (NULL)" };
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_ERR_REJECTED, run(scripts[i], scripts[i], reject));
        EXPECT_STATUS(IDEM_ERR_REJECTED, run(scripts[i], INSERT, NULL));
        cr_expect(reply.replayed && reply.error.code == 402);
    }
    cr_expect_eq(effects(), 0);
}

Test(transaction, a_handler_may_use_savepoints_and_leave_one_open)
{
    EXPECT_STATUS(
        IDEM_OK,
        run("a", "SAVEPOINT s;" INSERT "ROLLBACK TO s;" INSERT "SAVEPOINT t;" INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

Test(transaction, a_deferred_constraint_fails_the_dispatch_and_frees_the_key)
{
    database_run("CREATE TABLE parents (id integer PRIMARY KEY);"
                 "CREATE TABLE children (id integer REFERENCES parents DEFERRABLE INITIALLY "
                 "DEFERRED)");
    EXPECT_STATUS(IDEM_ERR_STORE, run("a", INSERT "INSERT INTO children VALUES (1)", NULL));
    cr_expect(strcasestr(reply.error.message, "foreign key"));
    cr_expect_eq(runs, 1);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

static idem_status write_again(idem_call *call)
{
    database_run_in(call, INSERT);
    return IDEM_OK;
}

Test(transaction, a_handler_that_ends_it_is_caught_and_never_takes_effect_twice)
{
    const char *scripts[] = { INSERT "COMMIT", INSERT "ROLLBACK", INSERT "COMMIT; BEGIN",
                              INSERT "ROLLBACK; BEGIN", INSERT "END; SAVEPOINT s" };
    script_ending *endings[] = { NULL, write_again, fail };
    for (int i = 0; i < 15; i++) {
        database_run("DELETE FROM effects");
        const char *key = text_of("%d", i);
        cr_expect_neq(run(key, scripts[i / 3], endings[i % 3]), IDEM_OK, "case %d", i);
        const idem_status retried = run(key, INSERT, NULL);
        const long long count = effects();
        cr_expect(retried == IDEM_OK ? count == 1 : retried == IDEM_ERR_ABANDONED && count <= 1,
                  "case %d: %s with %lld effects", i, idem_status_name(retried), count);
    }
}

static idem_status nest(idem_call *call, const char *key, const char *sql, script_ending *then)
{
    return script_dispatch(idem_call_bus(call), &(script){ key, sql, then }, &(receipt){ 0 },
                           idem_call_reply(call));
}

static idem_status nest_three(idem_call *call)
{
    cr_expect_eq(nest(call, "failed", INSERT "nonsense", fail), IDEM_ERR_FAILED);
    cr_expect_eq(nest(call, "rejected", INSERT "nonsense", reject), IDEM_ERR_REJECTED);
    cr_expect_eq(nest(call, "done", INSERT, NULL), IDEM_OK);
    cr_expect_eq(nest(call, "done", INSERT, NULL), IDEM_OK);
    cr_expect_eq(nest(call, "outer", INSERT, NULL), IDEM_ERR_IN_PROGRESS);
    return IDEM_OK;
}

static idem_status nest_three_and_fail(idem_call *call)
{
    nest_three(call);
    return fail(call);
}

Test(transaction, nested_dispatches_commit_or_vanish_with_the_outer_one)
{
    EXPECT_STATUS(IDEM_ERR_FAILED, run("outer", INSERT, nest_three_and_fail));
    cr_expect_eq(effects() + database_run("SELECT count(*) FROM idem_records"), 0);
    EXPECT_STATUS(IDEM_OK, run("outer", INSERT, nest_three));
    cr_expect(run("done", INSERT, NULL) == IDEM_OK && reply.replayed);
    cr_expect(run("rejected", INSERT, NULL) == IDEM_ERR_REJECTED && reply.replayed);
    cr_expect_eq(effects(), 2);
}

static idem_status nest_a_rollback(idem_call *call)
{
    cr_expect_neq(nest(call, "inner", "ROLLBACK", NULL), IDEM_OK);
    cr_expect_neq(nest(call, "later", INSERT, NULL), IDEM_OK);
    return write_again(call);
}

Test(transaction, an_inner_rollback_fails_the_outer_dispatch)
{
    cr_expect_neq(run("outer", INSERT, nest_a_rollback), IDEM_OK);
    cr_expect_eq(effects(), 0);
    EXPECT_STATUS(IDEM_OK, run("next", INSERT, NULL));
}

static idem_status expect_no_transaction(idem_call *call)
{
    cr_expect_not(database_run_in(call, "SELECT 1"));
    return IDEM_OK;
}

Test(transaction, other_handlers_get_no_connection)
{
    EXPECT_STATUS(IDEM_OK, run_plain("a", expect_no_transaction));
}

/* Were any of these to wait for the child, it would time out. */
Test(transaction, duplicates_and_replays_do_not_wait_for_another_process)
{
    EXPECT_STATUS(IDEM_OK, run("done", INSERT, NULL));
    EXPECT_STATUS(IDEM_OK, run_plain("done", NULL));
    pid_t child = start_stuck_child("a", INSERT);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("a", INSERT, NULL));
    cr_expect(run("done", INSERT, NULL) == IDEM_OK && reply.replayed);
    cr_expect(run_plain("done", NULL) == IDEM_OK && reply.replayed);
    test_kill(child);
    EXPECT_STATUS(IDEM_OK, run_when_free("a", INSERT));
    cr_expect_eq(effects(), 2);
}

static void *kill_soon(void *child)
{
    test_sleep_ms(100);
    test_kill(*(pid_t *)child);
    return NULL;
}

Test(transaction, another_key_runs_once_it_can)
{
    pid_t child = start_stuck_child("a", INSERT);
    pthread_t killer;
    REQUIRE(pthread_create(&killer, NULL, kill_soon, &child) == 0);
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
    pthread_join(killer, NULL);
    cr_expect_eq(effects(), 1);
}

static pid_t forked;

static idem_status fork_and_return_twice(idem_call *call)
{
    (void)call;
    forked = test_fork();
    if (forked > 0)
        cr_expect_eq(test_wait(forked), 0);
    return IDEM_OK;
}

Test(transaction, a_handlers_child_cannot_end_its_parents_transaction)
{
    run("a", INSERT, fork_and_return_twice);
    if (forked == 0)
        _exit(reply.recorded);
    cr_expect(reply.status == IDEM_OK && reply.recorded, "%s", reply.error.message);
    cr_expect_eq(effects(), 1);
}

static pthread_barrier_t meeting;

static idem_status wait_for_the_fork(idem_call *call)
{
    (void)call;
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return IDEM_OK;
}

static void *run_across_a_fork(void *unused)
{
    run("a", INSERT, wait_for_the_fork);
    return unused;
}

Test(transaction, a_fork_gets_past_a_handler_that_is_waiting_for_it)
{
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, run_across_a_fork, NULL) == 0);
    pthread_barrier_wait(&meeting);
    pid_t child = test_fork();
    if (child == 0)
        _exit(0);
    test_kill(child);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    EXPECT_STATUS(IDEM_OK, reply.status);
    cr_expect_eq(effects(), 1);
}

static int lifeline[2];

static idem_status leave_an_orphan(idem_call *call)
{
    (void)call;
    if (fork() != 0)
        raise(SIGKILL);
    close(lifeline[1]);
    _exit(read(lifeline[0], &(char){ 0 }, 1) != 0);
}

Test(transaction, a_dead_handlers_child_does_not_keep_its_key)
{
    REQUIRE(pipe(lifeline) == 0);
    pid_t child = test_fork();
    if (child == 0)
        _exit(run("a", INSERT, leave_an_orphan));
    cr_assert_eq(test_wait(child), 128 + SIGKILL);
    EXPECT_STATUS(IDEM_OK, run_when_free("a", INSERT));
    cr_expect_eq(effects(), 1);
    close(lifeline[1]);
}

/* Reads that go on while the SQLite store's writers wait. */
#include "sqlite_callers.h"

#include "store/fence.h"

TestSuite(replays, .init = set_up, .fini = tear_down, .timeout = 200);

/* Were a replay to wait for any of these, it would time out. */
static void expect_replays_to_pass_blocked_writers(void)
{
    enum { EACH = 70 }; /* more than any pool holds */
    static caller writers[2 * EACH];
    for (int i = 0; i < 2 * EACH; i++)
        start(&writers[i], text_of("new %d", i), i < EACH ? INSERT : NULL, NULL);
    await_held_keys(64, writers);
    for (int i = 0; i < 20; i++, test_sleep_ms(1)) {
        cr_expect(run("done", INSERT, NULL) == IDEM_OK && reply.replayed);
        cr_expect(run_plain("done", NULL) == IDEM_OK && reply.replayed);
    }
    for (int i = 0; i < 2 * EACH; i++)
        cr_expect_not(writers[i].returned);
    released = true;
    for (int i = 0; i < 2 * EACH; i++)
        cr_expect_eq(finish(&writers[i]), IDEM_OK, "%s", reply.error.message);
    cr_expect_eq(count(1), EACH);
}

static void open_with_records(void)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("done", NULL, find_store));
    EXPECT_STATUS(IDEM_OK, run_plain("done", NULL));
}

static atomic_bool holding;

static idem_status say_so_and_hold(idem_call *call)
{
    holding = true;
    return hold(call);
}

Test(replays, a_replay_never_waits_for_a_writer_in_this_process)
{
    open_with_records();
    caller first;
    start(&first, "first", "", say_so_and_hold);
    AWAIT_FOR(LONG_TIMEOUT_MS, holding, test_sleep_ms(1));
    expect_replays_to_pass_blocked_writers();
    cr_expect_eq(finish(&first), IDEM_OK);
}

static void *kill_on_release(void *child)
{
    hold(NULL);
    test_kill(*(pid_t *)child);
    return NULL;
}

Test(replays, nor_for_one_in_another)
{
    open_with_records();
    pid_t child = start_stuck_child("first", INSERT);
    pthread_t killer;
    REQUIRE(pthread_create(&killer, NULL, kill_on_release, &child) == 0);
    expect_replays_to_pass_blocked_writers();
    pthread_join(killer, NULL);
}

static void count_answer(void *answers, idem_reply *answer)
{
    (void)answer;
    ++*(int *)answers;
}

Test(replays, nor_for_the_new_keys_of_its_own_loop)
{
    enum { COUNT = 8 };
    open_with_records();
    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, &error));
    database_session *const session = take_write_lock();
    plain plains[COUNT];
    script scripts[COUNT];
    receipt results[2][COUNT];
    idem_reply replies[2][COUNT];
    static int answers;
    for (int i = 0; i < COUNT; i++) {
        const char *const key = i % 2 ? "done" : text_of("new %d", i);
        plains[i] = (plain){ key, NULL };
        scripts[i] = (script){ key, INSERT, NULL };
        replies[0][i] = replies[1][i] = (idem_reply)IDEM_REPLY_INIT;
        plain_submit(loop, &plains[i], &results[0][i], &replies[0][i], count_answer, &answers);
        script_submit(loop, &scripts[i], &results[1][i], &replies[1][i], count_answer, &answers);
        if (i % 2)
            AWAIT_FOR(10000, answers == i + 1, (idem_loop_process(loop), test_sleep_ms(1)));
    }
    database_close(session);
    idem_loop_close(loop);
    for (int i = 0; i < 2 * COUNT; i++) {
        idem_reply *const answer = &replies[i / COUNT][i % COUNT];
        cr_expect(answer->status == IDEM_OK && answer->replayed == i % 2);
        idem_reply_free(answer);
    }
}

/* A nested dispatch looks at its former ids in this way, since it cannot write fences. */
Test(replays, a_former_id_whose_record_is_uncommitted_is_not_taken_for_free)
{
    idem_connection *connection = open_store(url, false);
    idem_op look = op_on(IDEM_OP_PEEK, 1);
    look.owner = IDEM_FENCE_OWNER;
    cr_assert_eq(begin(connection, 1), IDEM_VERDICT_GRANTED);
    cr_expect_eq(test_execute(connection, &look, LONG_TIMEOUT_MS), IDEM_VERDICT_LOCKED);
    cr_assert_eq(end(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    cr_expect_eq(test_execute(connection, &look, LONG_TIMEOUT_MS), IDEM_VERDICT_DONE);
    test_store_close(connection);
}

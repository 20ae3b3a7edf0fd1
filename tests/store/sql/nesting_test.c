/* Which transaction a dispatch runs in, what it is told, and who waits for a connection. */
#include "fixture.h"

#include <pthread.h>

static void open_nesting(void)
{
    set_up();
    reopen_bus(url, (idem_bus_options){ .max_connections = 2, .timeout_ms = LONG_TIMEOUT_MS });
}

TestSuite(nesting, .init = open_nesting, .fini = tear_down);

static bool is_sqlite(void)
{
    return !strcmp(database_kind, "sqlite");
}

static idem_status nest(idem_call *call, const char *key, script_ending *then)
{
    return script_dispatch(idem_call_bus(call), &(script){ key, INSERT, then }, &(receipt){ 0 },
                           idem_call_reply(call));
}

static idem_status nest_inner(idem_call *call)
{
    return nest(call, "inner", NULL);
}

static idem_status nest_plain_and_fail(idem_call *call)
{
    EXPECT_STATUS(is_sqlite() ? IDEM_ERR_ARGUMENT : IDEM_OK,
                  plain_dispatch(bus, &(plain){ "middle", nest_inner }, &(receipt){ 0 },
                                 idem_call_reply(call)));
    return fail(call);
}

Test(nesting, transaction_under_a_plain_command_commits_with_that_commands_record)
{
    reopen_bus(url, (idem_bus_options){ .max_connections = 1 });
    for (int i = 0; i < 2; i++)
        EXPECT_STATUS(IDEM_ERR_FAILED, run("outer", "SELECT 1", nest_plain_and_fail));
    CHECK(effects() == !is_sqlite());
}

static pthread_t finisher;
static bool names_parent_by_reply;

static void *nest_and_reject(void *call)
{
    idem_reply own = IDEM_REPLY_INIT;
    EXPECT_STATUS(IDEM_OK, script_dispatch(names_parent_by_reply ? bus : idem_call_bus(call),
                                           &(script){ "inner", INSERT, NULL }, &(receipt){ 0 },
                                           names_parent_by_reply ? idem_call_reply(call) : &own));
    idem_reply_free(&own);
    idem_finish(call, reject(call));
    return NULL;
}

static idem_status defer_to_thread(idem_call *call)
{
    REQUIRE(pthread_create(&finisher, NULL, nest_and_reject, call) == 0);
    return idem_defer(call);
}

Test(nesting, finishing_thread_joins_the_deferred_transaction)
{
    for (int i = 0; i < 2; i++) {
        names_parent_by_reply = i;
        EXPECT_STATUS(IDEM_ERR_REJECTED, run(text_of("%d", i), INSERT, defer_to_thread));
        pthread_join(finisher, NULL);
        CHECK(effects() == 0);
    }
}

static idem_status nest_twice(idem_call *call)
{
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_OK, nest_inner(call));
        CHECK(!idem_call_reply(call)->recorded && idem_call_reply(call)->replayed == i);
    }
    CHECK(NOTICES(RECORDED) == 0);
    return IDEM_OK;
}

static idem_status nest_twice_and_fail(idem_call *call)
{
    nest_twice(call);
    return fail(call);
}

static idem_status replay_inner(idem_call *call)
{
    CHECK(nest_inner(call) == IDEM_OK && idem_call_reply(call)->recorded);
    return IDEM_OK;
}

Test(nesting, joined_outcome_is_recorded_only_with_the_outermost_commit)
{
    EXPECT_STATUS(IDEM_ERR_FAILED, run("outer", INSERT, nest_twice_and_fail));
    CHECK(NOTICES(RECORDED) == 0);
    EXPECT_STATUS(IDEM_OK, run("outer", INSERT, nest_twice));
    CHECK(NOTICES(RECORDED) == 2);
    EXPECT_STATUS(IDEM_OK, run("later", INSERT, replay_inner));
}

Test(nesting, explicit_abandonment_rolls_back_and_keeps_the_key)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("k", INSERT, abandon));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("k", INSERT, NULL));
    CHECK(effects() == 0 && runs == 1);
    EXPECT_STATUS(IDEM_OK, script_forget(bus, &(script){ .key = "k" }, &reply));
    EXPECT_STATUS(IDEM_OK, run("k", INSERT, NULL));
}

static idem_status return_nonsense(idem_call *call)
{
    (void)call;
    return IDEM_ERR_STORE;
}

Test(nesting, undeclared_status_only_rolls_back)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("k", INSERT, return_nonsense));
    EXPECT_STATUS(IDEM_OK, run("k", INSERT, NULL));
    CHECK(effects() == 1);
}

static script_ending *after_inner_doubt;

static idem_status nest_doubt(idem_call *call)
{
    const char *key = text_of("inner %d", runs);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, nest(call, key, abandon));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, nest(call, key, NULL));
    return after_inner_doubt ? after_inner_doubt(call) : IDEM_OK;
}

Test(nesting, joined_abandonment_outlasts_whatever_the_outer_handler_does)
{
    script_ending *const endings[] = { NULL, reject, fail };
    const idem_status statuses[] = { IDEM_OK, IDEM_ERR_REJECTED, IDEM_ERR_ABANDONED };
    for (int i = 0; i < 3; i++) {
        after_inner_doubt = endings[i];
        const char *inner = text_of("inner %d", runs + 1);
        for (int tries = 0; tries < 2; tries++)
            EXPECT_STATUS(statuses[i], run(text_of("outer %d", i), "SELECT 1", nest_doubt));
        EXPECT_STATUS(IDEM_ERR_ABANDONED, run(inner, INSERT, NULL));
    }
    CHECK(effects() == 0 && runs == 6);
}

static atomic_int holding;
static atomic_bool let_go;

static idem_status hold(idem_call *call)
{
    (void)call;
    holding++;
    AWAIT(let_go);
    return IDEM_OK;
}

static void count_answer(void *answers, idem_reply *ending)
{
    EXPECT_STATUS(IDEM_OK, ending->status);
    idem_reply_free(ending);
    ++*(int *)answers;
}

Test(nesting, loop_fills_the_pool_with_transactions_and_replays_wait_for_none)
{
    EXPECT_STATUS(IDEM_OK, run("done", INSERT, NULL));
    const script cmds[] = { { "a", INSERT, hold },
                            { "b", INSERT, hold },
                            { "c", INSERT, hold },
                            { "done", INSERT, NULL } };
    receipt results[4];
    idem_reply replies[4] = { 0 };
    int answers = 0;
    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    for (int i = 0; i < 4; i++)
        script_submit(loop, &cmds[i], &results[i], &replies[i], count_answer, &answers);
    const int slots = is_sqlite() ? 1 : 2;
    AWAIT_FOR(30000, answers == 1 && holding == slots, (idem_loop_process(loop), test_sleep_ms(1)));
    CHECK(replies[3].replayed);
    CHECK(run("done", INSERT, NULL) == IDEM_OK && reply.replayed && holding == slots);
    let_go = true;
    idem_loop_close(loop);
    CHECK(answers == 4 && effects() == 4);
}

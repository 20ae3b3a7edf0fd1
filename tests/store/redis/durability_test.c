/* Under a default URL, no answer is given until every replica that could be promoted has it. */
#include "fixture.h"

static test_sentinel group;
static test_redis *const primary = &group.servers[0];
static test_redis *const replica = &group.servers[1];

static void start(void)
{
    group = test_sentinel_start(TEST_REDIS_DURABLE, NULL);
}

static void stop(void)
{
    close_store();
    test_sentinel_stop(&group);
}

TestSuite(redis_durability, .init = start, .fini = stop);

static void expect_no_answer(idem_op_kind kind, unsigned number, uint64_t owner)
{
    cr_assert_leq(run_within(op_on(kind, number, owner), 500), IDEM_VERDICT_NOT_APPLIED);
}

/* It stays up, but cannot reach its primary. */
static void cut_off(const test_redis *server)
{
    test_redis_run(server, "CONFIG SET masterauth wrong");
    test_redis_run(server, "CLIENT KILL TYPE master");
}

static void set_down_after(const test_redis *sentinel, int limit_ms)
{
    test_redis_run(sentinel, "SENTINEL SET main down-after-milliseconds %d", limit_ms);
}

static bool shows(const test_redis *sentinel, const char *text)
{
    return test_redis_says(sentinel, text, "INFO sentinel");
}

/* The Sentinel has heard from the replica itself, and so could promote it. */
static bool knows_replicas(const test_redis *sentinel, size_t count)
{
    redisReply *const replicas = test_redis_command(sentinel, "SENTINEL REPLICAS main");
    size_t linked = 0;
    for (size_t i = 0; i < replicas->elements; i++)
        for (size_t j = 0; j < replicas->element[i]->elements; j++)
            linked += strcmp(replicas->element[i]->element[j]->str, "ok") == 0;
    freeReplyObject(replicas);
    return linked == count;
}

Test(redis_durability, nothing_is_acknowledged_or_replayed_until_the_replica_has_it)
{
    const char *const urls[] = { group.default_url, primary->default_url,
                                 text_of("%s&wait_replicas=1", primary->url) };
    for (unsigned first = 0; first < 3000; first += 1000) {
        open_store(urls[first / 1000]);
        dispatch_batch(first, 100, 10);
        cr_assert_eq(test_redis_run(replica, "EXISTS %s", key_of(first + 99)), 1);
        assert_verdict(op_on(IDEM_OP_CLAIM, first + 101, 1), GRANTED);

        test_redis_freeze(replica);
        expect_no_answer(IDEM_OP_CLAIM, first + 100, 1);
        assert_verdict(op_on(IDEM_OP_RENEW, first + 101, 1), GRANTED);
        expect_no_answer(IDEM_OP_COMPLETE, first + 101, 1);
        CONTAINS(error.message, "did not reach");

        /* On a new connection it finds its own record, which is no safer; nor is a duplicate. */
        test_redis_run(primary, "CLIENT KILL USER default");
        idem_op *const unsafe[] = { op_on(IDEM_OP_CLAIM, first + 100, 1),
                                    op_on(IDEM_OP_COMPLETE, first + 101, 1),
                                    op_on(IDEM_OP_CLAIM, first + 101, 2),
                                    op_on(IDEM_OP_PEEK, first + 101, 0) };
        unsafe[3]->done_only = true;
        for (size_t i = 0; i < 4; i++)
            cr_assert_leq(run_within(unsafe[i], 150), IDEM_VERDICT_NOT_APPLIED);

        /* Other keys replay while those wait. */
        store->methods->submit(connection, unsafe, 4, 3 * PATIENT_MS);
        replay_batch(first, 100, 10);
        cr_assert_eq(turn_loop(0), 0);
        test_redis_thaw(replica);
        await_answers(4);
        for (size_t i = 0; i < 4; i++)
            cr_assert_eq(unsafe[i]->verdict, i < 2 ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_DONE);
        cr_assert(test_redis_says(replica, "paid", "GETRANGE %s -4 -1", key_of(first + 101)));
    }
}

Test(redis_durability, a_replay_confirms_the_outcome_of_an_owner_that_could_not)
{
    open_store(group.default_url);
    test_redis_freeze(replica);
    expect_no_answer(IDEM_OP_COMPLETE, 0, 1);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 2), LOCKED);
    test_redis_thaw(replica);
    test_redis_run(primary, "CONFIG SET maxmemory 1");
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 2), DONE);
    test_redis_freeze(replica);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 3), DONE);
}

Test(redis_durability, a_replica_that_has_lost_its_connection_is_still_waited_for)
{
    AWAIT(knows_replicas(&group.sentinel, 1));
    open_store(primary->default_url);
    cut_off(replica);
    AWAIT(test_redis_info(primary, "connected_slaves:") == 0);
    expect_no_answer(IDEM_OP_CLAIM, 0, 1);
    CONTAINS(error.message, "a replica has gone");

    open_store(group.default_url);
    expect_no_answer(IDEM_OP_CLAIM, 1, 1);
    CONTAINS(error.message, text_of("replica 127.0.0.1:%d", replica->port));
    test_redis_run(replica, "CONFIG SET masterauth tests");
    dispatch_batch(2, 1, 10);
}

Test(redis_durability, a_replica_that_is_never_promoted_neither_counts_nor_delays)
{
    test_redis spare = test_redis_start_replica(primary, "replica-priority 0", NULL);
    test_redis_run(&group.sentinel, "SENTINEL RESET main");
    AWAIT(knows_replicas(&group.sentinel, 2));
    open_store(group.default_url);
    test_redis_freeze(replica);
    expect_no_answer(IDEM_OP_CLAIM, 0, 1);
    test_redis_thaw(replica);
    test_redis_freeze(&spare);
    dispatch_batch(1, 10, 10);
    test_redis_stop(&spare);
}

Test(redis_durability, a_first_copy_is_not_waited_for_but_a_later_one_is)
{
    AWAIT(knows_replicas(&group.sentinel, 1));
    open_store(group.default_url);
    test_redis_run(primary, "CONFIG SET repl-diskless-sync yes");
    test_redis_run(primary, "CONFIG SET repl-diskless-sync-delay 600");
    test_redis newcomer = test_redis_start(text_of("replicaof 127.0.0.1 %d", primary->port));
    AWAIT(test_redis_info(primary, "connected_slaves:") == 2);
    dispatch_batch(0, 10, 10);
    test_redis_stop(&newcomer);

    test_redis_run(primary, "CONFIG REWRITE");
    test_redis_restart(primary);
    AWAIT(test_redis_info(primary, "connected_slaves:") == 1);
    replay_batch(0, 10, 10);
    expect_no_answer(IDEM_OP_CLAIM, 10, 1);
}

Test(redis_durability, a_replica_is_passed_over_once_most_sentinels_say_that_it_is_down)
{
    test_redis others[] = { test_redis_start_sentinel(primary, NULL),
                            test_redis_start_sentinel(primary, NULL) };
    for (size_t i = 0; i < 3; i++) {
        const test_redis *const sentinel = i < 2 ? &others[i] : &group.sentinel;
        AWAIT(shows(sentinel, "sentinels=3") && knows_replicas(sentinel, 1));
        test_redis_run(sentinel, "SENTINEL SET main quorum 4"); /* so that none fails over */
    }
    open_store(group.default_url); /* which names only one of them */
    dispatch_batch(0, 1, 10);

    set_down_after(&group.sentinel, 100);
    test_redis_freeze(replica);
    cr_assert_leq(run_within(op_on(IDEM_OP_CLAIM, 1, 1), 1500), IDEM_VERDICT_NOT_APPLIED);
    set_down_after(&others[0], 100);
    dispatch_batch(2, 10, 10);

    /* Without them, nobody knows that it has not come back and been promoted. */
    test_redis_stop(&others[0]);
    test_redis_stop(&others[1]);
    test_sleep_ms(1100);
    expect_no_answer(IDEM_OP_CLAIM, 20, 1);
}

Test(redis_durability, a_planned_failover_loses_nothing_and_service_resumes)
{
    AWAIT(knows_replicas(&group.sentinel, 1));
    open_store(group.default_url);
    test_redis_run(&group.sentinel, "SENTINEL FAILOVER main");
    unsigned count = 0;
    while (test_sentinel_primary(&group) != replica)
        dispatch_batch(count++, 1, 10);
    for (const unsigned last = count + 20; count < last; test_sleep_ms(100))
        dispatch_batch(count++, 1, 10);
    cr_assert_eq(test_redis_run(replica, "DBSIZE"), count);
    replay_batch(0, count, 10);

    /* Once the old primary has followed, it could be promoted, whatever the Sentinel last saw. */
    test_redis_run(primary, "REPLICAOF 127.0.0.1 %d", replica->port);
    test_redis_await_replica(replica, primary);
    test_redis_run(primary, "REPLICAOF NO ONE");
    open_store(group.default_url);
    expect_no_answer(IDEM_OP_CLAIM, count, 1);
}

Test(redis_durability, service_resumes_without_a_primary_that_has_died)
{
    open_store(group.default_url);
    dispatch_batch(0, 100, 10);
    test_redis_kill(primary);
    test_sentinel_fail_over(&group);
    for (unsigned number = 100; number < 120; number++, test_sleep_ms(100))
        dispatch_batch(number, 1, 10);
    replay_batch(0, 120, 10);
}

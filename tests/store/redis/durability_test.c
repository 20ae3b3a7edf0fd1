#include "fixture.h"

TestSuite(redis_durability, .fini = close_store);

Test(redis_durability, nothing_is_granted_until_the_replica_has_it)
{
    test_sentinel group = test_sentinel_start(NULL, NULL);
    const test_redis *const replica = &group.servers[1];
    open_store(text_of("%s?wait_replicas=1", group.servers[0].url));
    dispatch_batch(0, 100, 10);
    cr_assert_eq(test_redis_run(replica, "DBSIZE"), 100);
    cr_assert(test_redis_says(replica, "D", "GETRANGE %s 1 1", key_of(99)));
    assert_verdict(op_on(IDEM_OP_CLAIM, 101, 1), GRANTED);

    test_redis_freeze(replica);
    replay_batch(0, 100, 10);
    idem_op *const ops[] = { op_on(IDEM_OP_CLAIM, 100, 1), op_on(IDEM_OP_COMPLETE, 101, 1) };
    for (size_t i = 0; i < 2; i++) {
        cr_assert_eq(run_within(ops[i], 200), IDEM_VERDICT_UNKNOWN);
        /* Sent again on a new connection, it finds its own record, which is no safer. */
        test_redis_run(&group.servers[0], "CLIENT KILL TYPE normal");
        cr_assert_leq(run_within(ops[i], 200), IDEM_VERDICT_NOT_APPLIED);
        assert_verdict(op_on(IDEM_OP_PEEK, 0, 1), DONE);
    }
    test_redis_thaw(replica);
    assert_verdict(ops[0], GRANTED);
    assert_verdict(ops[1], GRANTED);
    cr_assert(test_redis_says(replica, "D", "GETRANGE %s 1 1", key_of(101)));
    test_sentinel_stop(&group);
}

Test(redis_durability, wait_aof_works_or_is_refused_with_the_setting_to_change)
{
    test_redis server = test_redis_start(NULL);
    const char *const url = text_of("%s?wait_aof=true", server.url);
    expect_refusal(url, IDEM_ERR_STORE, "appendonly yes");

    test_redis_configure(&server, "appendonly yes\nappendfsync no");
    test_redis_restart(&server);
    expect_refusal(url, IDEM_ERR_STORE, "appendfsync always");

    /* WAITAOF would not make up for this: some servers answer it before they sync. */
    test_redis_run(&server, "CONFIG SET appendfsync everysec");
    expect_refusal(url, IDEM_ERR_STORE, "appendfsync always");

    test_redis_run(&server, "CONFIG SET appendfsync always");
    open_store(url);
    dispatch_batch(0, 10, 10);
    test_redis_restart(&server);
    replay_batch(0, 10, 10);
    test_redis_stop(&server);
}

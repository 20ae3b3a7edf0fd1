#include "fixture.h"

static test_sentinel group;
static test_redis *const primary = &group.servers[0];
static test_redis *const replica = &group.servers[1];

static void stop(void)
{
    close_store();
    test_sentinel_stop(&group);
}

TestSuite(redis_sentinel, .fini = stop);

Test(redis_sentinel, a_request_in_flight_follows_the_successor_of_a_frozen_primary)
{
    const test_folder certificates = test_certificates_make();
    group = test_sentinel_start(NULL, &certificates);
    open_store(group.url);
    dispatch_batch(0, 10, 10);
    assert_verdict(op_on(IDEM_OP_CLAIM, 10, 1), GRANTED);
    test_redis_await_replica(primary, replica);

    test_redis_freeze(primary);
    idem_op *const completion = op_on(IDEM_OP_COMPLETE, 10, 1);
    submit(completion, 2 * PATIENT_MS);
    test_sentinel_fail_over(&group);
    await_answers(1);
    cr_assert_eq(completion->verdict, IDEM_VERDICT_GRANTED, "%s", error.message);
    replay_batch(0, 10, 10);
    test_folder_remove(&certificates);
}

Test(redis_sentinel, an_old_primary_that_still_takes_writes_is_left)
{
    group = test_sentinel_start(NULL, NULL);
    open_store(group.url);
    dispatch_batch(0, 1, 10);
    test_sentinel_fail_over(&group);
    unsigned number = 0;
    do
        dispatch_batch(++number, 1, 10);
    while (test_sleep_ms(50), test_redis_run(replica, "EXISTS %s", key_of(number)) == 0);
    cr_assert_leq(number, 30);
}

Test(redis_sentinel, a_promoted_server_is_checked_for_eviction)
{
    group = test_sentinel_start(NULL, NULL);
    test_redis_run(replica, "CONFIG SET maxmemory 100mb");
    test_redis_run(replica, "CONFIG SET maxmemory-policy volatile-ttl");
    open_store(group.url);
    test_redis_kill(primary);
    test_sentinel_fail_over(&group);
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), NOT_APPLIED);
    CONTAINS(error.message, "volatile-ttl");
}

Test(redis_sentinel, dead_sentinels_are_passed_over_and_outlived)
{
    group = test_sentinel_start(NULL, NULL);
    test_redis absent = test_redis_reserve();
    open_store(text_of("redis+sentinel://127.0.0.1:%d,127.0.0.1:%d/main/2" RELAXED, absent.port,
                       group.sentinel.port));
    dispatch_batch(0, 1, 10);
    test_redis_kill(&group.sentinel);
    for (unsigned number = 1; number <= 3; number++) {
        test_sleep_ms(150);
        dispatch_batch(number, 1, 10);
    }
    cr_assert(test_redis_says(primary, "db2:keys=4,", "INFO keyspace"));
    test_redis_stop(&absent);
}

Test(redis_sentinel, mistakes_are_named)
{
    group = test_sentinel_start("requirepass secret", NULL);
    const int port = group.sentinel.port;
    expect_refusal(group.url, IDEM_ERR_STORE, "needs a password");
    expect_refusal(text_of("redis://127.0.0.1:%d", port), IDEM_ERR_STORE, "use redis+sentinel://");
    expect_refusal(text_of("redis+sentinel://127.0.0.1:%d/other", port), IDEM_ERR_STORE,
                   "knows no primary");

    test_redis_run(&group.sentinel, "ACL SETUSER default resetpass >watch");
    const char *const url = text_of("redis+sentinel://:secret@127.0.0.1:%d/main", port);
    expect_refusal(url, IDEM_ERR_STORE, "no sentinel_password");
    open_store(text_of("%s" RELAXED "&sentinel_password=watch", url));
    test_redis_run(&group.sentinel, "ACL SETUSER asker on >ask +sentinel|get-master-addr-by-name");
    const char *const as_asker = text_of("%s?sentinel_user=asker&sentinel_password=ask", url);
    expect_refusal(as_asker, IDEM_ERR_STORE, "+sentinel|replicas");
    CONTAINS(error.message, "durability=relaxed");
    open_store(text_of("%s&durability=relaxed", as_asker));
    dispatch_batch(0, 1, 10);
}

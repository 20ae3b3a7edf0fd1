/* The index of recoverable records. The conformance suite has the rules for their details. */
#include "fixture.h"
#include "store/details.h"

TestSuite(redis_recovery, .fini = close_store);

static unsigned char details[IDEM_DETAILS_HEAD_SIZE + 8] = { [IDEM_DETAILS_HEAD_SIZE] = 'p' };

static idem_op *recoverable_claim(unsigned number, uint64_t lease_ms)
{
    idem_details_head_write(
        details, &(idem_details_head){ .recoverable = true, .max_crashes = 5, .ttl_ms = 86400000 });
    idem_op *const claim = op_on(IDEM_OP_CLAIM, number, 1);
    claim->lease_ms = lease_ms;
    claim->outcome = (idem_bytes){ details, sizeof details };
    return claim;
}

/* As the bus does, with the claim's answer still in place. */
static idem_op *completion_of(idem_op *claim)
{
    claim->kind = IDEM_OP_COMPLETE;
    claim->outcome = BYTES("paid");
    claim->ttl_ms /= 2;
    return claim;
}

static bool count_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    (void)id;
    REQUIRE(idem_record_is_recoverable(record));
    *(size_t *)context += idem_record_is_abandoned(record, now_ms);
    return true;
}

static size_t recoverable(idem_status expected)
{
    test_sleep_ms(2);
    size_t count = 0;
    EXPECT_STATUS(expected,
                  store->methods->list_recoverable(connection, count_record, &count, &error));
    return count;
}

Test(redis_recovery, the_index_follows_its_records_at_no_extra_round_trip)
{
    test_redis server = test_redis_start(TEST_REDIS_DURABLE "\n" DOCUMENTED_USER " +command|docs");
    test_proxy *const proxy = test_proxy_start(server.port);
    open_store(text_of("redis://app:secret@127.0.0.1:%d", proxy->port));
    dispatch_batch(100, 1000, 10);
    idem_op *const claims[] = { recoverable_claim(0, 60000), op_on(IDEM_OP_CLAIM, 1, 1) };
    for (size_t i = 0; i < 2; i++) {
        const long long misses = calls(&server, "time");
        assert_verdict(claims[i], GRANTED);
        cr_assert_eq(test_redis_run(&server, "SCARD idem:recoverable"), i == 0);
        const long long scripts = calls(&server, "evalsha") + calls(&server, "eval");
        assert_verdict(completion_of(claims[i]), GRANTED);
        const bool is_plain = i == 1 && !test_redis_says(&server, "syntax", "SET x x IFEQ x");
        cr_assert_eq(calls(&server, "evalsha") + calls(&server, "eval") - scripts, !is_plain);
        cr_assert_eq(calls(&server, "time"), misses);
    }

    for (unsigned number = 2; number < 9; number++)
        assert_verdict(recoverable_claim(number, number == 2 ? 60000 : 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_RELEASE, 3, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_COMPLETE, 4, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_FORGET, 5, 1), GRANTED);
    cr_assert_eq(test_redis_run(&server, "SCARD idem:recoverable"), 4);
    test_redis_run(&server, "PEXPIRE %s 0", key_of(6));

    test_redis_restart(&server);
    cr_assert_eq(recoverable(IDEM_OK), 2);
    cr_assert_eq(test_redis_run(&server, "SCARD idem:recoverable"), 3);
    cr_assert_eq(calls(&server, "scan"), 0);

    /* A full server takes no new key, but still keeps one whose handler has run. */
    test_redis_run(&server, "CONFIG SET maxmemory 1");
    assert_verdict(recoverable_claim(10, 1), NOT_APPLIED);
    idem_op *const abandon = recoverable_claim(11, 1);
    abandon->kind = IDEM_OP_ABANDON;
    assert_verdict(abandon, GRANTED);
    cr_assert_eq(recoverable(IDEM_OK), 3);

    test_redis_run(&server, "ACL SETUSER app -sadd");
    open_store(text_of("redis://app:secret@127.0.0.1:%d" RELAXED, server.port));
    cr_assert_null(store->methods->list_recoverable);
    test_proxy_stop(proxy);
    test_redis_stop(&server);
}

Test(redis_recovery, a_cluster_s_index_moves_and_fails_over_with_its_records)
{
    enum { RECORDS = 60 };
    test_cluster cluster = test_cluster_start(TEST_REDIS_DURABLE, NULL);
    const test_redis *const replica = test_cluster_add_replica(&cluster, &cluster.nodes[0]);
    EXPECT_STATUS(IDEM_OK,
                  try_open(cluster.default_url, (idem_store_settings){ .timeout_ms = 3000 }));
    size_t on_first = 0;
    unsigned moving = 0;
    for (unsigned number = 0; number < RECORDS; number++) {
        assert_verdict(recoverable_claim(number, 1), GRANTED);
        const int shard = slot_of(number) * TEST_CLUSTER_PRIMARIES / TEST_CLUSTER_SLOTS;
        on_first += shard == 0;
        moving = shard == 1 ? number : moving;
    }

    /* The record and its index are now on different nodes. */
    test_cluster_begin_move(&cluster.nodes[1], &cluster.nodes[2], slot_of(moving));
    test_cluster_move_keys(&cluster.nodes[1], &cluster.nodes[2], slot_of(moving), 1);
    cr_assert_eq(recoverable(IDEM_OK), RECORDS);
    assert_verdict(op_on(IDEM_OP_RENEW, moving, 1), GRANTED);
    assert_verdict(op_on(IDEM_OP_COMPLETE, moving, 1), GRANTED);
    test_cluster_end_move(&cluster.nodes[1], &cluster.nodes[2], slot_of(moving));

    test_redis_kill(&cluster.nodes[0]);
    cr_assert_eq(recoverable(IDEM_ERR_STORE), RECORDS - 1 - on_first);
    cr_assert_eq(test_redis_run(&cluster.nodes[2], "CLUSTER COUNTKEYSINSLOT %d", slot_of(moving)),
                 1);
    test_redis_run(replica, "CLUSTER FAILOVER TAKEOVER");
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 0), PENDING);
    cr_assert_eq(recoverable(IDEM_OK), RECORDS - 1);
    test_cluster_stop(&cluster);
}

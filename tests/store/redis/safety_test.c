/* Which set-ups are refused, with what words, and that idemctl's check agrees. */
#include "fixture.h"
#include "mock.h"

static test_redis server;

static void stop(void)
{
    close_store();
    test_redis_stop(&server);
}

TestSuite(redis_safety, .fini = stop);

static void note_risk(void *context, const idem_finding *finding)
{
    const char **const risks = context;
    if (finding->risk)
        *risks = text_of("%s%s\n", *risks, finding->risk);
}

static const char *risks_of(const char *url)
{
    EXPECT_STATUS(IDEM_OK, try_open(url, (idem_store_settings){ PATIENT_MS, .inspect = true }));
    const char *risks = "";
    EXPECT_STATUS(IDEM_OK, store->methods->check(connection, note_risk, &risks, &error));
    return risks;
}

static void expect_unsafe(const char *url, const char *advice)
{
    CONTAINS(risks_of(url), advice);
    expect_refusal(url, IDEM_ERR_STORE, advice);
}

static void expect_safe(const char *url)
{
    cr_assert_str_empty(risks_of(url));
    open_store(url);
}

static void configure(const char *name, const char *value)
{
    test_redis_run(&server, "CONFIG SET %s %s", name, value);
}

Test(redis_safety, a_stock_server_is_refused_with_both_ways_on)
{
    server = test_redis_start(NULL);
    expect_unsafe(server.default_url, "appendonly yes");
    CONTAINS(error.message, "set appendonly yes, appendfsync always");
    CONTAINS(error.message, "add ?durability=relaxed to the URL");
    expect_refusal(text_of("%s?db=1", server.default_url), IDEM_ERR_STORE, " &durability=relaxed");
    open_store(server.url);
    dispatch_batch(0, 1, 10);

    configure("appendfsync", "always");
    configure("appendonly", "yes");
    open_store(server.default_url);
    dispatch_batch(1, 100, 10);
    test_redis_configure(&server, TEST_REDIS_DURABLE);
    test_redis_restart(&server);
    replay_batch(0, 101, 10);
    expect_safe(server.default_url);
}

Test(redis_safety, the_longest_refusal_is_whole)
{
    server = test_redis_start("maxmemory 1gb\nmaxmemory-policy volatile-lru\n"
                              "no-appendfsync-on-rewrite yes");
    expect_refusal(text_of("redis://%060d.%060d.test:%d", 0, 0, server.port), IDEM_ERR_STORE,
                   "set maxmemory-policy noeviction, appendonly yes, appendfsync always, "
                   "no-appendfsync-on-rewrite no");
    CONTAINS(error.message, "add ?durability=relaxed&allow_eviction=true to the URL");
    open_store(text_of("%s&allow_eviction=true", server.url));
}

Test(redis_safety, each_setting_is_refused_at_open_and_watched_afterwards)
{
    static const char *const cases[][3] = {
        { "appendfsync", "everysec", "always" },
        { "no-appendfsync-on-rewrite", "yes", "no" },
        { "appendonly", "no", "yes" },
    };
    server = test_redis_start(TEST_REDIS_DURABLE);
    for (unsigned i = 0; i < 3; i++) {
        const char *const cure = text_of("%s %s", cases[i][0], cases[i][2]);
        expect_safe(server.default_url);
        dispatch_batch(i, 1, 10);
        configure(cases[i][0], cases[i][1]);
        test_sleep_ms(260);
        cr_assert_leq(run_within(op_on(IDEM_OP_CLAIM, 10 + i, 1), PATIENT_MS),
                      IDEM_VERDICT_NOT_APPLIED);
        CONTAINS(error.message, cure);
        replay_batch(i, 1, 10);
        expect_unsafe(server.default_url, cure);
        configure(cases[i][0], cases[i][2]);
    }
    open_store(server.default_url);
}

/* WAITAOF would not make up for it, since some servers answer that before they sync. */
Test(redis_safety, wait_aof_does_not_make_everysec_safe)
{
    server = test_redis_start("appendonly yes\nappendfsync everysec");
    expect_unsafe(text_of("%s?wait_aof=true", server.default_url), "appendfsync always");
    expect_unsafe(text_of("%s&wait_aof=true", server.url), "appendfsync always");
    CONTAINS(error.message, "without wait_aof");
    configure("appendfsync", "always");
    expect_safe(text_of("%s&wait_aof=true", server.url));
}

Test(redis_safety, nothing_runs_until_the_first_append_only_file_is_written)
{
    server = test_redis_start("appendfsync always\nrdb-key-save-delay 60000000");
    test_redis_run(&server, "SET slow 1");
    configure("appendonly", "yes");
    CONTAINS(risks_of(server.default_url), "not written yet");
    EXPECT_STATUS(IDEM_ERR_STORE,
                  try_open(server.default_url, (idem_store_settings){ .timeout_ms = 1000 }));
    CONTAINS(error.message, "not written yet");

    configure("appendonly", "no");
    configure("rdb-key-save-delay", "0");
    configure("appendonly", "yes");
    open_store(server.default_url);
    dispatch_batch(0, 1, 10);

    /* This time the server shows the size of its old file. */
    configure("appendonly", "no");
    test_sleep_ms(260);
    replay_batch(0, 1, 10);
    configure("rdb-key-save-delay", "60000000");
    configure("appendonly", "yes");
    cr_assert_eq(run_within(op_on(IDEM_OP_CLAIM, 1, 1), 300), IDEM_VERDICT_NOT_APPLIED);
    configure("appendonly", "no");
    configure("rdb-key-save-delay", "0");
    configure("appendonly", "yes");
    assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), GRANTED);

    /* Any later rewrite leaves the file in place. */
    configure("rdb-key-save-delay", "60000000");
    test_redis_run(&server, "BGREWRITEAOF");
    expect_safe(server.default_url);
    configure("appendonly", "no");
}

Test(redis_safety, settings_that_are_hidden_are_not_taken_on_trust)
{
    server = test_redis_start(TEST_REDIS_DURABLE "\nuser app on >x ~* +@all -config");
    const char *const url = text_of("redis://app:x@127.0.0.1:%d", server.port);
    expect_unsafe(url, "+config|get");
    CONTAINS(error.message, "?durability=relaxed");
    open_store(text_of("%s" RELAXED, url));
}

Test(redis_safety, a_wait_that_cannot_work_is_refused)
{
    server = test_redis_start(TEST_REDIS_DURABLE
                              "\nrepl-diskless-sync no\nuser app on >x ~* +@all -wait");
    const char *const url = text_of("redis://app:x@127.0.0.1:%d", server.port);
    expect_safe(url);
    expect_unsafe(text_of("%s&wait_replicas=1", server.url), "fewer replicas than wait_replicas");
    test_redis replica = test_redis_start_replica(&server, NULL, NULL);
    expect_unsafe(url, "'wait'");
    expect_unsafe(text_of("%s" RELAXED "&wait_replicas=1", url), "'wait'");
    expect_safe(server.default_url);
    expect_safe(text_of("%s&wait_replicas=1", server.url));
    CONTAINS(risks_of(server.url), "a failover loses");
    test_redis_stop(&replica);
}

Test(redis_safety, shards_behind_one_address_are_refused_or_get_one_key_at_a_time)
{
    enum { RECORDS = 40 };
    server = test_redis_start(TEST_REDIS_DURABLE);
    test_redis other = test_redis_start(TEST_REDIS_DURABLE);
    for (unsigned refuses = 0; refuses < 2; refuses++) {
        const char *const url =
            mock_start((mock_service){ { &server, &other }, .refuses_spread_keys = refuses });
        expect_unsafe(url, "several shards");
        CONTAINS(error.message, "?durability=relaxed");
        open_store(text_of("%s" RELAXED "&prefix=%u:", url, refuses));
        cr_assert_null(store->methods->list_recoverable);
        dispatch_batch(0, RECORDS, 10);
        dispatch_batch(RECORDS, RECORDS, 5000);
        idem_op *ops[2 * RECORDS];
        for (unsigned i = 0; i < 2 * RECORDS; i++)
            ops[i] = op_on(i < RECORDS ? IDEM_OP_CLAIM : IDEM_OP_RENEW, 100 + i % RECORDS, 1);
        store->methods->execute(connection, ops, 2 * RECORDS, PATIENT_MS);
        for (unsigned i = 0; i < 2 * RECORDS; i++)
            CHECK(ops[i]->verdict == IDEM_VERDICT_GRANTED);
    }
    test_redis_stop(&other);
}

Test(redis_safety, a_server_with_other_writers_is_refused)
{
    server = test_redis_start(TEST_REDIS_DURABLE);
    expect_safe(mock_start((mock_service){ { &server }, .role = "master" }));
    expect_unsafe(mock_start((mock_service){ { &server }, .role = "active-replica" }),
                  "active-replica no");
}

Test(redis_safety, other_services_that_are_full_still_replay)
{
    static const char *const errors[] = { "ERR Out of memory", "ERR DB capacity quota exceeded",
                                          "ERR max data size exceeded" };
    server = test_redis_start(TEST_REDIS_DURABLE);
    open_store(server.default_url);
    dispatch_batch(0, 1, 10);
    for (size_t i = 0; i < 3; i++) {
        open_store(mock_start((mock_service){ { &server }, .full_error = errors[i] }));
        replay_batch(0, 1, 10);
        assert_verdict(op_on(IDEM_OP_CLAIM, 1, 1), NOT_APPLIED);
        CONTAINS(error.message, errors[i]);
    }
}

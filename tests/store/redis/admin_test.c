#include "fixture.h"

TestSuite(redis_admin, .fini = close_store);

static size_t listed;

static bool count_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    (void)id;
    REQUIRE(strcmp(record->name, "payments.charge") == 0 && now_ms >= record->claimed_at_ms);
    listed++;
    if (context)
        test_proxy_cut(context);
    return true;
}

static idem_status list(test_proxy *to_cut)
{
    listed = 0;
    return store->methods->list(connection, count_record, to_cut, &error);
}

Test(redis_admin, a_list_is_whole_or_says_that_it_is_not)
{
    test_redis server = test_redis_start(NULL);
    test_proxy *const proxy = test_proxy_start(server.port);
    open_store(text_of("%s&prefix=idem:x", server.url));
    assert_verdict(op_on(IDEM_OP_CLAIM, 0, 1), GRANTED);
    test_redis_run(&server, "MSET unrelated 1 idem:unrelated 1");
    open_store(text_of("redis://127.0.0.1:%d" RELAXED, proxy->port));
    dispatch_batch(0, 2000, 10);
    for (unsigned number = 2000; number < 2020; number++)
        assert_verdict(op_on(number % 2 ? IDEM_OP_CLAIM : IDEM_OP_ABANDON, number, 1), GRANTED);

    cr_assert_eq(list(NULL), IDEM_OK, "%s", error.message);
    cr_assert_eq(listed, 20);
    cr_assert_geq(calls(&server, "scan"), 3);

    cr_assert_eq(list(proxy), IDEM_ERR_STORE);
    CONTAINS(error.message, "lost during the listing");

    test_redis_run(&server, "HSET %s a b", key_of(3000));
    cr_assert_eq(list(NULL), IDEM_ERR_STORE);
    cr_assert_eq(listed, 20);
    CONTAINS(error.message, key_of(3000));
    test_proxy_stop(proxy);
    test_redis_stop(&server);
}

static void describe(void *context, const idem_finding *finding)
{
    const char **const all = context;
    *all = text_of("%s%s=%s%s ", *all, finding->setting, finding->value, finding->risk ? "!" : "");
}

/* Each finding as "setting=value ", with "!" after a risky value. */
static const char *findings(const char *url)
{
    cr_assert_eq(try_open(url, (idem_store_settings){ PATIENT_MS, .inspect = true }), IDEM_OK, "%s",
                 error.message);
    const char *all = "";
    cr_assert_eq(store->methods->check(connection, describe, &all, &error), IDEM_OK);
    return all;
}

Test(redis_admin, check_reports_each_setting_that_can_lose_records)
{
    test_redis server = test_redis_start("maxmemory 100mb\nmaxmemory-policy volatile-lru\n"
                                         "user blind on >x +@all -config");
    cr_assert_str_eq(
        findings(server.url),
        "maxmemory-policy=volatile-lru! appendonly=no! appendfsync=everysec! replicas=0 ");

    test_redis_configure(&server, "maxmemory-policy noeviction\nappendonly yes");
    test_redis_restart(&server);
    cr_assert_str_eq(findings(server.url),
                     "maxmemory-policy=noeviction appendfsync=everysec! replicas=0 ");
    test_redis_run(&server, "CONFIG SET appendfsync always");
    cr_assert_null(strchr(findings(server.url), '!'));
    test_redis_run(&server, "CONFIG SET no-appendfsync-on-rewrite yes");
    CONTAINS(findings(server.url), "no-appendfsync-on-rewrite=yes!");
    CONTAINS(findings(text_of("redis://blind:x@127.0.0.1:%d", server.port)),
             "appendfsync=unknown!");
    test_redis_stop(&server);
}

Test(redis_admin, check_covers_every_primary_and_its_replicas)
{
    test_cluster cluster = test_cluster_start(NULL, NULL);
    test_cluster_add_replica(&cluster, &cluster.nodes[1]);
    const char *const all = findings(cluster.url);
    for (size_t i = 0; i < TEST_CLUSTER_PRIMARIES; i++)
        CONTAINS(all, text_of(":%d replicas=%s ", cluster.nodes[i].port, i == 1 ? "1!" : "0"));
    CONTAINS(findings(text_of("%s&wait_replicas=1", cluster.url)), "replicas=1 ");
    test_cluster_stop(&cluster);
}

/* A Redis Cluster with one primary that hangs, and a Redis that is far away. */
#include "fixture.h"

#include "bus/engine.h"
#include "support/redis/proxy.h"
#include "support/redis/topology.h"

static test_cluster cluster;

static void start_cluster(void)
{
    cluster = test_cluster_start(NULL, NULL);
}

static void stop_cluster(void)
{
    test_redis_thaw(&cluster.nodes[0]);
    tear_down();
    test_cluster_stop(&cluster);
}

TestSuite(shards, .init = start_cluster, .fini = stop_cluster);

/* Run the crowd, to learn which of its keys are on the first primary. */
static void find_sick(bool *sick)
{
    for (int i = 0; i < crowd.size; i++) {
        long long before = test_redis_run(&cluster.nodes[0], "DBSIZE");
        EXPECT_STATUS(IDEM_OK, charge_dispatch(bus, &crowd.cmds[i], &result, &reply));
        sick[i] = test_redis_run(&cluster.nodes[0], "DBSIZE") > before;
        EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &reply.id, true, &error));
    }
}

Test(shards, callers_of_a_hung_shard_hold_up_no_others)
{
    reopen_bus(cluster.url, (idem_bus_options){ .timeout_ms = 3600000 });
    bool sick[40];
    background stuck[40];
    crowd_gather(40, NULL);
    find_sick(sick);
    test_redis_freeze(&cluster.nodes[0]);
    for (int i = 0; i < 40; i++)
        if (sick[i])
            start(&stuck[i], bus, crowd.cmds[i]);
    test_sleep_ms(100);
    for (int i = 0; i < 40; i++)
        if (!sick[i])
            EXPECT_STATUS(IDEM_OK, charge_dispatch(bus, &crowd.cmds[i], &result, &reply));
    test_redis_thaw(&cluster.nodes[0]);
    for (int i = 0; i < 40; i++)
        if (sick[i])
            EXPECT_STATUS(IDEM_OK, finish(&stuck[i]));
}

static idem_status take_a_millisecond(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    test_sleep_ms(1);
    return IDEM_OK;
}

Test(shards, claims_on_a_hung_shard_do_not_stop_a_loop)
{
    reopen_bus(cluster.url, (idem_bus_options){ .timeout_ms = 3600000 });
    bool sick[40];
    crowd_gather(40, take_a_millisecond);
    find_sick(sick);
    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    EXPECT_STATUS(IDEM_OK, charge_submit(loop, &(charge){ "so that it has dialled" }, &result,
                                         &reply, count_down, &crowd.unanswered));
    crowd.unanswered = 1;
    run_loop_until_zero(loop, &crowd.unanswered);

    test_redis_freeze(&cluster.nodes[0]);
    /* One at a time, so that each is a claim, and none is held up as a peek. */
    for (int i = 0; i < 40; i++) {
        int unanswered = !sick[i];
        crowd.unanswered += sick[i];
        charge_submit(loop, &crowd.cmds[i], &crowd.results[i], &crowd.replies[i], count_down,
                      sick[i] ? &crowd.unanswered : &unanswered);
        idem_loop_process(loop);
        run_loop_until_zero(loop, &unanswered);
    }
    test_redis_thaw(&cluster.nodes[0]);
    idem_loop_close(loop);
    CHECK(crowd_count(IDEM_OK) == 40 && crowd.unanswered == 0);
}

static idem_call *calls[CROWD_MAX];
static int unstarted = CROWD_MAX;

static idem_status defer(idem_call *call, receipt *draft)
{
    calls[draft->amount] = call;
    unstarted--;
    return idem_defer(call);
}

Test(shards, leases_on_the_other_shards_are_renewed_while_one_hangs)
{
    reopen_bus(cluster.url, (idem_bus_options){ .lease_ms = 2000 });
    idem_bus *other = test_bus_open(cluster.url, (idem_bus_options){ .timeout_ms = 1000 });
    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    crowd_gather(CROWD_MAX, defer);
    crowd_submit(loop);
    run_loop_until_zero(loop, &unstarted);

    test_redis_freeze(&cluster.nodes[0]);
    test_sleep_ms(3000);
    receipt results[64];
    idem_reply replies[64] = { 0 };
    charge_dispatch_many(other, crowd.cmds, 64, results, replies);
    int in_progress = 0;
    for (int i = 0; i < 64; i++) {
        CHECK(replies[i].status != IDEM_ERR_ABANDONED);
        in_progress += replies[i].status == IDEM_ERR_IN_PROGRESS;
        idem_reply_free(&replies[i]);
    }
    CHECK(in_progress > 0);

    test_redis_thaw(&cluster.nodes[0]);
    for (int i = 0; i < CROWD_MAX; i++)
        idem_finish(calls[i], IDEM_OK);
    idem_loop_close(loop);
    idem_bus_close(other);
}

static int callers_in_flight(void)
{
    int count = 0;
    const idem_pooled *pooled = LIST_FIRST(&bus->engine->pool.lent);
    for (const idem_request *request = pooled ? TAILQ_FIRST(&pooled->in_flight) : NULL; request;
         request = TAILQ_NEXT(request, link))
        count++;
    return count;
}

Test(distance, callers_do_not_wait_for_each_others_long_round_trips, .fini = tear_down)
{
    test_redis server = test_redis_start(NULL);
    test_proxy *proxy = test_proxy_start(server.port);
    const char *query = strchr(server.url, '?');
    reopen_bus(text_of("redis://127.0.0.1:%d%s", proxy->port, query ? query : ""),
               (idem_bus_options){ .max_connections = 1, .timeout_ms = 60000 });
    proxy->delay_ms = 10;
    background callers[4];
    for (int i = 0; i < 4; i++)
        start(&callers[i], bus, (charge){ text_of("first %d", i) });
    for (int i = 0; i < 4; i++)
        EXPECT_STATUS(IDEM_OK, finish(&callers[i]));

    test_redis_freeze(&server);
    for (int i = 0; i < 4; i++) {
        start(&callers[i], bus, (charge){ text_of("second %d", i) });
        AWAIT(callers_in_flight() == i + 1);
    }
    test_redis_thaw(&server);
    for (int i = 0; i < 4; i++)
        EXPECT_STATUS(IDEM_OK, finish(&callers[i]));
    tear_down();
    test_proxy_stop(proxy);
    test_redis_stop(&server);
}

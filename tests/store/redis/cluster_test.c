#include "fixture.h"
#include "store/redis/client/routes.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static test_cluster cluster;

static void stop(void)
{
    close_store();
    test_cluster_stop(&cluster);
}

TestSuite(redis_cluster, .fini = stop);

static unsigned record_on_first_node(unsigned from)
{
    while (slot_of(from) >= TEST_CLUSTER_SLOTS / TEST_CLUSTER_PRIMARIES)
        from++;
    return from;
}

static unsigned record_in_slot(int slot, unsigned from)
{
    while (slot_of(from) != slot)
        from++;
    return from;
}

static long long total(const char *label)
{
    long long sum = 0;
    for (size_t i = 0; i < cluster.count; i++)
        sum += test_redis_info(&cluster.nodes[i], label);
    return sum;
}

Test(redis_cluster, records_spread_over_the_nodes_and_each_is_checked)
{
    const test_folder certificates = test_certificates_make();
    cluster = test_cluster_start(NULL, &certificates);
    open_store(cluster.url);
    dispatch_batch(0, 600, 10);
    dispatch_batch(600, 30, 5000);
    for (size_t i = 0; i < cluster.count; i++)
        cr_assert_geq(test_redis_run(&cluster.nodes[i], "DBSIZE"), 150);
    cr_assert_eq(total("errorstat_MOVED:count=") + total("errorstat_CROSSSLOT:count="), 0);

    test_redis_run(&cluster.nodes[2], "CONFIG SET maxmemory 100mb");
    test_redis_run(&cluster.nodes[2], "CONFIG SET maxmemory-policy allkeys-lfu");
    expect_refusal(cluster.url, IDEM_ERR_STORE, text_of(":%d may evict", cluster.nodes[2].port));
    test_folder_remove(&certificates);
}

Test(redis_cluster, every_operation_works_at_each_step_of_a_move)
{
    cluster = test_cluster_start(DOCUMENTED_USER " +cluster|slots +asking +command|docs", NULL);
    const test_redis *const from = &cluster.nodes[0];
    const test_redis *const to = &cluster.nodes[1];
    open_store(text_of("redis+cluster://app:secret@127.0.0.1:%d" RELAXED, from->port));
    unsigned numbers[9] = { record_on_first_node(0) };
    const int slot = slot_of(numbers[0]);
    for (size_t i = 1; i < 9; i++)
        numbers[i] = record_in_slot(slot, numbers[i - 1] + 1);
    for (size_t i = 0; i < 6; i++)
        assert_verdict(op_on(IDEM_OP_CLAIM, numbers[i], 1), GRANTED);

    for (size_t step = 0; step < 3; step++) {
        if (step == 0)
            test_cluster_begin_move(from, to, slot);
        else if (step == 1)
            test_cluster_move_keys(from, to, slot, 100);
        else
            test_cluster_end_move(from, to, slot);
        for (size_t large = 0; large < 2; large++) {
            const unsigned number = numbers[2 * step + large];
            assert_verdict(op_on(IDEM_OP_CLAIM, number, 2), PENDING);
            assert_verdict(op_on(IDEM_OP_RENEW, number, 1), GRANTED);
            assert_verdict(sized_completion(number, 1, 10 + 5000 * large), GRANTED);
            replay_batch(number, 1, 10 + 5000 * large);
        }
        dispatch_batch(numbers[6 + step], 1, 5000);
    }
    cr_assert_gt(total("errorstat_ASK:count="), 0);
    cr_assert_eq(test_redis_run(to, "CLUSTER COUNTKEYSINSLOT %d", slot), 9);

    const long long moved = total("errorstat_MOVED:count=");
    replay_batch(numbers[0], 1, 10);
    cr_assert_eq(total("errorstat_MOVED:count="), moved);
}

static bool is_on_first_node(unsigned number)
{
    return record_on_first_node(number) == number;
}

/* The first node is the one in the URL, too. */
static void expect_other_shards_to_serve(unsigned first)
{
    enum { RECORDS = 3000 };
    static idem_op *ops[RECORDS];
    store->methods->disconnect(connection, false);
    connection = store->methods->connect(store);
    size_t healthy = 0;
    for (unsigned i = 0; i < RECORDS; i++) {
        ops[i] = op_on(IDEM_OP_CLAIM, first + i, 1);
        healthy += !is_on_first_node(first + i);
    }
    store->methods->submit(connection, ops, RECORDS, 3 * PATIENT_MS);
    await_answers(healthy);

    for (unsigned i = 0; i < RECORDS; i++)
        ops[i] = op_on(IDEM_OP_RENEW, first + i, 1);
    store->methods->execute(connection, ops, RECORDS, 2000);
    for (unsigned i = 0; i < RECORDS; i++)
        CHECK((ops[i]->verdict == IDEM_VERDICT_GRANTED) == !is_on_first_node(first + i));
}

Test(redis_cluster, a_hung_or_dead_primary_holds_up_no_other_shard)
{
    cluster = test_cluster_start("cluster-node-timeout 120000", NULL);
    open_store(cluster.url);
    cr_assert_eq(store->methods->sharded, 1);
    test_redis_freeze(&cluster.nodes[0]);
    expect_other_shards_to_serve(0);
    test_redis_kill(&cluster.nodes[0]);
    expect_other_shards_to_serve(10000);
}

Test(redis_cluster, a_connection_that_has_been_used_needs_no_more_descriptors)
{
    cluster = test_cluster_start(NULL, NULL);
    open_store(cluster.url);
    assert_verdict(op_on(IDEM_OP_PEEK, 0, 0), NO_RECORD);
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, limit.rlim_max }) == 0);
    const int lowest = dup(STDERR_FILENO);
    while (dup(STDERR_FILENO) >= 0)
        continue;
    dispatch_batch(0, 100, 10);

    idem_connection *const late = store->methods->connect(store);
    idem_op *const claim = op_on(IDEM_OP_CLAIM, 100, 1);
    const idem_verdict verdict = test_execute(late, claim, 100 * PATIENT_MS);
    store->methods->disconnect(late, false);
    REQUIRE(close(lowest) == 0 && setrlimit(RLIMIT_NOFILE, &limit) == 0);
    cr_assert_eq(verdict, IDEM_VERDICT_NOT_APPLIED);
    CONTAINS(error.message, "Too many open files");
}

Test(redis_cluster, slots_move_under_load)
{
    enum { RECORDS = 50 };
    cluster = test_cluster_start(NULL, NULL);
    open_store(cluster.url);
    const pid_t mover = test_fork();
    if (mover == 0) {
        for (unsigned number = 0; number < RECORDS; number++) {
            const int slot = slot_of(number);
            size_t owner = 0;
            while (slot >= (int)(owner + 1) * TEST_CLUSTER_SLOTS / TEST_CLUSTER_PRIMARIES)
                owner++;
            const test_redis *const to = &cluster.nodes[(owner + 1) % TEST_CLUSTER_PRIMARIES];
            test_cluster_begin_move(&cluster.nodes[owner], to, slot);
            test_cluster_move_keys(&cluster.nodes[owner], to, slot, 1);
            test_sleep_ms(5);
            test_cluster_end_move(&cluster.nodes[owner], to, slot);
        }
        _exit(0);
    }
    int status;
    do {
        dispatch_batch(0, RECORDS, 10);
        for (unsigned number = 0; number < RECORDS; number++)
            assert_verdict(op_on(IDEM_OP_FORGET, number, 1), GRANTED);
    } while (waitpid(mover, &status, WNOHANG) == 0);
    cr_assert_eq(status, 0);
    cr_assert_gt(total("errorstat_MOVED:count=") + total("errorstat_ASK:count="), 0);
}

Test(redis_cluster, a_failover_is_followed_even_when_the_node_in_the_url_is_the_one_that_died)
{
    cluster = test_cluster_start(NULL, NULL);
    test_redis *const replica = test_cluster_add_replica(&cluster, &cluster.nodes[0]);
    open_store(cluster.url);
    dispatch_batch(0, 100, 10);
    test_redis_await_replica(&cluster.nodes[0], replica);

    test_redis_kill(&cluster.nodes[0]);
    idem_op *const claim = op_on(IDEM_OP_CLAIM, record_on_first_node(100), 1);
    submit(claim, PATIENT_MS);
    for (int i = 0; i < 6; i++)
        cr_assert_eq(turn_loop(10), 0);
    test_redis_run(replica, "CLUSTER FAILOVER TAKEOVER");
    await_answers(1);
    cr_assert_eq(claim->verdict, IDEM_VERDICT_GRANTED, "%s", error.message);

    store->methods->disconnect(connection, false);
    connection = store->methods->connect(store);
    replay_batch(0, 100, 10);
}

Test(redis_cluster, a_replica_is_waited_for_until_the_cluster_agrees_that_it_has_failed)
{
    cluster = test_cluster_start(TEST_REDIS_DURABLE "\ncluster-node-timeout 60000\n" DOCUMENTED_USER
                                                    " +cluster|slots +asking",
                                 NULL);
    const test_redis *const replica = test_cluster_add_replica(&cluster, &cluster.nodes[0]);
    const char *const url =
        text_of("redis+cluster://app:secret@127.0.0.1:%d", cluster.nodes[0].port);
    expect_refusal(url, IDEM_ERR_STORE, "+cluster|nodes");
    for (size_t i = 0; i < cluster.count; i++)
        test_redis_run(&cluster.nodes[i], "ACL SETUSER app +cluster|nodes");
    open_store(url);
    dispatch_batch(0, 100, 10);
    cr_assert_eq(test_redis_run(replica, "DBSIZE"), test_redis_run(&cluster.nodes[0], "DBSIZE"));

    test_redis_freeze(replica);
    test_redis_run(&cluster.nodes[0], "CLIENT KILL TYPE replica");
    open_store(url);
    idem_op *const claim = op_on(IDEM_OP_CLAIM, record_on_first_node(100), 1);
    cr_assert_leq(run_within(claim, 500), IDEM_VERDICT_NOT_APPLIED);
    replay_batch(0, 100, 10);
    for (size_t i = 0; i < TEST_CLUSTER_PRIMARIES; i++)
        test_redis_run(&cluster.nodes[i], "CONFIG SET cluster-node-timeout 1000");
    assert_verdict(claim, GRANTED);
    CHECK(test_redis_says(&cluster.nodes[0], "slave,fail ", "CLUSTER NODES"));
}

Test(redis_cluster, a_replica_that_takes_over_has_all_that_was_acknowledged)
{
    cluster = test_cluster_start(TEST_REDIS_DURABLE, NULL);
    const test_redis *const replica = test_cluster_add_replica(&cluster, &cluster.nodes[0]);
    open_store(cluster.default_url);
    dispatch_batch(0, 100, 10);
    test_redis_run(replica, "CLUSTER FAILOVER TAKEOVER");
    for (unsigned first = 100; first < 500; first += 20)
        dispatch_batch(first, 20, 10);
    replay_batch(0, 500, 10);
}

static const char *primary_in(redis_routes *routes, const char *node)
{
    const char *const answer = text_of("*1\r\n*3\r\n:0\r\n:16383\r\n%s", node);
    redisReader *const reader = redisReaderCreate();
    void *slots;
    REQUIRE(redisReaderFeed(reader, answer, strlen(answer)) == REDIS_OK &&
            redisReaderGetReply(reader, &slots) == REDIS_OK && slots);
    redis_addresses nodes = { 0 };
    const char *const problem =
        idem_redis_routes_read_slots(routes, &(redis_address){ "asked", 1 }, slots, &nodes);
    freeReplyObject(slots);
    redisReaderFree(reader);
    return problem ? problem : idem_redis_routes_node(routes, 0)->connection.address.host;
}

Test(redis_cluster, an_unknown_endpoint_is_not_taken_for_the_host_that_was_asked)
{
    static redis_shared shared = { .options.topology = REDIS_CLUSTER };
    redis_poller poller = { .shared = &shared };
    redis_routes routes;
    REQUIRE(idem_redis_routes_init(&routes, &poller, NULL));
    cr_assert_str_eq(primary_in(&routes, "*2\r\n$-1\r\n:7\r\n"), "asked");
    CONTAINS(primary_in(&routes, "*2\r\n$1\r\n?\r\n:7\r\n"), "cluster-announce-hostname");
    cr_assert_str_eq(primary_in(&routes, "*4\r\n$1\r\n?\r\n:7\r\n$2\r\nid\r\n"
                                         "*2\r\n$2\r\nip\r\n$9\r\n127.0.0.2\r\n"),
                     "127.0.0.2");
    char moved[] = "MOVED 0 ?:7";
    const redisReply redirect = { .type = REDIS_REPLY_ERROR, .str = moved };
    cr_assert_null(idem_redis_routes_follow(&routes, &(redis_address){ "asked", 1 }, &redirect, 0));
    idem_redis_routes_free(&routes, false);
}

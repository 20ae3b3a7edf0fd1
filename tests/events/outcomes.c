/* Outcomes that a killed consumer had sent to Redis, and had no answer to. */
#include "fixture.h"

#include "support/redis/topology.h"

#include <signal.h>
#include <unistd.h>

EVENTS_SUITE(outcomes);

enum { MESSAGES = 200 };

static test_redis server;
static const char *url = server.url;
static uint64_t last_answered;

/* A slow handler would have its outcome awaited, so this does not wait for the signal to act. */
static idem_status freeze_redis(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    if (who == CHARGE && number == last_answered) {
        kill(server.pid, SIGSTOP);
        seen->flag = (int)number;
    }
    return IDEM_OK;
}

static void kill_consumer_while_redis_lags(uint64_t first, uint64_t lag_from)
{
    place_many(transport, first, first + MESSAGES - 1, "a");
    last_answered = lag_from;
    script = freeze_redis;
    const pid_t child = test_fork();
    if (child == 0) {
        reopen_bus(url, (idem_bus_options){ .lease_ms = 300 });
        JOIN("shop");
        drain();
        _exit(0);
    }
    await_flag((int)lag_from);
    test_sleep_ms(50); /* for it to get as far as it dares */
    test_kill(child);
    test_redis_thaw(&server);
    script = NULL;
}

static void expect_one_repeat_at_most(void)
{
    reopen_bus(url, (idem_bus_options){ 0 });
    const uint64_t lag_after[] = { 20, 120, 170 };
    for (uint64_t round = 0; round < 3; round++) {
        const int before = seen->total_effects;
        kill_consumer_while_redis_lags(1 + round * MESSAGES, round * MESSAGES + lag_after[round]);
        JOIN("shop");
        drain();
        idem_consumer_close(consumer);
        consumer = NULL;
        const int repeats = seen->total_effects - before - 2 * MESSAGES;
        cr_expect(repeats == 0 || repeats == 1, "%d handlers ran again", repeats);
    }
    test_redis_stop(&server);
}

Test(outcomes, reach_a_redis_that_lags)
{
    server = test_redis_start(NULL);
    expect_one_repeat_at_most();
}

Test(outcomes, reach_one_that_syncs_each_write_and_has_a_replica)
{
    server = test_redis_start(TEST_REDIS_DURABLE "\nrepl-diskless-sync no");
    test_redis replica = test_redis_start_replica(&server, TEST_REDIS_DURABLE, NULL);
    url = server.default_url;
    expect_one_repeat_at_most();
    test_redis_stop(&replica);
}

static idem_op peek = { .kind = IDEM_OP_PEEK, .name = "", .error = &error };

static bool collects(idem_connection *connection)
{
    return connection->store->methods->collect(connection, &(idem_op *){ 0 }, 1) == 1;
}

Test(outcomes, are_not_taken_for_sent_while_their_connection_is_down)
{
    server = test_redis_start(NULL);
    idem_connection *connection;
    const idem_store_settings settings = { .timeout_ms = 60000 };
    EXPECT_STATUS(IDEM_OK, test_store_open(&connection, server.url, settings, &error));
    const idem_store_methods *const methods = connection->store->methods;
    methods->submit(connection, (idem_op *const[]){ &peek }, 1, 60000);
    AWAIT(collects(connection));

    test_redis_freeze(&server);
    methods->submit(connection, (idem_op *const[]){ &peek }, 1, 60000);
    CHECK(methods->has_sent(connection));
    test_redis_kill(&server);
    AWAIT(!collects(connection) && !methods->has_sent(connection));
    test_redis_restart(&server);
    AWAIT(collects(connection));
    CHECK(peek.verdict == IDEM_VERDICT_NO_RECORD);
    test_store_close(connection);
    test_redis_stop(&server);
}

/* Redis reads one TLS record at a time, and no more once it has failed to answer one. */
Test(outcomes, reach_it_through_tls)
{
    const test_folder certificates = test_certificates_make();
    server = test_redis_reserve();
    test_redis_use_tls(&server, &certificates);
    test_redis_restart(&server);
    expect_one_repeat_at_most();
    test_folder_remove(&certificates);
}

/* Brokers that hang or die. These tests disturb the whole cluster, so they run one at a time. */
#include "topic.h"

#include <pthread.h>

static void tear_down_outage(void)
{
    for (int node = 1; node <= TEST_KAFKA_BROKERS; node++)
        test_kafka_restart(broker.real, node);
    TEST_KAFKA_AWAIT_WHOLE(broker.real);
    tear_down_broker();
}

TestSuite(outages, .init = set_up_broker, .fini = tear_down_outage);

/* With the controller stopped too, the leader cannot drop its followers and go on alone. */
static void freeze_all_but(int leader, bool frozen)
{
    for (int node = 0; node <= TEST_KAFKA_BROKERS; node++)
        if (node != leader)
            test_kafka_freeze(broker.real, node, frozen);
}

static idem_status publish_number(const char *number)
{
    const idem_publish_options options = { .key = idem_text(partition_keys[0]) };
    return idem_publish_raw(transport, broker.orders, idem_text(number), &options, &error);
}

Test(outages, publish_that_times_out_after_the_leader_appended_it_is_in_doubt)
{
    RECONNECT({ "request.timeout.ms", "300" }, { "message.timeout.ms", "2000" });
    AWAIT_FOR(60000, publish_number("1.") == IDEM_OK, (void)0);
    const int leader = test_broker_leader(&broker, 0);
    freeze_all_but(leader, true);
    const idem_status status = publish_number("2.");
    freeze_all_but(leader, false);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, status);
    CONTAINS(error.message, "may not have been published");
    AWAIT_FOR(60000, strstr(numbers_in(0), "2"), test_sleep_ms(100));
}

enum { EACH = 1500, STEP = 50 };

static void *publish_steadily(void *unused)
{
    for (uint64_t first = 0; first < EACH; first += STEP) {
        /* The second half is published while the leader is dead. */
        if (first == EACH / 2 + STEP)
            await_flag(1);
        for (uint64_t i = 0; i < PARTITIONS; i++)
            place_many(transport, i * EACH + first, i * EACH + first + STEP - 1, partition_keys[i]);
    }
    return unused;
}

Test(outages, killed_leader_loses_no_event_repeats_none_and_keeps_their_order)
{
    RECONNECT({ "message.timeout.ms", "120000" });
    JOIN("shop");
    pthread_t publisher;
    CHECK(pthread_create(&publisher, NULL, publish_steadily, NULL) == 0);
    POLL_UNTIL(consumer, seen->total_effects > EACH);
    const int leader = test_broker_leader(&broker, 0);
    test_kafka_kill(broker.real, leader);
    seen->flag = 1;
    AWAIT_FOR(180000, seen->total_effects >= 2 * PARTITIONS * EACH,
              idem_consumer_poll(consumer, 5, NULL));
    CHECK(pthread_join(publisher, NULL) == 0 && test_broker_leader(&broker, 0) != leader);
    POLL_UNTIL(consumer, committed("shop") == PARTITIONS * EACH);

    CHECK(once_each(CHARGE, 0, PARTITIONS * EACH - 1) && once_each(SHIP, 0, PARTITIONS * EACH - 1));
    CHECK(REPORTS(LOST) == 0);
    int latest[PARTITIONS] = { 0 };
    for (int i = 0; i < seen->total_effects; i++) {
        CHECK(seen->log[i] >= latest[seen->log[i] / EACH]);
        latest[seen->log[i] / EACH] = seen->log[i];
    }
}

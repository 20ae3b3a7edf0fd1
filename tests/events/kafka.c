/* Consumers on Kafka. Each test spends most of its time waiting to join. */
#include "kafka_fixture.h"

#include "base/arena.h"
#include "events/send.h"

#include <idem/testing.h>

#include <signal.h>
#include <stdio.h>

KAFKA_SUITE(kafka);
KAFKA_SUITE(mock); /* these have it give errors */

Test(kafka, id_published_twice_is_handled_once_by_a_group_that_starts_later)
{
    place_many(transport, 1, 50, "a");
    place_many(transport, 1, 50, "a");
    place_many(transport, 1, 50, NULL);
    JOIN("shop");
    POLL_UNTIL(consumer, committed("shop") == 150);
    CHECK(once_each(CHARGE, 1, 50) && once_each(SHIP, 1, 50) && NOTICES(REPLAYED) >= 200);
}

static idem_status check_message(idem_call *call, actor who, uint64_t number)
{
    (void)who;
    const idem_message *message = idem_call_message(call);
    REQUIRE(strcmp(message->topic, orders_topic) == 0 && message->timestamp_ms > 0);
    REQUIRE(message->key.size == 1 && (message->value.data || message->offset == 2));
    REQUIRE(number != 2 || (message->header_count == 2 && !message->headers[0].value.data &&
                            header_is(message, "empty", "")));
    return IDEM_OK;
}

Test(kafka, message_without_an_id_is_known_by_its_place_and_arrives_as_it_was_sent)
{
    script = check_message;
    SEND(idem_text("1"), NULL);
    SEND(idem_text("1"), NULL);
    SEND(idem_text(NULL), NULL);
    SEND(idem_text(""), NULL);
    SEND(idem_text("2"), "event_id", NULL, "empty", "");
    rival other;
    rival_start(&other, open_consumer("audit", (idem_consumer_options){ .group = "other" }));
    JOIN("audit");
    POLL_UNTIL(consumer, committed("audit") == 5 && NOTICES(REPLAYED) >= 5);
    rival_stop(&other);
    CHECK(seen->runs[AUDIT][0] == 2 && seen->runs[AUDIT][1] == 2 && seen->runs[AUDIT][2] == 1);
}

static idem_status fail_first_shipment_of_20(idem_call *call, actor who, uint64_t number)
{
    return who == SHIP && number == 20 && seen->runs[SHIP][20] == 1 ? idem_fail(call, 1, "no van")
                                                                    : IDEM_OK;
}

Test(mock, after_failed_commits_only_the_handler_that_failed_runs_again)
{
    for (int i = 0; i < 2000; i++)
        rd_kafka_mock_push_request_errors(broker.cluster, OFFSET_COMMIT, 1,
                                          RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE);
    script = fail_first_shipment_of_20;
    place_many(transport, 1, 20, "a");
    JOIN("shop", .backoff_ms = 600000);
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED);
    CONTAINS(error.message, "a commit failed");
    POLL_UNTIL(consumer, REPORTS(RETRYING) == 1);
    idem_consumer_close(consumer);
    consumer = NULL;
    CHECK(committed("shop") == 0);

    rd_kafka_mock_clear_request_errors(broker.cluster, OFFSET_COMMIT);
    JOIN("shop");
    POLL_UNTIL(consumer, committed("shop") == 20);
    CHECK(once_each(CHARGE, 1, 20) && once_each(SHIP, 1, 20) && NOTICES(REPLAYED) >= 39);
}

static _Thread_local bool is_main_thread;

/* Slow, until the second consumer has had its first message. */
static idem_status dawdle(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who, (void)number;
    if (!is_main_thread)
        seen->flag = 1;
    if (!seen->flag)
        test_sleep_ms(10);
    return IDEM_OK;
}

static void rebalance_in_mid_stream(void)
{
    enum { EACH = 1000 };
    is_main_thread = true;
    script = dawdle;
    for (uint64_t i = 0; i < PARTITIONS; i++)
        place_many(transport, i * EACH, i * EACH + EACH - 1, partition_keys[i]);
    JOIN("shop");
    POLL_UNTIL(consumer, seen->total_effects > 0);
    rival other;
    rival_start(&other, open_consumer("shop", (idem_consumer_options){ 0 }));
    POLL_UNTIL(consumer, seen->total_effects >= 2 * PARTITIONS * EACH);
    POLL_UNTIL(consumer, committed("shop") == PARTITIONS * EACH);
    rival_stop(&other);

    CHECK(seen->flag);
    CHECK(once_each(CHARGE, 0, PARTITIONS * EACH - 1));
    CHECK(once_each(SHIP, 0, PARTITIONS * EACH - 1));
    int latest[PARTITIONS] = { 0 };
    for (int i = 0; i < seen->total_effects; i++) {
        CHECK(seen->log[i] >= latest[seen->log[i] / EACH]);
        latest[seen->log[i] / EACH] = seen->log[i];
    }
}

Test(kafka, rebalance_in_mid_stream_keeps_order_and_runs_nothing_twice)
{
    rebalance_in_mid_stream();
}

Test(mock, cooperative_rebalance_in_mid_stream_keeps_order_and_runs_nothing_twice)
{
    RECONNECT({ "partition.assignment.strategy", "cooperative-sticky" });
    rebalance_in_mid_stream();
}

Test(kafka, offset_is_not_committed_past_a_claim_that_another_consumer_holds)
{
    RECONNECT({ "enable.auto.commit", "false" });
    script = hold_first_charge;
    place(transport, 0, "a");
    place(transport, 1, "a");
    rival other;
    rival_start(&other,
                open_consumer("shop", (idem_consumer_options){ .group = "other", .max_batch = 1 }));
    await_flag(1);
    place(transport, 2, "a");
    JOIN("shop");
    POLL_UNTIL(consumer, committed("shop") == 1 && REPORTS(WAITING) > 0);
    poll_for(consumer, 300);
    CHECK(committed("shop") == 1 && seen->runs[CHARGE][2] == 0);
    seen->flag = 2;
    POLL_UNTIL(consumer, committed("shop") == 3);
    rival_stop(&other);
    CHECK(once_each(CHARGE, 0, 2) && once_each(SHIP, 0, 2));
}

static void note_eviction(void *context, const idem_report *report)
{
    count_report(context, report);
    if (strstr(report->cause->message, "maximum poll interval"))
        seen->reservations++;
}

Test(kafka, long_store_outage_pauses_the_partition_and_keeps_the_consumer_in_its_group)
{
    RECONNECT({ "max.poll.interval.ms", "4000" });
    static idem_message backlog[4000];
    for (int i = 0; i < 4000; i++)
        backlog[i] = (idem_message){ .topic = orders_topic,
                                     .key = idem_text("k"),
                                     .value = idem_text(text_of("%-999d", i)) };
    idem_arena memory = { 0 };
    CHECK(idem_send(transport, backlog, 4000, (idem_send_options){ 0 }, &memory)[3999].fate ==
          IDEM_FATE_PUBLISHED);
    idem_arena_free(&memory);
    idem_testing_fail_store(bus, true);
    JOIN("audit", .reporter = note_eviction);
    POLL_UNTIL(consumer, REPORTS(WAITING) > 0);
    poll_for(consumer, 5500);
    idem_testing_fail_store(bus, false);
    POLL_UNTIL(consumer, committed("audit") == 4000);
    CHECK(seen->reservations == 0 && seen->total_effects == 4000);
    for (int i = 0; i < 4000; i++)
        CHECK(seen->log[i] == i);
}

static idem_status take_200_ms(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who, (void)number;
    test_sleep_ms(200);
    return IDEM_OK;
}

Test(kafka, batch_of_slow_handlers_does_not_outlast_the_poll_interval)
{
    RECONNECT({ "max.poll.interval.ms", "4000" });
    script = take_200_ms;
    place_many(transport, 1, 15, "a");
    JOIN("shop", .reporter = note_eviction);
    POLL_UNTIL(consumer, committed("shop") == 15);
    CHECK(seen->reservations == 0 && once_each(CHARGE, 1, 15) && once_each(SHIP, 1, 15));
}

static idem_status outlast_the_interval(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    if (who == CHARGE && number == 1)
        test_sleep_ms(5600);
    return IDEM_OK;
}

Test(kafka, handler_that_outlasts_the_poll_interval_is_reported_and_does_not_run_again)
{
    RECONNECT({ "max.poll.interval.ms", "4000" });
    script = outlast_the_interval;
    place_many(transport, 1, 5, "a");
    JOIN("shop", .reporter = note_eviction);
    POLL_UNTIL(consumer, committed("shop") == 5);
    CHECK(seen->reservations > 0 && once_each(CHARGE, 1, 5) && once_each(SHIP, 1, 5));
}

static idem_status check_dead_letter(idem_call *call, actor who, uint64_t number)
{
    (void)number;
    const idem_message *message = idem_call_message(call);
    REQUIRE(who != AUDIT || (header_is(message, "idem_offset", "0") &&
                             header_is(message, "idem_status", "IDEM_ERR_ARGUMENT")));
    return IDEM_OK;
}

Test(mock, dead_letter_that_the_broker_refuses_holds_the_offset_until_it_is_taken)
{
    script = check_dead_letter;
    SEND(idem_text("77"), NULL);
    place(transport, 1, "k");
    for (int i = 0; i < 2000; i++)
        rd_kafka_mock_push_request_errors(broker.cluster, PRODUCE, 1,
                                          RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    idem_consumer *reader;
    CHECK(idem_consumer_open(&reader, bus, transport, &orders_events, "audit", "dead", NULL,
                             &error) == IDEM_OK);
    rival other;
    rival_start(&other, reader);
    JOIN("shop", .dead_letter_topic = "dead", .backoff_ms = 50, .max_backoff_ms = 200);
    CHECK(poll_until_trouble() != IDEM_OK);
    CONTAINS(error.message, "its dead letter was not acknowledged");
    poll_for(consumer, 300);
    CHECK(committed("shop") == 0 && seen->total_effects == 0);

    rd_kafka_mock_clear_request_errors(broker.cluster, PRODUCE);
    POLL_UNTIL(consumer, committed("shop") == 2 && once_each(AUDIT, 77, 77));
    rival_stop(&other);
    CHECK(once_each(CHARGE, 1, 1));
}

Test(kafka, closing_commits_what_is_finished)
{
    RECONNECT({ "auto.commit.interval.ms", "600000" });
    script = fail_first_shipment_of_20;
    place_many(transport, 1, 30, "a");
    JOIN("shop", .backoff_ms = 600000);
    POLL_UNTIL(consumer, REPORTS(RETRYING) == 1);
    idem_consumer_close(consumer);
    consumer = NULL;
    CHECK(committed("shop") == 19 && NOTICES(STARTED) == NOTICES(RECORDED) + NOTICES(RELEASED));
}

static idem_status publish_one(void)
{
    return order_placed_publish(transport, "orders", &(order_placed){ 1, NULL }, NULL, &error);
}

Test(mock, publishing_says_whether_the_broker_has_the_event)
{
    rd_kafka_mock_push_request_errors(broker.cluster, PRODUCE, 1,
                                      RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS);
    CHECK(publish_one() == IDEM_OK);

    static char large[2 << 20];
    CHECK(idem_publish_raw(transport, "orders", (idem_bytes){ (void *)large, sizeof large }, NULL,
                           &error) == IDEM_ERR_FAILED);
    CONTAINS(error.message,
             "a message to 'orders' was not published: Broker: Message size too large");

    /* This one is fatal to librdkafka's producer. */
    rd_kafka_mock_push_request_errors(broker.cluster, PRODUCE, 1,
                                      RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED);
    CHECK(publish_one() != IDEM_OK);
    CHECK(publish_one() == IDEM_OK);

    RECONNECT({ "message.timeout.ms", "3000" });
    CHECK(publish_one() == IDEM_OK);
    rd_kafka_mock_broker_set_rtt(broker.cluster, 1, 60000);
    CHECK(publish_one() == IDEM_ERR_ABANDONED);
    CONTAINS(error.message, "may not have been published");
}

Test(kafka, nothing_overtakes_an_event_that_was_refused)
{
    static char large[2 << 20];
    memset(large, 'x', sizeof large - 1);
    const order_placed orders[] = { { 1, large }, { 2, NULL } };
    CHECK(order_placed_publish_many(transport, orders_topic, orders, 2, NULL, &error) ==
          IDEM_ERR_FAILED);
    CONTAINS(error.message, "Message size too large");
}

/* The child is forked before this process has any thread of librdkafka's. */
TestSuite(killed, .init = set_up, .fini = tear_down_broker);

static idem_status die_at_30(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    if (who == SHIP && number == 30)
        raise(SIGKILL);
    return IDEM_OK;
}

Test(killed, consumer_killed_with_sigkill_loses_no_event_and_only_repeats_as_a_later_attempt)
{
    char *address = test_shared_memory(128);
    const pid_t child = test_fork();
    if (child == 0) {
        await_flag(1);
        script = die_at_30;
        reopen_bus(NULL, (idem_bus_options){ .lease_ms = 2000 });
        choose_names();
        broker.address = address;
        reconnect(NULL);
        JOIN("shop", .max_batch = 16);
        POLL_UNTIL(consumer, false);
    }
    start_broker();
    place_many(transport, 1, 60, "a");
    snprintf(address, 128, "%s", broker.address);
    seen->flag = 1;
    CHECK(test_wait(child) == 128 + SIGKILL && committed("shop") < 30);

    JOIN("shop");
    POLL_UNTIL(consumer, committed("shop") == 60);
    CHECK(once_each(CHARGE, 1, 21) && once_each(SHIP, 30, 60) && once_each(CHARGE, 31, 60));
    CHECK(seen->attempt[SHIP][30] == 2);
    for (size_t number = 1; number <= 60; number++)
        for (actor who = CHARGE; who <= SHIP; who++)
            CHECK(seen->effects[who][number] == 1 ||
                  (seen->effects[who][number] == 2 && seen->attempt[who][number] == 2));
}

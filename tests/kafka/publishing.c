/* What reaches the broker, in what order, and what the sender is told of it. */
#include "topic.h"

#include "base/arena.h"

#include <pthread.h>
#include <stdlib.h>

KAFKA_SUITE(publishing);
KAFKA_SUITE(mock);
KAFKA_SUITE(real);

enum { KB = 1000, MANY = 3000 };

static idem_message list[MANY];

static size_t count_fate(const idem_receipt *receipts, size_t count, idem_fate fate)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += receipts[i].fate == fate;
    return found;
}

/* The list's numbers are its indices. The topic holds the published ones, once each and in order.
 */
static void check_topic_against(const idem_receipt *receipts, size_t count)
{
    size_t held;
    const stored *messages = read_topic(&held);
    CHECK(held == count_fate(receipts, count, IDEM_FATE_PUBLISHED));
    int latest[PARTITIONS] = { -1, -1, -1, -1 };
    for (size_t i = 0; i < held; i++) {
        CHECK(receipts[messages[i].number].fate == IDEM_FATE_PUBLISHED);
        CHECK(messages[i].number > latest[messages[i].partition]);
        latest[messages[i].partition] = messages[i].number;
    }
}

static void fill_list(int count, int keys, size_t size)
{
    for (int i = 0; i < count; i++)
        list[i] = numbered(i, partition_keys[i % keys], size);
}

Test(publishing, backlog_of_few_keys_keeps_its_order)
{
    fill_list(MANY, 3, 500);
    const idem_receipt *receipts = send_list(list, MANY);
    CHECK(count_fate(receipts, MANY, IDEM_FATE_PUBLISHED) == MANY);
    check_topic_against(receipts, MANY);
}

Test(publishing, message_too_large_for_the_client_holds_back_its_own_key_only)
{
    fill_list(200, 2, 10);
    list[100] = numbered(100, partition_keys[0], 2000 * KB);
    const idem_receipt *receipts = send_list(list, 200);
    CHECK(receipts[100].fate == IDEM_FATE_REFUSED);
    CONTAINS(receipts[100].cause, "was not published: Broker: Message size too large");
    for (int i = 0; i < 200; i++)
        CHECK(i == 100 || receipts[i].fate ==
                              (i > 100 && i % 2 == 0 ? IDEM_FATE_NOT_SENT : IDEM_FATE_PUBLISHED));
    check_topic_against(receipts, 200);
}

Test(publishing, list_longer_than_a_round_looks_at_keeps_its_order_and_its_refusals)
{
    enum { LONG = 40000 };
    static idem_message longer[LONG];
    for (int i = 0; i < LONG; i++)
        longer[i] = numbered(i, partition_keys[i % 4], i == 100 ? 2000 * KB : 0);
    const idem_receipt *receipts = send_list(longer, LONG);
    CHECK(receipts[100].fate == IDEM_FATE_REFUSED);
    CHECK(count_fate(receipts, LONG, IDEM_FATE_PUBLISHED) == LONG / 4 * 3 + 25);
    check_topic_against(receipts, LONG);
}

static void *publish_as(void *key)
{
    const int first = 1000 * (int)((const char *const *)key - partition_keys);
    idem_message own[300];
    for (int i = 0; i < 300; i++)
        own[i] = numbered(first + i, *(const char *const *)key, 10);
    idem_arena memory = { 0 };
    const idem_receipt *receipts =
        idem_send(transport, own, 300, (idem_send_options){ 0 }, &memory);
    REQUIRE(count_fate(receipts, 300, IDEM_FATE_PUBLISHED) == 300);
    idem_arena_free(&memory);
    return NULL;
}

Test(publishing, threads_take_turns_at_batches)
{
    pthread_t threads[PARTITIONS];
    for (int i = 0; i < PARTITIONS; i++)
        CHECK(pthread_create(&threads[i], NULL, publish_as,
                             (void *)(uintptr_t)&partition_keys[i]) == 0);
    for (int i = 0; i < PARTITIONS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    size_t count;
    const stored *messages = read_topic(&count);
    int next[PARTITIONS] = { 0, 1000, 2000, 3000 };
    CHECK(count == 300 * PARTITIONS);
    for (size_t i = 0; i < count; i++)
        CHECK(messages[i].number == next[messages[i].partition]++);
}

/* Refusals */

static void fail_next_requests(int count, rd_kafka_resp_err_t code)
{
    for (int i = 0; i < count; i++)
        rd_kafka_mock_push_request_errors(broker.cluster, PRODUCE, 1, code);
}

Test(mock, nothing_of_a_key_goes_out_after_a_refusal_in_mid_list)
{
    fill_list(MANY, 1, 500);
    fail_next_requests(2, RD_KAFKA_RESP_ERR_NO_ERROR);
    fail_next_requests(1, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    const idem_receipt *receipts = send_list(list, MANY);
    const size_t published = count_fate(receipts, MANY, IDEM_FATE_PUBLISHED);
    CHECK(published > 0 && published < MANY && receipts[published].fate == IDEM_FATE_REFUSED);
    CHECK(count_fate(receipts, published, IDEM_FATE_PUBLISHED) == published);
    check_topic_against(receipts, MANY);
}

Test(mock, batch_that_is_too_large_is_split)
{
    fill_list(100, 1, 10);
    fail_next_requests(3, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    const idem_receipt *receipts = send_list(list, 100);
    CHECK(count_fate(receipts, 100, IDEM_FATE_PUBLISHED) == 100);
    check_topic_against(receipts, 100);
}

static void limit_topic(const char *bytes)
{
    test_broker_configure(&broker, broker.orders, TEST_SETTINGS({ "max.message.bytes", bytes }));
}

Test(real, events_do_not_overtake_one_that_is_too_large_for_its_topic)
{
    limit_topic("500000");
    const order_placed orders[] = { { 1, text_of("%*s", 900 * KB, "") },
                                    { 2, text_of("%*s", 200 * KB, "") },
                                    { 3, text_of("%*s", 200 * KB, "") } };
    idem_publish_options options[3];
    for (int i = 0; i < 3; i++)
        options[i] = (idem_publish_options){ .key = idem_text("k") };
    EXPECT_STATUS(IDEM_ERR_FAILED,
                  order_placed_publish_many(transport, broker.orders, orders, 3, options, &error));
    CONTAINS(error.message, "was not published: Broker: Message size too large");
    CHECK(*numbers_in(0) == '\0');
}

Test(real, small_messages_do_not_fail_with_a_batch_that_is_too_large)
{
    limit_topic("50000");
    RECONNECT({ "linger.ms", "100" }); /* so that they do share batches */
    for (int i = 0; i < 90; i++)
        list[i] = numbered(i, text_of("%d", i), i == 77 ? 60 * KB : 4 * KB);
    const idem_receipt *receipts = send_list(list, 90);
    CHECK(receipts[77].fate == IDEM_FATE_REFUSED);
    CHECK(count_fate(receipts, 90, IDEM_FATE_PUBLISHED) == 89);
    size_t held;
    read_topic(&held);
    CHECK(held == 89);
}

Test(real, message_that_the_topic_refuses_in_a_long_run_stops_its_key_there)
{
    limit_topic("50000");
    fill_list(1000, 2, 200);
    list[600] = numbered(600, partition_keys[0], 60 * KB);
    const idem_receipt *receipts = send_list(list, 1000);
    CHECK(receipts[600].fate == IDEM_FATE_REFUSED);
    CHECK(count_fate(receipts, 1000, IDEM_FATE_NOT_SENT) == 199);
    CHECK(count_fate(receipts, 1000, IDEM_FATE_PUBLISHED) == 800);
    check_topic_against(receipts, 1000);
}

Test(real, invalid_message_does_not_take_its_batch_with_it)
{
    test_broker_configure(&broker, broker.orders, TEST_SETTINGS({ "cleanup.policy", "compact" }));
    RECONNECT({ "linger.ms", "100" });
    for (int i = 0; i < 40; i++)
        list[i] = numbered(i, i == 20 ? NULL : text_of("%d", i), 10);
    const idem_receipt *receipts = send_list(list, 40);
    CHECK(receipts[20].fate == IDEM_FATE_REFUSED);
    CHECK(count_fate(receipts, 40, IDEM_FATE_PUBLISHED) == 39);
}

Test(real, dead_letter_that_is_too_large_holds_its_partition_until_the_limit_is_raised)
{
    test_broker_configure(&broker, broker.dead, TEST_SETTINGS({ "max.message.bytes", "1000" }));
    SEND(idem_text(text_of("%2000d", 7)), NULL);
    place(transport, 1, "k");
    JOIN("shop", .dead_letter_topic = broker.dead, .backoff_ms = 50, .max_backoff_ms = 200);
    POLL_UNTIL(consumer, poll_until_trouble() && strstr(error.message, "its dead letter"));
    CONTAINS(error.message, "Message size too large");
    CHECK(committed("shop") == 0 && seen->total_effects == 0);
    test_broker_configure(&broker, broker.dead, TEST_SETTINGS({ "max.message.bytes", "9000" }));
    POLL_UNTIL(consumer, committed("shop") == 2);
    CHECK(once_each(CHARGE, 1, 1) && REPORTS(DEAD_LETTERED) == 1);
}

/* Timeouts */

Test(mock, publish_that_times_out_is_in_doubt_whatever_the_leader_last_said)
{
    const rd_kafka_resp_err_t answers[] = {
        RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
        RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
    };
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        RECONNECT({ "message.timeout.ms", "1000" });
        AWAIT(idem_publish_raw(transport, broker.orders, idem_text("1"), NULL, NULL) == IDEM_OK);
        fail_next_requests(1000, answers[i]);
        EXPECT_STATUS(IDEM_ERR_ABANDONED,
                      idem_publish_raw(transport, broker.orders, idem_text("2"), NULL, &error));
        CONTAINS(error.message, "may not have been published");
        rd_kafka_mock_clear_request_errors(broker.cluster, PRODUCE);
    }
}

Test(mock, batch_that_times_out_is_in_doubt_and_the_next_goes_through)
{
    RECONNECT({ "message.timeout.ms", "2000" });
    fill_list(MANY, 1, 500);
    AWAIT(send_list(list, 1)->fate == IDEM_FATE_PUBLISHED);
    fail_next_requests(1, RD_KAFKA_RESP_ERR_NO_ERROR);
    fail_next_requests(1000, RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT);
    const idem_receipt *receipts = send_list(list, MANY);
    const idem_receipt *doubtful = &receipts[count_fate(receipts, MANY, IDEM_FATE_PUBLISHED)];
    CHECK(doubtful->fate == IDEM_FATE_UNKNOWN && receipts[MANY - 1].fate == IDEM_FATE_NOT_SENT);
    CHECK(count_fate(receipts, MANY, IDEM_FATE_REFUSED) == 0);
    CONTAINS(doubtful->cause, "may not have been published: Local: Message timed out");
    rd_kafka_mock_clear_request_errors(broker.cluster, PRODUCE);
    AWAIT(count_fate(send_list(list, 50), 50, IDEM_FATE_PUBLISHED) == 50);
}

static bool is_tenth_time(idem_cancel *cancel)
{
    (void)cancel;
    return ++seen->flag >= 10;
}

Test(mock, cancelled_send_stops_waiting_for_a_message_or_a_batch)
{
    RECONNECT({ "message.timeout.ms", "0" });
    fill_list(100, 1, 10);
    CHECK(count_fate(send_list(list, 100), 100, IDEM_FATE_PUBLISHED) == 100);
    fail_next_requests(5000, RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT);
    for (size_t count = 1; count <= 100; count += 99) {
        seen->flag = 0;
        idem_cancel cancel = { is_tenth_time };
        idem_arena memory = { 0 };
        const idem_receipt *receipts =
            idem_send(transport, list, count, (idem_send_options){ .cancel = &cancel }, &memory);
        CHECK(receipts[0].fate == IDEM_FATE_UNKNOWN);
        CHECK(count_fate(receipts, count, IDEM_FATE_PUBLISHED) == 0);
        idem_arena_free(&memory);
    }
}

static bool has_published_the_rest(idem_cancel *cancel)
{
    (void)cancel;
    int64_t low, high;
    return !rd_kafka_query_watermark_offsets(broker.host, broker.orders, 0, &low, &high, 5000) &&
           high == 99;
}

Test(mock, keys_go_on_while_another_waits_for_its_answer)
{
    RECONNECT({ "message.timeout.ms", "0" });
    rd_kafka_mock_partition_set_leader(broker.cluster, broker.dead, 0, -1);
    fill_list(101, 1, 10);
    list[0].topic = list[1].topic = broker.dead;
    idem_cancel cancel = { has_published_the_rest };
    idem_arena memory = { 0 };
    const idem_receipt *receipts =
        idem_send(transport, list, 101, (idem_send_options){ .cancel = &cancel }, &memory);
    CHECK(receipts[0].fate == IDEM_FATE_UNKNOWN && receipts[1].fate == IDEM_FATE_NOT_SENT);
    CHECK(count_fate(receipts, 101, IDEM_FATE_NOT_SENT) == 1);
    idem_arena_free(&memory);
}

/* Partitions */

enum { KEYS = 200 };

/* Of many lengths, the empty one among them, and some with bytes that Java takes as negative. */
static const char *nth_key(int i)
{
    return text_of("%s%.*s", i % 3 ? "" : i % 10 ? "é" : "", i % 10, text_of("%d-customer", i));
}

static void check_partitions(const int expected[KEYS])
{
    idem_transport *memory;
    EXPECT_STATUS(IDEM_OK, idem_memory_transport_open(&memory, PARTITIONS, &error));
    for (int i = 0; i < KEYS; i++) {
        const idem_publish_options options = { .key = idem_text(nth_key(i)) };
        EXPECT_STATUS(IDEM_OK, idem_publish_raw(memory, "t", idem_text(""), &options, &error));
        CHECK(idem_testing_message(memory, "t", (size_t)i)->partition == expected[i]);
    }
    idem_transport_close(memory);
}

/* Fill in where each key's first message is, and check that any others are there too. */
static void find_partitions(int partitions[KEYS], size_t copies)
{
    for (int i = 0; i < KEYS; i++)
        list[i] = numbered(i, nth_key(i), 0), partitions[i] = -1;
    CHECK(count_fate(send_list(list, KEYS), KEYS, IDEM_FATE_PUBLISHED) == KEYS);
    size_t count;
    const stored *messages = read_topic(&count);
    CHECK(count == copies * KEYS);
    for (size_t i = 0; i < count; i++) {
        int *const partition = &partitions[messages[i].number];
        CHECK(*partition < 0 || *partition == messages[i].partition);
        *partition = messages[i].partition;
    }
}

Test(mock, key_goes_to_the_same_partition_on_either_transport)
{
    int partitions[KEYS];
    find_partitions(partitions, 1);
    check_partitions(partitions);
}

Test(real, key_goes_where_a_java_producer_puts_it)
{
    const char *lines = "";
    for (int i = 0; i < KEYS; i++)
        lines = text_of("%s%s\t%d.\n", lines, nth_key(i), i);
    const char *const path = text_of("%s/%s", broker.real->folder.path, broker.orders);
    test_write_file(path, lines);
    const char *const producer =
        text_of("-Dfile.encoding=UTF-8 org.apache.kafka.tools.ConsoleProducer "
                "--bootstrap-server %s --topic %s --request-timeout-ms 30000 "
                "--property parse.key=true <%s",
                broker.address, broker.orders, path);
    CHECK(test_wait(test_kafka_java(producer, NULL)) == 0);
    int partitions[KEYS];
    find_partitions(partitions, 2);
    check_partitions(partitions);
}

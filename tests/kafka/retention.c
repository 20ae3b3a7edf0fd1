/* Messages that the broker removes before the group has read them. */
#include "topic.h"

#include <stdlib.h>

enum { FLOOD = 800, BYTES = 10000 };

static int64_t lost;      /* offsets, by the reporter */
static int losses_polled; /* polls that returned one */

/* The real broker is given the mock's limit of 5 MiB. */
static void set_up_retention(void)
{
    set_up_broker();
    if (broker.real)
        test_broker_configure(
            &broker, broker.orders,
            TEST_SETTINGS({ "retention.bytes", "4000000" }, { "segment.bytes", "1048576" }));
}

TestSuite(retention, .init = set_up_retention, .fini = tear_down_broker);
KAFKA_SUITE(real_retention);

static void add_up_losses(void *context, const idem_report *report)
{
    count_report(context, report);
    if (report->kind == IDEM_REPORT_LOST)
        lost += strtoll(strstr(report->cause->message, "] lost ") + 7, NULL, 10);
}

static void join_audit(void)
{
    JOIN("audit", .reporter = add_up_losses, .max_attempts = 1);
}

static void leave(void)
{
    idem_consumer_close(consumer);
    consumer = NULL;
}

static void poll_and_note(void)
{
    idem_error trouble;
    if (idem_consumer_poll(consumer, 5, &trouble) == IDEM_ERR_ABANDONED &&
        strstr(trouble.message, "the broker removed them before this group had read them"))
        losses_polled++;
}

static void publish_numbers(int first, int count, size_t size)
{
    static idem_message list[FLOOD];
    for (int i = 0; i < count; i++)
        list[i] = numbered(first + i, "k", size);
    const idem_receipt *receipts = send_list(list, (size_t)count);
    for (int i = 0; i < count; i++)
        cr_assert_eq(receipts[i].fate, IDEM_FATE_PUBLISHED, "%s", receipts[i].cause);
}

static int64_t first_offset(void)
{
    int64_t low, high;
    return rd_kafka_query_watermark_offsets(broker.host, broker.orders, 0, &low, &high, 5000) ? 0
                                                                                              : low;
}

/* Publish so much from `first` on that the start of it is removed. */
static void flood(int first)
{
    publish_numbers(first, FLOOD, BYTES);
    AWAIT_FOR(60000, first_offset() > first + 200, test_sleep_ms(20));
}

/* Each of `total` messages is handled or reported lost, and everyone who listens is told. */
static void check_loss_is_reported(int total)
{
    AWAIT_FOR(60000, seen->total_effects + lost >= total, poll_and_note());
    CHECK(lost > 0 && seen->total_effects + lost == total);
    CHECK(losses_polled == REPORTS(LOST));
    static char metrics[1 << 16];
    CHECK(idem_bus_metrics(bus, metrics, sizeof metrics) < sizeof metrics);
    CONTAINS(metrics, text_of("\"lost\"} %d\n", losses_polled));
}

static idem_status fail_until_flagged(idem_call *call, actor who, uint64_t number)
{
    (void)who, (void)number;
    return seen->flag ? IDEM_OK : idem_fail(call, 1, "closed");
}

Test(retention, loss_under_a_stopped_partition_is_reported)
{
    script = fail_until_flagged;
    /* More than a stopped partition keeps in memory. */
    publish_numbers(0, 300, BYTES);
    join_audit();
    POLL_UNTIL(consumer, REPORTS(STUCK) > 0);
    poll_for(consumer, 300);
    flood(300);
    seen->flag = 1;
    idem_consumer_resume(consumer);
    check_loss_is_reported(300 + FLOOD);
}

Test(retention, loss_while_the_consumer_was_away_is_reported)
{
    publish_numbers(0, 10, 0);
    join_audit();
    POLL_UNTIL(consumer, committed("audit") == 10);
    leave();
    flood(10);
    join_audit();
    check_loss_is_reported(10 + FLOOD);
}

Test(retention, loss_is_reported_to_a_group_that_never_finished_a_message)
{
    script = fail_until_flagged;
    publish_numbers(0, 1, 0);
    join_audit();
    POLL_UNTIL(consumer, REPORTS(STUCK) > 0);
    leave();
    flood(1);
    seen->flag = 1;
    join_audit();
    check_loss_is_reported(1 + FLOOD);
}

Test(retention, new_group_has_lost_nothing)
{
    flood(0);
    if (broker.real) /* retention must not go on under the consumer */
        test_broker_configure(&broker, broker.orders, TEST_SETTINGS({ "retention.bytes", "-1" }));
    join_audit();
    POLL_UNTIL(consumer, committed("audit") == FLOOD);
    CHECK(REPORTS(LOST) == 0 && seen->total_effects < FLOOD);
}

static void expire_all(int count)
{
    test_broker_configure(&broker, broker.orders, TEST_SETTINGS({ "retention.ms", "1" }));
    AWAIT_FOR(60000, first_offset() == count, test_sleep_ms(20));
}

static bool has_committed_start(void)
{
    rd_kafka_t *client = test_broker_client(&broker, "audit");
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_topic_partition_t *first =
        rd_kafka_topic_partition_list_add(list, broker.orders, 0);
    const bool has = rd_kafka_committed(client, list, 5000) == 0 && first->offset == 0;
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(client);
    return has;
}

Test(real_retention, loss_of_all_that_a_partition_ever_held_is_reported)
{
    join_audit();
    AWAIT_FOR(60000, has_committed_start(), poll_for(consumer, 200));
    leave();
    publish_numbers(0, 25, 0);
    expire_all(25);
    join_audit();
    check_loss_is_reported(25);
    poll_for(consumer, 300);
    CHECK(REPORTS(LOST) == 1);
}

/* Its marker takes an offset that no message has. */
static void publish_in_a_transaction(rd_kafka_t *producer, char *number)
{
    CHECK(!rd_kafka_begin_transaction(producer));
    const rd_kafka_vu_t parts[] = {
        { RD_KAFKA_VTYPE_TOPIC, .u.cstr = broker.orders },
        { RD_KAFKA_VTYPE_PARTITION, .u.i32 = 0 },
        { RD_KAFKA_VTYPE_VALUE, .u.mem = { number, 1 } },
    };
    CHECK(!rd_kafka_produceva(producer, parts, 3));
    CHECK(!rd_kafka_commit_transaction(producer, -1));
}

Test(real_retention, gaps_and_removals_of_what_was_read_are_no_loss)
{
    rd_kafka_t *producer =
        test_kafka_client(RD_KAFKA_PRODUCER, TEST_SETTINGS({ "bootstrap.servers", broker.address },
                                                           { "transactional.id", broker.orders }));
    CHECK(!rd_kafka_init_transactions(producer, 120000));
    publish_in_a_transaction(producer, text_of("1"));
    publish_in_a_transaction(producer, text_of("2"));
    rd_kafka_destroy(producer);
    join_audit();
    POLL_UNTIL(consumer, once_each(AUDIT, 1, 2));
    poll_for(consumer, 300);
    expire_all(4);
    poll_for(consumer, 500);
    CHECK(REPORTS(LOST) == 0);
}

/* A broker may still describe the old topic, so the first try can fail. */
static void refill_topic(uint64_t count)
{
    idem_transport *fresh = test_broker_connect(broker.address, NULL);
    for (uint64_t number = 100; number < 100 + count; number++) {
        const idem_publish_options options = { .id = text_of("%d", (int)number),
                                               .key = idem_text("k") };
        AWAIT(!idem_publish_raw(fresh, broker.orders, idem_text(options.id), &options, NULL));
    }
    idem_transport_close(fresh);
}

static void read_and_remake_topic(bool stay)
{
    publish_numbers(0, 20, 0);
    join_audit();
    POLL_UNTIL(consumer, committed("audit") == 20);
    if (!stay)
        leave();
    test_broker_remake(&broker, PARTITIONS);
}

Test(real_retention, topic_that_is_made_anew_under_a_consumer_is_read_from_its_start)
{
    read_and_remake_topic(true);
    refill_topic(10);
    POLL_UNTIL(consumer, once_each(AUDIT, 100, 109));
}

Test(real_retention, topic_that_is_made_anew_and_longer_is_read_from_its_start_by_the_next_consumer)
{
    read_and_remake_topic(false);
    refill_topic(30);
    AWAIT(committed("audit") == 0);
    join_audit();
    POLL_UNTIL(consumer, once_each(AUDIT, 100, 129));
    CHECK(REPORTS(LOST) == 0);
}

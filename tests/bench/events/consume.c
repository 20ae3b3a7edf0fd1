/*
 * A consumer over Redis, against a plain librdkafka loop that checks and sets a key for each
 * message. Each reads the same topic from the real cluster, as a new group on an empty store, and
 * is timed from its first message to its last.
 *
 * With the argument "store": a consumer on the store in IDEM_TEST_URL, against the same consumer
 * with a handler that needs no store. The memory transport carries these messages.
 */
#include "bench/measure.h"
#include "payments.idem.h"
#include "support/fixture.h"
#include "support/kafka/broker.h"
#include "support/redis/server.h"

#include <stdlib.h>

enum { PARTITIONS = 4, ROUNDS = 3, PLAIN_MS_MAX = 500 };

typedef struct workload {
    const char *title;
    size_t messages;
    size_t copies; /* of each event */
    size_t memo_bytes;
    int core; /* of every thread and of Redis; -1: any */
} workload;

static test_redis redis;
static test_broker broker;
static idem_transport *transport;
static const char *topic = "orders";

static size_t handled;
static double first_s;

idem_status post_payment(idem_call *call, const payment_made *payment)
{
    (void)call, (void)payment;
    handled++;
    return IDEM_OK;
}

idem_status count_payment(idem_call *call, const payment_made *payment)
{
    return post_payment(call, payment);
}

static void publish(const workload *work)
{
    payment_made *payments = calloc(work->messages, sizeof *payments);
    idem_publish_options *options = calloc(work->messages, sizeof *options);
    char(*ids)[IDEM_UUID_SIZE] = calloc(work->messages, sizeof *ids);
    char *memo = calloc(work->memo_bytes + 1, 1);
    REQUIRE(payments && options && ids && memo);
    memset(memo, 'm', work->memo_bytes);

    /* A copy comes a thousand messages after the one before, in the same partition. */
    for (size_t i = 0; i < work->messages; i++) {
        const size_t event = i / (1000 * work->copies) * 1000 + i % 1000;
        REQUIRE(*ids[event] || idem_uuid_new(ids[event]) == IDEM_OK);
        payments[i] = (payment_made){ event, 1250, memo };
        options[i] = (idem_publish_options){ .id = ids[event], .key = idem_text(ids[event]) };
    }
    for (size_t i = 0; i < work->messages; i += 1000)
        REQUIRE(payment_made_publish_many(transport, topic, payments + i, 1000, options + i,
                                          NULL) == IDEM_OK);
    free(memo);
    free(ids);
    free(options);
    free(payments);
}

/* Returns messages a second, and closes the consumer. */
static double consume(const workload *work, idem_bus *bus, idem_consumer *consumer)
{
    handled = 0;
    const uint64_t before = idem_bus_count(bus, IDEM_NOTICE_REPLAYED);
    while (handled + idem_bus_count(bus, IDEM_NOTICE_REPLAYED) - before < work->messages) {
        if (handled + idem_bus_count(bus, IDEM_NOTICE_REPLAYED) == before)
            first_s = bench_seconds();
        REQUIRE(idem_consumer_poll(consumer, 1, NULL) == IDEM_OK);
    }
    const double rate = (double)work->messages / (bench_seconds() - first_s);
    idem_consumer_close(consumer);
    return rate;
}

static double consume_as(const workload *work, idem_bus *bus, const char *name, const char *group,
                         size_t expected_runs)
{
    idem_consumer *consumer;
    const idem_consumer_options options = { .group = group };
    REQUIRE(idem_consumer_open(&consumer, bus, transport, &payments_events, name, topic, &options,
                               NULL) == IDEM_OK);
    const double rate = consume(work, bus, consumer);
    REQUIRE(handled == expected_runs);
    return rate;
}

static double idem_round(void *context)
{
    static int groups;
    const workload *work = context;
    test_redis_run(&redis, "FLUSHALL");
    idem_bus *bus;
    REQUIRE(idem_bus_open(&bus, redis.url, NULL, NULL) == IDEM_OK);
    const double rate = consume_as(work, bus, "ledger", test_kafka_name(text_of("%d", ++groups)),
                                   work->messages / work->copies);
    idem_bus_close(bus);
    return rate;
}

static bool is_nil(redisReply *reply)
{
    REQUIRE(reply && reply->type != REDIS_REPLY_ERROR);
    const bool nil = reply->type == REDIS_REPLY_NIL;
    freeReplyObject(reply);
    return nil;
}

static void check_then_set(redisContext *store, const void *id, size_t size)
{
    if (is_nil(redisCommand(store, "GET seen:%b", id, size)))
        is_nil(redisCommand(store, "SET seen:%b 1 EX 86400", id, size));
}

/* One round trip, but a crash in the handler loses the event. */
static void set_if_new(redisContext *store, const void *id, size_t size)
{
    is_nil(redisCommand(store, "SET seen:%b 1 NX EX 86400", id, size));
}

static double plain_round(const workload *work,
                          void (*filter)(redisContext *, const void *, size_t))
{
    test_redis_run(&redis, "FLUSHALL");
    redisContext *store = redisConnect("127.0.0.1", redis.port);
    rd_kafka_t *client = test_broker_client(&broker, "plain");
    rd_kafka_topic_partition_list_t *all = rd_kafka_topic_partition_list_new(PARTITIONS);
    for (int i = 0; i < PARTITIONS; i++)
        rd_kafka_topic_partition_list_add(all, topic, i)->offset = RD_KAFKA_OFFSET_BEGINNING;
    REQUIRE(store && !store->err && rd_kafka_assign(client, all) == 0);
    rd_kafka_topic_partition_list_destroy(all);

    size_t count = 0;
    for (; count < work->messages && (count == 0 || bench_seconds() - first_s < PLAIN_MS_MAX / 1e3);
         count++) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client, 60000);
        if (count == 0)
            first_s = bench_seconds();
        rd_kafka_headers_t *headers;
        const void *id;
        size_t size;
        REQUIRE(message && !message->err && rd_kafka_message_headers(message, &headers) == 0);
        REQUIRE(rd_kafka_header_get_last(headers, "event_id", &id, &size) == 0);
        filter(store, id, size);
        rd_kafka_message_destroy(message);
    }
    const double rate = (double)count / (bench_seconds() - first_s);
    rd_kafka_consumer_close(client);
    rd_kafka_destroy(client);
    redisFree(store);
    return rate;
}

static double check_then_set_round(void *work)
{
    return plain_round(work, check_then_set);
}

static double set_if_new_round(void *work)
{
    return plain_round(work, set_if_new);
}

static void measure(workload work)
{
    bench_pin(work.core);
    redis = test_redis_start(NULL);
    broker = test_broker_start(PARTITIONS);
    topic = broker.orders;
    REQUIRE(broker.real && idem_kafka_open(&transport, broker.address, NULL, NULL) == IDEM_OK);
    publish(&work);
    bench_compare(work.title, "messages/s", ROUNDS,
                  (bench_contender[]){
                      { "idem", idem_round, &work },
                      { "librdkafka, GET then SET", check_then_set_round, &work },
                      { "librdkafka, one SET NX", set_if_new_round, &work },
                      { 0 },
                  });
    idem_transport_close(transport);
    test_broker_stop(&broker);
    test_redis_stop(&redis);
}

static idem_bus *store_bus;

/* It comes first in a round, and publishes the events that the other two read. */
static double idempotent_round(void *context)
{
    const workload *work = context;
    idem_transport_close(transport);
    REQUIRE(idem_memory_transport_open(&transport, PARTITIONS, NULL) == IDEM_OK);
    publish(work);
    return consume_as(work, store_bus, "tally", "tally", work->messages);
}

static double new_events_round(void *context)
{
    const workload *work = context;
    return consume_as(work, store_bus, "ledger", "first", work->messages);
}

static double duplicates_round(void *work)
{
    return consume_as(work, store_bus, "ledger", "second", 0);
}

static void measure_store(workload work)
{
    REQUIRE(idem_bus_open(&store_bus, getenv("IDEM_TEST_URL"), NULL, NULL) == IDEM_OK);
    char title[96];
    snprintf(title, sizeof title, "Events of %s, recorded in %s", work.title, bench_store_name());
    bench_compare(title, "messages/s", ROUNDS,
                  (bench_contender[]){
                      { "IDEM_IDEMPOTENT", idempotent_round, &work },
                      { "new events", new_events_round, &work },
                      { "duplicates", duplicates_round, &work },
                      { 0 },
                  });
    idem_transport_close(transport);
    transport = NULL;
    idem_bus_close(store_bus);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        REQUIRE(strcmp(argv[1], "store") == 0);
        measure_store((workload){ "16 bytes", 10000, 1, 16, -1 });
        measure_store((workload){ "400 bytes", 10000, 1, 400, -1 });
        measure_store((workload){ "4 KiB", 10000, 1, 4096, -1 });
        return 0;
    }
    const workload workloads[] = {
        { "50,000 small events, all new", 50000, 1, 16, -1 },
        { "25,000 small events, each delivered twice", 50000, 2, 16, -1 },
        { "4,000 events of 4 KiB, all new", 4000, 1, 4096, -1 },
        { "50,000 small events, all new, with all but the brokers on one core", 50000, 1, 16, 0 },
    };
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        measure(workloads[i]);
    return 0;
}

/*
 * Publishing lists to the real cluster, against an idempotent librdkafka producer that sends each
 * list and then waits. That producer would let a message overtake one that was refused.
 */
#include "bench/measure.h"
#include "published.idem.h"
#include "support/fixture.h"
#include "support/kafka/broker.h"

enum { PARTITIONS = 4, ROUNDS = 3, LIST_MAX = 10000, ROUND_MS = 400 };

typedef struct workload {
    const char *title;
    size_t count; /* in each list */
    size_t keys;
} workload;

static test_broker broker;
static idem_transport *transport;
static rd_kafka_t *producer;
static payment_made payments[LIST_MAX];
static idem_publish_options options[LIST_MAX];
static char ids[LIST_MAX][IDEM_UUID_SIZE];

static void publish_with_idem(const workload *work)
{
    REQUIRE(payment_made_publish_many(transport, broker.orders, payments, work->count, options,
                                      NULL) == IDEM_OK);
}

static void publish_plainly(const workload *work)
{
    for (size_t i = 0; i < work->count; i++) {
        const rd_kafka_vu_t parts[] = {
            { RD_KAFKA_VTYPE_TOPIC, .u.cstr = broker.orders },
            { RD_KAFKA_VTYPE_KEY, .u.mem = { ids[i % work->keys], IDEM_UUID_SIZE - 1 } },
            { RD_KAFKA_VTYPE_VALUE, .u.mem = { &payments[i], sizeof *payments } },
            { RD_KAFKA_VTYPE_HEADER, .u.header = { "event_id", ids[i], -1 } },
            { RD_KAFKA_VTYPE_HEADER, .u.header = { "event_type", "payment_made", -1 } },
        };
        REQUIRE(!rd_kafka_produceva(producer, parts, sizeof parts / sizeof *parts));
    }
    REQUIRE(rd_kafka_flush(producer, 60000) == 0);
}

static double rate_of(void (*publish)(const workload *), const workload *work)
{
    publish(work); /* it may connect */
    const double began = bench_seconds();
    size_t sent = 0;
    for (; bench_seconds() - began < ROUND_MS / 1e3; sent += work->count)
        publish(work);
    return (double)sent / (bench_seconds() - began);
}

static double idem_round(void *work)
{
    return rate_of(publish_with_idem, work);
}

static double plain_round(void *work)
{
    return rate_of(publish_plainly, work);
}

static void measure(workload work)
{
    for (size_t i = 0; i < work.count; i++) {
        REQUIRE(idem_uuid_new(ids[i]) == IDEM_OK);
        payments[i] = (payment_made){ i, 1250 };
        options[i] = (idem_publish_options){ .id = ids[i], .key = idem_text(ids[i % work.keys]) };
    }
    bench_compare(work.title, "messages/s", ROUNDS,
                  (bench_contender[]){
                      { "idem", idem_round, &work },
                      { "librdkafka", plain_round, &work },
                      { 0 },
                  });
}

static void require_success(rd_kafka_t *handle, const rd_kafka_message_t *message, void *unused)
{
    (void)handle, (void)unused;
    REQUIRE(!message->err);
}

int main(void)
{
    broker = test_broker_start(PARTITIONS);
    REQUIRE(broker.real && idem_kafka_open(&transport, broker.address, NULL, NULL) == IDEM_OK);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", broker.address, NULL, 0);
    rd_kafka_conf_set(conf, "enable.idempotence", "true", NULL, 0);
    rd_kafka_conf_set(conf, "socket.nagle.disable", "true", NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_dr_msg_cb(conf, require_success);
    producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    REQUIRE(producer);

    measure((workload){ "Lists of 10,000 events, each with its own key", LIST_MAX, LIST_MAX });
    measure((workload){ "Lists of 10,000 events with 4 keys", LIST_MAX, 4 });
    measure((workload){ "Lists of 1,000 events with 100 keys", 1000, 100 });
    measure((workload){ "Lists of 10 events with one key", 10, 1 });
    measure((workload){ "One event at a time", 1, 1 });
    rd_kafka_destroy(producer);
    idem_transport_close(transport);
    test_broker_stop(&broker);
    return 0;
}

#include "support/kafka/broker.h"

#include "support/process.h"

static rd_kafka_t *start_client(rd_kafka_type_t type, const idem_kafka_setting *settings)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    for (; settings->name; settings++)
        REQUIRE(rd_kafka_conf_set(conf, settings->name, settings->value, NULL, 0) == 0);
    rd_kafka_t *client = rd_kafka_new(type, conf, NULL, 0);
    REQUIRE(client);
    return client;
}

test_broker test_broker_start(int partitions)
{
    /* The mock takes this from its host, and would otherwise hold answers back for 40 ms. */
    const idem_kafka_setting settings[] = { { "socket.nagle.disable", "true" }, { 0 } };
    test_broker broker = { .host = start_client(RD_KAFKA_PRODUCER, settings) };
    broker.cluster = rd_kafka_mock_cluster_new(broker.host, 1);
    REQUIRE(broker.cluster);
    REQUIRE(rd_kafka_mock_topic_create(broker.cluster, "orders", partitions, 1) == 0);
    REQUIRE(rd_kafka_mock_topic_create(broker.cluster, "dead", 1, 1) == 0);
    broker.address = rd_kafka_mock_cluster_bootstraps(broker.cluster);
    return broker;
}

void test_broker_stop(test_broker *broker)
{
    rd_kafka_mock_cluster_destroy(broker->cluster);
    rd_kafka_destroy(broker->host);
}

idem_transport *test_broker_connect(const char *address, const idem_kafka_setting *settings)
{
    /* The mock takes a session timeout, less a second, over each rebalance. */
    idem_kafka_setting all[16] = {
        { "session.timeout.ms", "4000" },
        { "heartbeat.interval.ms", "200" },
        { "auto.commit.interval.ms", "50" },
        { "fetch.wait.max.ms", "20" },
    };
    idem_kafka_options options = { .settings = all, .setting_count = 4 };
    while (settings && settings->name)
        all[options.setting_count++] = *settings++;
    idem_transport *transport;
    idem_error error;
    if (idem_kafka_open(&transport, address, &options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return transport;
}

rd_kafka_t *test_broker_client(const test_broker *broker, const char *group)
{
    return start_client(RD_KAFKA_CONSUMER, (idem_kafka_setting[]){
                                               { "bootstrap.servers", broker->address },
                                               { "group.id", group },
                                               { "auto.offset.reset", "earliest" },
                                               { "fetch.wait.max.ms", "20" },
                                               { 0 },
                                           });
}

int64_t test_broker_committed(rd_kafka_t *client, int partitions)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions);
    rd_kafka_topic_partition_list_add_range(list, "orders", 0, partitions - 1);
    REQUIRE(rd_kafka_committed(client, list, 60000) == 0);
    int64_t sum = 0;
    for (int i = 0; i < partitions; i++)
        sum += list->elems[i].offset > 0 ? list->elems[i].offset : 0;
    rd_kafka_topic_partition_list_destroy(list);
    return sum;
}

#include "support/kafka/broker.h"

#include "support/fixture.h"

#include <stdlib.h>

enum { PATIENCE_MS = 120000 };

const char *test_kafka_name(const char *name)
{
    if (!getenv("IDEM_TEST_KAFKA"))
        return name;
    return text_of("%s.%s", test_bus_options((idem_bus_options){ 0 }).name_space, name);
}

rd_kafka_t *test_kafka_client(rd_kafka_type_t type, const idem_kafka_setting *settings)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    for (; settings->name; settings++)
        REQUIRE(rd_kafka_conf_set(conf, settings->name, settings->value, NULL, 0) == 0);
    rd_kafka_t *client = rd_kafka_new(type, conf, NULL, 0);
    REQUIRE(client);
    return client;
}

/* The answer to the one request that was made with `queue`, which is destroyed. */
static rd_kafka_event_t *await_answer(rd_kafka_queue_t *queue)
{
    rd_kafka_event_t *answer = rd_kafka_queue_poll(queue, PATIENCE_MS);
    REQUIRE(answer);
    if (rd_kafka_event_error(answer))
        test_die(__FILE__, __LINE__, rd_kafka_event_error_string(answer));
    rd_kafka_queue_destroy(queue);
    return answer;
}

static void create_topic(const test_broker *broker, const char *name, int partitions)
{
    if (broker->cluster) {
        REQUIRE(rd_kafka_mock_topic_create(broker->cluster, name, partitions, 1) == 0);
        return;
    }
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(name, partitions, -1, NULL, 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(broker->host);
    rd_kafka_CreateTopics(broker->host, &topic, 1, NULL, queue);
    rd_kafka_event_t *answer = await_answer(queue);
    size_t count;
    const rd_kafka_topic_result_t *result = *rd_kafka_CreateTopics_result_topics(answer, &count);
    if (rd_kafka_topic_result_error(result))
        test_die(__FILE__, __LINE__, rd_kafka_topic_result_error_string(result));
    rd_kafka_event_destroy(answer);
    rd_kafka_NewTopic_destroy(topic);
}

/* Only a broker that has learnt of the topic has its settings, and this is false until then. */
static bool has_setting(const test_broker *broker, int node, const char *topic,
                        const idem_kafka_setting *setting)
{
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(broker->host, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    REQUIRE(rd_kafka_AdminOptions_set_broker(options, node, NULL, 0) == 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(broker->host);
    rd_kafka_DescribeConfigs(broker->host, &resource, 1, options, queue);
    rd_kafka_event_t *answer = await_answer(queue);
    size_t count;
    const rd_kafka_ConfigResource_t *found =
        *rd_kafka_DescribeConfigs_result_resources(answer, &count);
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(found, &count);
    bool has = false;
    for (size_t i = 0; i < count; i++)
        has |= strcmp(rd_kafka_ConfigEntry_name(entries[i]), setting->name) == 0 &&
               strcmp(rd_kafka_ConfigEntry_value(entries[i]), setting->value) == 0;
    rd_kafka_event_destroy(answer);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(resource);
    return has;
}

static void await_setting(const test_broker *broker, const char *topic,
                          const idem_kafka_setting *setting)
{
    for (int node = 1; node <= TEST_KAFKA_BROKERS; node++)
        AWAIT_FOR(PATIENCE_MS, has_setting(broker, node, topic, setting), test_sleep_ms(20));
}

static void alter_topic(const test_broker *broker, const char *topic,
                        const idem_kafka_setting *settings)
{
    static int changes;
    const idem_kafka_setting mark = { "delete.retention.ms", text_of("%d", 1000000 + ++changes) };
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    REQUIRE(rd_kafka_ConfigResource_set_config(resource, mark.name, mark.value) == 0);
    for (; settings->name; settings++)
        REQUIRE(rd_kafka_ConfigResource_set_config(resource, settings->name, settings->value) == 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(broker->host);
    rd_kafka_AlterConfigs(broker->host, &resource, 1, NULL, queue);
    rd_kafka_event_destroy(await_answer(queue));
    rd_kafka_ConfigResource_destroy(resource);
    await_setting(broker, topic, &mark);
}

/* A broker shows a change before it is in force, but only once the change before it is. */
void test_broker_configure(const test_broker *broker, const char *topic,
                           const idem_kafka_setting *settings)
{
    alter_topic(broker, topic, settings);
    alter_topic(broker, topic, settings);
}

static void create_topics(const test_broker *broker, int partitions)
{
    create_topic(broker, broker->orders, partitions);
    create_topic(broker, broker->dead, 1);
    if (broker->real)
        await_setting(broker, broker->dead, &(idem_kafka_setting){ "cleanup.policy", "delete" });
}

test_broker test_broker_start(int partitions)
{
    test_broker broker = {
        .real = test_kafka_find(),
        .orders = test_kafka_name("orders"),
        .dead = test_kafka_name("dead"),
    };
    if (broker.real) {
        broker.address = broker.real->addresses[TEST_PLAINTEXT];
        broker.host = test_kafka_client(RD_KAFKA_PRODUCER,
                                        TEST_SETTINGS({ "bootstrap.servers", broker.address }));
    } else {
        /* The mock takes this from its host, and would otherwise hold answers back for 40 ms. */
        broker.host =
            test_kafka_client(RD_KAFKA_PRODUCER, TEST_SETTINGS({ "socket.nagle.disable", "true" }));
        broker.cluster = rd_kafka_mock_cluster_new(broker.host, 1);
        REQUIRE(broker.cluster);
        broker.address = rd_kafka_mock_cluster_bootstraps(broker.cluster);
        rd_kafka_brokers_add(broker.host, broker.address);
    }
    create_topics(&broker, partitions);
    return broker;
}

/* A broker that is killed would have to check all their logs when it starts again. */
static void delete_topics(const test_broker *broker)
{
    rd_kafka_DeleteTopic_t *topics[] = { rd_kafka_DeleteTopic_new(broker->orders),
                                         rd_kafka_DeleteTopic_new(broker->dead) };
    rd_kafka_queue_t *queue = rd_kafka_queue_new(broker->host);
    rd_kafka_DeleteTopics(broker->host, topics, 2, NULL, queue);
    rd_kafka_event_destroy(await_answer(queue));
    rd_kafka_DeleteTopic_destroy_array(topics, 2);
}

void test_broker_remake(const test_broker *broker, int partitions)
{
    delete_topics(broker);
    create_topics(broker, partitions);
}

void test_broker_stop(test_broker *broker)
{
    if (broker->cluster)
        rd_kafka_mock_cluster_destroy(broker->cluster);
    else
        delete_topics(broker);
    rd_kafka_destroy(broker->host);
}

idem_transport *test_broker_connect(const char *address, const idem_kafka_setting *settings)
{
    idem_kafka_setting all[16] = {
        { "auto.commit.interval.ms", "50" },
        { "fetch.wait.max.ms", "20" },
    };
    idem_kafka_options options = { .settings = all, .setting_count = 2 };
    const char *const protocol = getenv("IDEM_TEST_REBALANCE");
    if (protocol && strcmp(protocol, "consumer") == 0) {
        all[options.setting_count++] = (idem_kafka_setting){ "group.protocol", "consumer" };
    } else {
        /* The mock takes a session timeout, less a second, over each rebalance. */
        all[options.setting_count++] = (idem_kafka_setting){ "session.timeout.ms", "4000" };
        all[options.setting_count++] = (idem_kafka_setting){ "heartbeat.interval.ms", "200" };
    }
    if (protocol && strcmp(protocol, "cooperative") == 0)
        all[options.setting_count++] =
            (idem_kafka_setting){ "partition.assignment.strategy", "cooperative-sticky" };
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
    return test_kafka_client(
        RD_KAFKA_CONSUMER,
        TEST_SETTINGS({ "bootstrap.servers", broker->address },
                      { "group.id", test_kafka_name(group) }, { "auto.offset.reset", "earliest" },
                      { "enable.auto.commit", "false" }, { "fetch.wait.max.ms", "20" }));
}

int64_t test_broker_committed(rd_kafka_t *client, int partitions)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions);
    rd_kafka_topic_partition_list_add_range(list, test_kafka_name("orders"), 0, partitions - 1);
    /* The group's coordinator may be on the move. */
    AWAIT_FOR(PATIENCE_MS, rd_kafka_committed(client, list, PATIENCE_MS) == 0, test_sleep_ms(50));
    int64_t sum = 0;
    for (int i = 0; i < partitions; i++)
        sum += list->elems[i].offset > 0 ? list->elems[i].offset : 0;
    rd_kafka_topic_partition_list_destroy(list);
    return sum;
}

int test_broker_leader(const test_broker *broker, int partition)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(broker->host, broker->orders, NULL);
    const struct rd_kafka_metadata *metadata;
    AWAIT_FOR(PATIENCE_MS, rd_kafka_metadata(broker->host, false, topic, &metadata, 5000) == 0,
              test_sleep_ms(50));
    int leader = -1;
    for (int i = 0; i < metadata->topics->partition_cnt; i++)
        if (metadata->topics->partitions[i].id == partition)
            leader = metadata->topics->partitions[i].leader;
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(topic);
    return leader;
}

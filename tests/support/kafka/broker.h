/*
 * A test's own topics: on the real cluster under with-kafka, and otherwise on a mock cluster of
 * librdkafka's. Every failure aborts.
 */
#pragma once

#include "support/kafka/cluster.h"

#include <idem/kafka.h>

#include <librdkafka/rdkafka.h>
/* It must come second. */
#include <librdkafka/rdkafka_mock.h>

typedef struct test_broker {
    rd_kafka_t *host;
    rd_kafka_mock_cluster_t *cluster; /* one of these two is NULL */
    test_kafka *real;
    const char *address;
    const char *orders, *dead; /* the topics, as test_kafka_name() gives them */
} test_broker;

/* Tests share the real cluster, so their topics and groups get a prefix there. */
const char *test_kafka_name(const char *name);

/* With the topics "orders" and "dead". On the mock, a partition keeps only its last 5 MiB. */
test_broker test_broker_start(int partitions);
void test_broker_stop(test_broker *broker);

/* On the real cluster: replace a topic's settings, and wait until every broker has them. */
void test_broker_configure(const test_broker *broker, const char *topic,
                           const idem_kafka_setting *settings);

/* On the real cluster: delete both topics, and make them anew. */
void test_broker_remake(const test_broker *broker, int partitions);

/* Lists of settings end with one that has no name. */
#define TEST_SETTINGS(...) ((const idem_kafka_setting[]){ __VA_ARGS__, { 0 } })

/*
 * A transport whose consumers commit quickly, and rebalance quickly by the protocol in
 * IDEM_TEST_REBALANCE: eager, which is the default, cooperative or consumer. `settings` may be
 * NULL.
 */
idem_transport *test_broker_connect(const char *address, const idem_kafka_setting *settings);

/* A plain librdkafka client. */
rd_kafka_t *test_kafka_client(rd_kafka_type_t type, const idem_kafka_setting *settings);

/* A plain consumer in test_kafka_name(group) that has not subscribed. */
rd_kafka_t *test_broker_client(const test_broker *broker, const char *group);

/* The sum of the offsets that the client's group has committed in "orders". */
int64_t test_broker_committed(rd_kafka_t *client, int partitions);

/* The node that leads a partition of "orders"; -1 while it has none. */
int test_broker_leader(const test_broker *broker, int partition);

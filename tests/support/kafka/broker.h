/* librdkafka's mock cluster, on loopback ports of its own. Every failure aborts. */
#pragma once

#include <idem/kafka.h>

#include <librdkafka/rdkafka.h>
/* It must come second. */
#include <librdkafka/rdkafka_mock.h>

typedef struct test_broker {
    rd_kafka_t *host;
    rd_kafka_mock_cluster_t *cluster;
    const char *address;
} test_broker;

/* With the topics "orders" and "dead". A partition keeps only its last 5 MiB. */
test_broker test_broker_start(int partitions);
void test_broker_stop(test_broker *broker);

/*
 * A transport whose consumers rebalance and commit quickly. `settings`, which may be NULL, are
 * added, and end with one that has no name.
 */
idem_transport *test_broker_connect(const char *address, const idem_kafka_setting *settings);

/* A plain librdkafka consumer in `group` that has not subscribed. */
rd_kafka_t *test_broker_client(const test_broker *broker, const char *group);

/* The sum of the offsets that the client's group has committed in "orders". */
int64_t test_broker_committed(rd_kafka_t *client, int partitions);

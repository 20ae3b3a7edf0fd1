/* The events fixture on Kafka: the real cluster under with-kafka, and otherwise the mock. */
#pragma once

#include "fixture.h"
#include "support/kafka/broker.h"

enum { PARTITIONS = 4 };

/* The requests whose answers the mock can replace. */
enum { PRODUCE = 0, OFFSET_COMMIT = 8 };

extern test_broker broker;

/* One for each partition, in their order. */
extern const char *const partition_keys[PARTITIONS];

/* Name this test's topic and groups, which start_broker() does too. */
void choose_names(void);
void start_broker(void);

/* With the store `memory:`. */
void set_up_broker(void);
void tear_down_broker(void);
#define KAFKA_SUITE(name) TestSuite(name, .init = set_up_broker, .fini = tear_down_broker)

/* Replace `transport`. */
void reconnect(const idem_kafka_setting *settings);
#define RECONNECT(...) reconnect(TEST_SETTINGS(__VA_ARGS__))

/* The sum of a group's offsets. A test asks about one group only. */
int64_t committed(const char *group);

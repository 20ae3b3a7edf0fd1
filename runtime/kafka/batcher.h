/*
 * Batches, as events/transport.h describes them. librdkafka cuts batches where it likes, so these
 * go through a producer of their own, which holds all that it is given until it is flushed.
 */
#pragma once

#include "events/transport.h"
#include "kafka/producer.h"

#include <pthread.h>

typedef struct idem_kafka_batcher {
    pthread_mutex_t lock;         /* held from a batch's beginning to its end */
    idem_kafka_producer producer; /* started for the first batch */
    char known_topic[256];        /* the producer has its partitions, at least until: */
    int64_t known_until_ms;
} idem_kafka_batcher;

size_t idem_kafka_batch_begin(idem_kafka_batcher *batcher, const char *topic, bool may_wait);
void idem_kafka_batch_end(idem_kafka_batcher *batcher, idem_cancel *cancel);

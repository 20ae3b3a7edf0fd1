#include "kafka/batcher.h"

#include "base/clock.h"

#include <stdio.h>

enum { TURN_WAIT_MS = 1000, METADATA_WAIT_MS = 1000, METADATA_FRESH_MS = 1000 };

static const idem_kafka_setting holding[] = {
    { "linger.ms", "900000" },
    { "batch.size", "2147483647" },
    { "batch.num.messages", "1000000" },
    { "queue.buffering.max.messages", "10000000" },
    { "queue.buffering.max.kbytes", "2147483647" },
    /* librdkafka would time a batch's first messages out, and still send its last. */
    { "message.timeout.ms", "0" },
};

/* Messages that wait for their topic reach their partitions one by one, even during a flush. */
static bool learn_partitions(rd_kafka_t *handle, const char *name)
{
    rd_kafka_topic_t *const topic = rd_kafka_topic_new(handle, name, NULL);
    if (!topic)
        return false;
    const struct rd_kafka_metadata *metadata;
    bool known = !rd_kafka_metadata(handle, false, topic, &metadata, METADATA_WAIT_MS);
    if (known) {
        known = metadata->topic_cnt == 1 && !metadata->topics[0].err &&
                metadata->topics[0].partition_cnt > 0;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    return known;
}

static bool get_ready(idem_kafka_batcher *batcher, const char *topic)
{
    idem_kafka_producer *const producer = &batcher->producer;
    if (idem_kafka_producer_has_failed(producer))
        idem_kafka_producer_stop(producer);
    if (!producer->client.handle) {
        batcher->known_until_ms = 0;
        if (idem_kafka_producer_start(producer, holding, sizeof holding / sizeof *holding, NULL))
            return false;
    }
    rd_kafka_poll(producer->client.handle, 0); /* an OAuth token may be due */
    /* Nothing is queued. This waits for each broker's thread, which may still think it flushes. */
    rd_kafka_purge(producer->client.handle, RD_KAFKA_PURGE_F_QUEUE);
    if (idem_now_ms() < batcher->known_until_ms && strcmp(topic, batcher->known_topic) == 0)
        return true;
    if (!learn_partitions(producer->client.handle, topic))
        return false;
    snprintf(batcher->known_topic, sizeof batcher->known_topic, "%s", topic);
    batcher->known_until_ms = idem_now_ms() + METADATA_FRESH_MS;
    return true;
}

size_t idem_kafka_batch_begin(idem_kafka_batcher *batcher, const char *topic, bool may_wait)
{
    const struct timespec deadline =
        idem_timespec(may_wait ? idem_wall_clock_ms() + TURN_WAIT_MS : 0);
    if (pthread_mutex_timedlock(&batcher->lock, &deadline) != 0)
        return 0;
    if (!get_ready(batcher, topic)) {
        pthread_mutex_unlock(&batcher->lock);
        return 0;
    }
    /* Half leaves room for the request's own fields. */
    return (size_t)idem_kafka_number(batcher->producer.client.settings, "message.max.bytes") / 2;
}

void idem_kafka_batch_end(idem_kafka_batcher *batcher, idem_cancel *cancel)
{
    idem_kafka_producer *const producer = &batcher->producer;
    const int64_t timeout_ms = idem_kafka_number(producer->client.settings, "message.timeout.ms");
    const int64_t deadline_ms = timeout_ms > 0 ? idem_now_ms() + timeout_ms : INT64_MAX;
    while (rd_kafka_flush(producer->client.handle, IDEM_CANCEL_CHECK_MS)) {
        if (idem_now_ms() >= deadline_ms || idem_cancel_is_due(cancel) ||
            idem_kafka_producer_has_failed(producer)) {
            idem_kafka_producer_stop(producer);
            break;
        }
    }
    pthread_mutex_unlock(&batcher->lock);
}

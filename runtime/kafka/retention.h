/*
 * Noticing offsets that the broker removed before the group had read them. librdkafka goes on from
 * the partition's new start, and only its log tells of it. A gap alone proves nothing, since
 * compaction and transactions leave gaps too; one that the partition's start has passed is a loss.
 */
#pragma once

#include <idem/idem.h>

#include <librdkafka/rdkafka.h>

/* A zeroed one needs idem_kafka_retention_start(). */
typedef struct idem_kafka_retention {
    rd_kafka_t *handle;
    rd_kafka_topic_partition_list_t *expected; /* each assigned partition's next offset */
    rd_kafka_topic_partition_t *latest;        /* the last message's; NULL after any change */
    int64_t next_check_ms;
} idem_kafka_retention;

void idem_kafka_retention_start(idem_kafka_retention *retention, rd_kafka_t *handle);
void idem_kafka_retention_stop(idem_kafka_retention *retention);

/* It asks for the group's offsets. If that fails, losses from before now go unnoticed. */
rd_kafka_resp_err_t idem_kafka_retention_assign(idem_kafka_retention *retention,
                                                const rd_kafka_topic_partition_list_t *partitions);
void idem_kafka_retention_revoke(idem_kafka_retention *retention,
                                 const rd_kafka_topic_partition_list_t *partitions);

/* After each fetch, with its message or NULL. True, with `loss` filled, once for each loss. */
bool idem_kafka_retention_check(idem_kafka_retention *retention, const rd_kafka_message_t *message,
                                idem_error *loss);

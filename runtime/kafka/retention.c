#include "kafka/retention.h"

#include "base/clock.h"

#include <inttypes.h>
#include <string.h>

enum { COMMITTED_WAIT_MS = 10 * 1000, IDLE_CHECK_MS = 100 };

/* In place of an expected offset. */
enum { NEVER_COMMITTED = RD_KAFKA_OFFSET_INVALID, NOT_KNOWN = RD_KAFKA_OFFSET_STORED };

void idem_kafka_retention_start(idem_kafka_retention *retention, rd_kafka_t *handle)
{
    retention->handle = handle;
    retention->expected = rd_kafka_topic_partition_list_new(0);
}

void idem_kafka_retention_stop(idem_kafka_retention *retention)
{
    if (retention->expected)
        rd_kafka_topic_partition_list_destroy(retention->expected);
}

void idem_kafka_retention_revoke(idem_kafka_retention *retention,
                                 const rd_kafka_topic_partition_list_t *partitions)
{
    retention->latest = NULL;
    for (int i = 0; i < partitions->cnt; i++)
        rd_kafka_topic_partition_list_del(retention->expected, partitions->elems[i].topic,
                                          partitions->elems[i].partition);
}

rd_kafka_resp_err_t idem_kafka_retention_assign(idem_kafka_retention *retention,
                                                const rd_kafka_topic_partition_list_t *partitions)
{
    if (partitions->cnt == 0)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    retention->latest = NULL;
    rd_kafka_topic_partition_list_t *const committed =
        rd_kafka_topic_partition_list_copy(partitions);
    const rd_kafka_resp_err_t code =
        rd_kafka_committed(retention->handle, committed, COMMITTED_WAIT_MS);
    for (int i = 0; i < committed->cnt; i++) {
        const rd_kafka_topic_partition_t *const each = &committed->elems[i];
        rd_kafka_topic_partition_list_add(retention->expected, each->topic, each->partition)
            ->offset = code || each->err  ? NOT_KNOWN
                       : each->offset < 0 ? NEVER_COMMITTED
                                          : each->offset;
    }
    rd_kafka_topic_partition_list_destroy(committed);
    return code;
}

/* The list of one that librdkafka's calls take. */
static rd_kafka_topic_partition_list_t list_of(rd_kafka_topic_partition_t *partition)
{
    return (rd_kafka_topic_partition_list_t){ .cnt = 1, .size = 1, .elems = partition };
}

/* Commit where the group began, so that a later consumer can tell what has gone since. */
static void begin_at(const idem_kafka_retention *retention, rd_kafka_topic_partition_t *expected,
                     int64_t offset)
{
    expected->offset = offset;
    rd_kafka_topic_partition_list_t list = list_of(expected);
    rd_kafka_offsets_store(retention->handle, &list);
}

/* As of the latest fetch; negative before the first. */
typedef struct watermarks {
    int64_t low, high;
} watermarks;

static watermarks watermarks_of(const idem_kafka_retention *retention,
                                const rd_kafka_topic_partition_t *partition)
{
    watermarks marks = { -1, -1 };
    rd_kafka_get_watermark_offsets(retention->handle, partition->topic, partition->partition,
                                   &marks.low, &marks.high);
    return marks;
}

static void describe(const rd_kafka_topic_partition_t *expected, int64_t resumed, idem_error *loss)
{
    idem_error_set(loss, IDEM_ERR_ABANDONED,
                   "%s[%" PRId32 "] lost %" PRId64 " offsets, %" PRId64 " to %" PRId64
                   ": the broker removed them before this group had read them",
                   expected->topic, expected->partition, resumed - expected->offset,
                   expected->offset, resumed - 1);
}

static bool check_message(idem_kafka_retention *retention, const rd_kafka_message_t *message,
                          idem_error *loss)
{
    const char *const topic = rd_kafka_topic_name(message->rkt);
    rd_kafka_topic_partition_t *expected = retention->latest;
    if (!expected || expected->partition != message->partition ||
        strcmp(expected->topic, topic) != 0)
        expected = retention->latest =
            rd_kafka_topic_partition_list_find(retention->expected, topic, message->partition);
    if (!expected)
        return false;

    if (expected->offset == NEVER_COMMITTED)
        begin_at(retention, expected, message->offset);
    const bool lost = expected->offset >= 0 && message->offset > expected->offset &&
                      watermarks_of(retention, expected).low > expected->offset;
    if (lost)
        describe(expected, message->offset, loss);
    expected->offset = message->offset + 1;
    return lost;
}

static bool has_fetched_messages(const idem_kafka_retention *retention)
{
    rd_kafka_queue_t *const queue = rd_kafka_queue_get_consumer(retention->handle);
    const bool any = rd_kafka_queue_length(queue) > 0;
    rd_kafka_queue_destroy(queue);
    return any;
}

/* Where retention took everything, no message comes to show the gap. */
static bool check_idle(const idem_kafka_retention *retention, rd_kafka_topic_partition_t *expected,
                       idem_error *loss)
{
    const watermarks marks = watermarks_of(retention, expected);
    const bool begins =
        expected->offset == NEVER_COMMITTED && marks.low >= 0 && marks.low == marks.high;
    const bool passed = expected->offset >= 0 && marks.low > expected->offset;
    if ((!begins && !passed) || has_fetched_messages(retention))
        return false;
    if (begins) {
        begin_at(retention, expected, marks.low);
        return false;
    }

    /* librdkafka has also passed the markers that end transactions. */
    const int64_t before = expected->offset;
    rd_kafka_topic_partition_list_t list = list_of(expected);
    rd_kafka_position(retention->handle, &list);
    const bool lost = expected->offset < marks.low;
    expected->offset = before;
    if (lost)
        describe(expected, marks.low, loss);
    expected->offset = marks.low;
    return lost;
}

bool idem_kafka_retention_check(idem_kafka_retention *retention, const rd_kafka_message_t *message,
                                idem_error *loss)
{
    if (message)
        return check_message(retention, message, loss);
    if (idem_rough_now_ms() < retention->next_check_ms)
        return false;
    for (int i = 0; i < retention->expected->cnt; i++)
        if (check_idle(retention, &retention->expected->elems[i], loss))
            return true;
    retention->next_check_ms = idem_rough_now_ms() + IDLE_CHECK_MS;
    return false;
}

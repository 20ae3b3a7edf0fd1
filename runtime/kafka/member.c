#include "kafka/member.h"

#include "base/common.h"
#include "base/error.h"
#include "kafka/retention.h"

#include <stdlib.h>

typedef struct kafka_member {
    idem_kafka_client client;
    idem_group_member base;
    idem_membership *membership;
    idem_kafka_retention retention;

    rd_kafka_message_t *held; /* what `message` points into */
    bool converted;           /* false until the consumer has been given it */
    idem_message message;
    idem_buffer headers;
} kafka_member;

static kafka_member *member_of(idem_group_member *member)
{
    return IDEM_HOLDER(member, kafka_member, base);
}

static void report_trouble(kafka_member *self, const char *what, const char *detail)
{
    idem_error cause;
    idem_kafka_fail(self->client.settings, &cause, IDEM_ERR_FAILED, what, detail);
    self->membership->troubled(self->membership, IDEM_REPORT_TRANSPORT_ERROR, &cause);
}

/* Callbacks, all within a poll or the close */

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *self)
{
    (void)handle, (void)code;
    report_trouble(self, "the consumer cannot use a broker", reason);
}

static void on_commit(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                      rd_kafka_topic_partition_list_t *offsets, void *self)
{
    (void)handle;
    for (int i = 0; offsets && i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    if (code && code != RD_KAFKA_RESP_ERR__NO_OFFSET)
        report_trouble(self, "a commit failed, so its messages may come again",
                       rd_kafka_err2str(code));
}

static void gain(kafka_member *self, const rd_kafka_topic_partition_list_t *partitions)
{
    const rd_kafka_resp_err_t code = idem_kafka_retention_assign(&self->retention, partitions);
    if (code)
        report_trouble(self, "the consumer cannot tell whether offsets were lost to retention",
                       rd_kafka_err2str(code));
}

static void give_up(kafka_member *self, const rd_kafka_topic_partition_list_t *partitions)
{
    idem_kafka_retention_revoke(&self->retention, partitions);
    for (int i = 0; i < partitions->cnt; i++)
        self->membership->revoked(self->membership, partitions->elems[i].topic,
                                  partitions->elems[i].partition);
}

/* Giving partitions up commits their stored offsets. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    kafka_member *const self = opaque;
    const bool gained = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    (gained ? gain : give_up)(self, partitions);

    const char *const protocol = rd_kafka_rebalance_protocol(handle);
    rd_kafka_resp_err_t code;
    if (protocol && strcmp(protocol, "COOPERATIVE") == 0) {
        rd_kafka_error_t *const failure = gained
                                              ? rd_kafka_incremental_assign(handle, partitions)
                                              : rd_kafka_incremental_unassign(handle, partitions);
        code = rd_kafka_error_code(failure);
        rd_kafka_error_destroy(failure);
    } else {
        code = rd_kafka_assign(handle, gained ? partitions : NULL);
    }
    if (code)
        report_trouble(self, "a rebalance failed", rd_kafka_err2str(code));
}

/* Joining and leaving */

static idem_status subscribe(kafka_member *self, idem_error *error)
{
    const idem_membership *const membership = self->membership;
    rd_kafka_conf_t *const conf = rd_kafka_conf_dup(self->client.settings->conf);
    rd_kafka_conf_set(conf, "group.id", membership->group, NULL, 0);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_offset_commit_cb(conf, on_commit);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    const idem_status status =
        idem_kafka_client_start(&self->client, RD_KAFKA_CONSUMER, conf, error);
    if (status != IDEM_OK)
        return status;
    rd_kafka_poll_set_consumer(self->client.handle);
    idem_kafka_retention_start(&self->retention, self->client.handle);

    rd_kafka_topic_partition_list_t *const topics = rd_kafka_topic_partition_list_new(1);
    for (size_t i = 0; i < membership->topic_count; i++)
        rd_kafka_topic_partition_list_add(topics, membership->topics[i], RD_KAFKA_PARTITION_UA);
    const rd_kafka_resp_err_t code = rd_kafka_subscribe(self->client.handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return code ? idem_kafka_fail(self->client.settings, error, IDEM_ERR_FAILED,
                                  "the consumer cannot subscribe", rd_kafka_err2str(code))
                : IDEM_OK;
}

idem_status idem_kafka_join(idem_transport *transport, const idem_kafka_settings *settings,
                            idem_membership *membership, idem_group_member **joined,
                            idem_error *error)
{
    kafka_member *const self = malloc(sizeof *self);
    if (!self)
        return idem_error_no_memory(error);
    *self = (kafka_member){
        .client.settings = settings,
        .base.transport = transport,
        .membership = membership,
    };
    const idem_status status = subscribe(self, error);
    if (status == IDEM_OK)
        *joined = &self->base;
    else
        idem_kafka_leave(&self->base);
    return status;
}

static void drop_message(kafka_member *self)
{
    if (self->held)
        rd_kafka_message_destroy(self->held);
    self->held = NULL;
}

void idem_kafka_leave(idem_group_member *member)
{
    kafka_member *const self = member_of(member);
    drop_message(self);
    if (self->client.handle) {
        rd_kafka_consumer_close(self->client.handle);
        idem_kafka_retention_stop(&self->retention);
        rd_kafka_destroy(self->client.handle);
    }
    idem_buffer_free(&self->headers);
    free(self);
}

/* Messages and offsets */

static const idem_message *convert_message(kafka_member *self)
{
    const rd_kafka_message_t *const held = self->held;
    rd_kafka_headers_t *headers;
    size_t count = 0;
    self->headers.size = 0;
    self->headers.failed = false;
    if (rd_kafka_message_headers(held, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        idem_header header;
        const void *value;
        for (; !rd_kafka_header_get_all(headers, count, &header.name, &value, &header.value.size);
             count++) {
            header.value.data = value;
            idem_buffer_append(&self->headers, &header, sizeof header);
        }
    }
    self->message = (idem_message){
        .topic = rd_kafka_topic_name(held->rkt),
        .partition = held->partition,
        .offset = held->offset,
        .timestamp_ms = rd_kafka_message_timestamp(held, NULL),
        .key = { held->key, held->key_len },
        .value = { held->payload, held->len },
        .headers = (const void *)self->headers.data,
        .header_count = count,
    };
    self->converted = !self->headers.failed;
    if (!self->converted)
        report_trouble(self, "a message is waiting", "out of memory");
    return self->converted ? &self->message : NULL;
}

const idem_message *idem_kafka_next(idem_group_member *member, int timeout_ms)
{
    kafka_member *const self = member_of(member);
    if (self->held && !self->converted)
        return convert_message(self);
    drop_message(self);
    self->held = rd_kafka_consumer_poll(self->client.handle, timeout_ms);
    /* The loss of a partition may be queued behind the error that tells of it. */
    while (self->held && self->held->err) {
        report_trouble(self, "the consumer cannot fetch", rd_kafka_message_errstr(self->held));
        drop_message(self);
        self->held = rd_kafka_consumer_poll(self->client.handle, 0);
    }
    idem_error loss;
    if (idem_kafka_retention_check(&self->retention, self->held, &loss)) {
        self->membership->troubled(self->membership, IDEM_REPORT_LOST, &loss);
        self->converted = false;
        return NULL;
    }
    if (self->held)
        return convert_message(self);

    char reason[sizeof(idem_error)];
    if (rd_kafka_fatal_error(self->client.handle, reason, sizeof reason))
        report_trouble(self, "the consumer has stopped for good, so close it and open another",
                       reason);
    return NULL;
}

static rd_kafka_topic_partition_list_t *list_of(const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_list_t *const list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition);
    return list;
}

void idem_kafka_pause(idem_group_member *member, const char *topic, int32_t partition, bool paused)
{
    rd_kafka_topic_partition_list_t *const list = list_of(topic, partition);
    (paused ? rd_kafka_pause_partitions
            : rd_kafka_resume_partitions)(member_of(member)->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

/* This fails only for a partition that is no longer ours, whose messages then come again. */
void idem_kafka_commit(idem_group_member *member, const char *topic, int32_t partition,
                       int64_t offset)
{
    rd_kafka_topic_partition_list_t *const list = list_of(topic, partition);
    list->elems[0].offset = offset;
    rd_kafka_offsets_store(member_of(member)->client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
}

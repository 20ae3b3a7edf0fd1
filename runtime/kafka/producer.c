#include "kafka/producer.h"

#include "base/clock.h"
#include "base/error.h"

enum {
    FAULT_RELEVANT_MS = 60 * 1000,
    /* From librdkafka 2.4, for the sound messages in a batch that has an invalid one. */
    ERR_INVALID_DIFFERENT_RECORD = -138,
};

/* The broker judges a batch's size and records before it writes any of it. */
static bool is_batch_refusal(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == RD_KAFKA_RESP_ERR_INVALID_MSG ||
           code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP || (int)code == ERR_INVALID_DIFFERENT_RECORD;
}

/*
 * rd_kafka_message_status() will not do: it says "not persisted" of a message that the leader
 * appended before it timed out waiting for its replicas, or lost its place.
 */
static bool is_surely_unwritten(const rd_kafka_message_t *message)
{
    return message->partition == RD_KAFKA_PARTITION_UA || is_batch_refusal(message->err) ||
           (rd_kafka_message_status(message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED &&
            (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
             message->err == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
             message->err == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION));
}

static idem_error describe(const idem_kafka_producer *producer, idem_status status,
                           const char *topic, rd_kafka_resp_err_t code, const char *fault)
{
    /* Messages are purged when their time is up. */
    if (code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
        code = RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
    idem_error cause;
    idem_error_set(&cause, status, "a message to '%s' %s: %s%s", topic,
                   status == IDEM_ERR_FAILED ? "was not published" : "may not have been published",
                   rd_kafka_err2str(code), fault);
    idem_kafka_mask(producer->client.settings, cause.message);
    return cause;
}

static void on_delivery_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    (void)handle;
    const idem_kafka_producer *const producer = opaque;
    idem_delivery *const delivery = message->_private;
    if (!message->err) {
        idem_delivery_report(delivery, IDEM_OK, NULL);
        return;
    }
    const bool with_batch = is_batch_refusal(message->err);
    const bool explained = !with_batch && idem_now_ms() < producer->fault_until_ms;
    const idem_status status = is_surely_unwritten(message) ? IDEM_ERR_FAILED : IDEM_ERR_ABANDONED;
    const idem_error cause = describe(producer, status, rd_kafka_topic_name(message->rkt),
                                      message->err, explained ? producer->fault.message : "");
    if (with_batch)
        idem_delivery_refuse_batch(delivery, cause.message);
    else
        idem_delivery_report(delivery, status, cause.message);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque)
{
    (void)handle;
    idem_kafka_producer *const producer = opaque;
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        idem_kafka_fail(producer->client.settings, &producer->fault, IDEM_ERR_FAILED,
                        "; the latest fault", reason);
    producer->fault_until_ms = idem_now_ms() + FAULT_RELEVANT_MS;
}

idem_status idem_kafka_producer_start(idem_kafka_producer *producer,
                                      const idem_kafka_setting *extras, size_t extra_count,
                                      idem_error *error)
{
    rd_kafka_conf_t *const conf = rd_kafka_conf_dup(producer->client.settings->conf);
    for (size_t i = 0; i < extra_count; i++)
        rd_kafka_conf_set(conf, extras[i].name, extras[i].value, NULL, 0);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery_report);
    rd_kafka_conf_set_error_cb(conf, on_error);
    return idem_kafka_client_start(&producer->client, RD_KAFKA_PRODUCER, conf, error);
}

void idem_kafka_producer_stop(idem_kafka_producer *producer)
{
    rd_kafka_t *const handle = producer->client.handle;
    if (!handle)
        return;
    do
        rd_kafka_purge(handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    while (rd_kafka_flush(handle, 100) == RD_KAFKA_RESP_ERR__TIMED_OUT);
    rd_kafka_destroy(handle);
    producer->client.handle = NULL;
}

bool idem_kafka_producer_has_failed(const idem_kafka_producer *producer)
{
    return producer->client.handle && rd_kafka_fatal_error(producer->client.handle, NULL, 0);
}

void idem_kafka_produce(const idem_kafka_producer *producer, const idem_message *message,
                        idem_delivery *delivery)
{
    rd_kafka_headers_t *const headers = rd_kafka_headers_new(message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        const idem_header *const header = &message->headers[i];
        rd_kafka_header_add(headers, header->name, -1, header->value.data,
                            (ssize_t)header->value.size);
    }
    void *const value = (void *)(uintptr_t)message->value.data; /* it is only copied */
    const rd_kafka_vu_t parts[] = {
        { RD_KAFKA_VTYPE_TOPIC, .u.cstr = message->topic },
        { RD_KAFKA_VTYPE_KEY,
          .u.mem = { (void *)(uintptr_t)message->key.data, message->key.size } },
        { RD_KAFKA_VTYPE_VALUE, .u.mem = { value, message->value.size } },
        { RD_KAFKA_VTYPE_HEADERS, .u.headers = headers },
        { RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK },
        { RD_KAFKA_VTYPE_OPAQUE, .u.ptr = delivery },
    };
    rd_kafka_error_t *const failure =
        rd_kafka_produceva(producer->client.handle, parts, sizeof parts / sizeof *parts);
    if (!failure)
        return;
    const idem_error cause =
        describe(producer, IDEM_ERR_FAILED, message->topic, rd_kafka_error_code(failure), "");
    rd_kafka_headers_destroy(headers);
    rd_kafka_error_destroy(failure);
    idem_delivery_report(delivery, IDEM_ERR_FAILED, cause.message);
}

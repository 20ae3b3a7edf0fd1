/* The Kafka transport, and its one producer. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "kafka/member.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { FAULT_RELEVANT_MS = 60 * 1000 };

typedef struct kafka_transport {
    idem_transport base;
    idem_kafka_settings settings;

    pthread_mutex_t lock; /* for sending, and for replacing the producer */
    idem_kafka_client producer;

    /* It serves the producer's callbacks, among them the renewal of an OAuth token. */
    pthread_t thread;
    atomic_bool serving;

    /* Only the callbacks use these. */
    idem_error fault; /* a message that timed out does not say why */
    int64_t fault_until_ms;
} kafka_transport;

static void report_failure(const kafka_transport *self, idem_delivery *delivery, idem_status status,
                           const char *topic, rd_kafka_resp_err_t code, const char *fault)
{
    idem_error cause;
    idem_error_set(&cause, status, "a message to '%s' %s: %s%s", topic,
                   status == IDEM_ERR_FAILED ? "was not published" : "may not have been published",
                   rd_kafka_err2str(code), fault);
    idem_kafka_mask(&self->settings, cause.message);
    idem_delivery_report(delivery, status, cause.message);
}

static kafka_transport *owner_of(void *producer)
{
    return IDEM_HOLDER(producer, kafka_transport, producer);
}

static void on_delivery_report(rd_kafka_t *handle, const rd_kafka_message_t *message,
                               void *producer)
{
    (void)handle;
    const kafka_transport *const self = owner_of(producer);
    idem_delivery *const delivery = message->_private;
    if (!message->err) {
        idem_delivery_report(delivery, IDEM_OK, NULL);
        return;
    }
    const bool unwritten = rd_kafka_message_status(message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
    report_failure(self, delivery, unwritten ? IDEM_ERR_FAILED : IDEM_ERR_ABANDONED,
                   rd_kafka_topic_name(message->rkt), message->err,
                   idem_now_ms() < self->fault_until_ms ? self->fault.message : "");
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *producer)
{
    (void)handle;
    kafka_transport *const self = owner_of(producer);
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        idem_kafka_fail(&self->settings, &self->fault, IDEM_ERR_FAILED, "; the latest fault",
                        reason);
    self->fault_until_ms = idem_now_ms() + FAULT_RELEVANT_MS;
}

static void *serve(void *argument)
{
    kafka_transport *const self = argument;
    pthread_setname_np(pthread_self(), "idem-kafka");
    while (self->serving)
        rd_kafka_poll(self->producer.handle, -1);
    return NULL;
}

static idem_status start_producer(kafka_transport *self, idem_error *error)
{
    rd_kafka_conf_t *const conf = rd_kafka_conf_dup(self->settings.conf);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery_report);
    rd_kafka_conf_set_error_cb(conf, on_error);
    const idem_status status =
        idem_kafka_client_start(&self->producer, RD_KAFKA_PRODUCER, conf, error);
    if (status != IDEM_OK)
        return status;

    self->serving = true;
    if (idem_thread_start(&self->thread, serve, self))
        return IDEM_OK;
    rd_kafka_destroy(self->producer.handle);
    self->producer.handle = NULL;
    return idem_error_set(error, IDEM_ERR_MEMORY, "cannot start the producer's thread");
}

/* Whatever is still on its way is answered first, as a failure. */
static void stop_producer(kafka_transport *self)
{
    rd_kafka_t *const handle = self->producer.handle;
    if (!handle)
        return;
    self->serving = false;
    rd_kafka_queue_t *const callbacks = rd_kafka_queue_get_main(handle);
    rd_kafka_queue_yield(callbacks);
    pthread_join(self->thread, NULL);
    rd_kafka_queue_destroy(callbacks);

    do
        rd_kafka_purge(handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    while (rd_kafka_flush(handle, 100) == RD_KAFKA_RESP_ERR__TIMED_OUT);
    rd_kafka_destroy(handle);
    self->producer.handle = NULL;
}

static rd_kafka_resp_err_t produce(rd_kafka_t *handle, const idem_message *message,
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
        rd_kafka_produceva(handle, parts, sizeof parts / sizeof *parts);
    const rd_kafka_resp_err_t code = rd_kafka_error_code(failure);
    if (failure)
        rd_kafka_headers_destroy(headers);
    rd_kafka_error_destroy(failure);
    return code;
}

static void send_message(idem_transport *transport, const idem_message *message,
                         idem_delivery *delivery)
{
    kafka_transport *const self = (kafka_transport *)transport;
    pthread_mutex_lock(&self->lock);
    /* An idempotent producer that has lost its place refuses all else. */
    if (self->producer.handle && rd_kafka_fatal_error(self->producer.handle, NULL, 0))
        stop_producer(self);
    idem_error error;
    const bool ready = self->producer.handle || start_producer(self, &error) == IDEM_OK;
    const rd_kafka_resp_err_t code =
        ready ? produce(self->producer.handle, message, delivery) : RD_KAFKA_RESP_ERR_NO_ERROR;
    pthread_mutex_unlock(&self->lock);

    if (!ready)
        idem_delivery_report(delivery, IDEM_ERR_FAILED, error.message);
    else if (code)
        report_failure(self, delivery, IDEM_ERR_FAILED, message->topic, code, "");
}

static idem_status join(idem_transport *transport, idem_membership *membership,
                        idem_group_member **member, idem_error *error)
{
    return idem_kafka_join(transport, &((kafka_transport *)transport)->settings, membership, member,
                           error);
}

static void close_transport(idem_transport *transport)
{
    kafka_transport *const self = (kafka_transport *)transport;
    stop_producer(self);
    idem_kafka_settings_free(&self->settings);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const idem_transport_methods methods = {
    .send = send_message,
    .close = close_transport,
    .join = join,
    .next = idem_kafka_next,
    .pause = idem_kafka_pause,
    .commit = idem_kafka_commit,
    .leave = idem_kafka_leave,
};

idem_status idem_kafka_open(idem_transport **transport, const char *brokers,
                            const idem_kafka_options *options, idem_error *error)
{
    idem_error_clear(error);
    if (!transport)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the transport");
    *transport = NULL;
    kafka_transport *const self = malloc(sizeof *self);
    if (!self)
        return idem_error_no_memory(error);
    *self = (kafka_transport){
        .base.methods = &methods,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .producer.settings = &self->settings,
    };
    idem_status status = idem_kafka_settings_read(&self->settings, brokers, options, error);
    if (status == IDEM_OK)
        status = start_producer(self, error);
    if (status == IDEM_OK)
        *transport = &self->base;
    else
        close_transport(&self->base);
    return status;
}

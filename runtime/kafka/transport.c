/* The Kafka transport, and the producer that its threads share. */
#include "base/error.h"
#include "base/thread.h"
#include "kafka/batcher.h"
#include "kafka/member.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct kafka_transport {
    idem_transport base;
    idem_kafka_settings settings;
    idem_kafka_batcher batcher;

    pthread_mutex_t lock; /* for sending, and for replacing the producer */
    idem_kafka_producer producer;

    /* It serves the producer's callbacks, among them the renewal of an OAuth token. */
    pthread_t thread;
    atomic_bool serving;
} kafka_transport;

static void *serve(void *argument)
{
    kafka_transport *const self = argument;
    pthread_setname_np(pthread_self(), "idem-kafka");
    while (self->serving)
        rd_kafka_poll(self->producer.client.handle, -1);
    return NULL;
}

static idem_status start_producer(kafka_transport *self, idem_error *error)
{
    const idem_status status = idem_kafka_producer_start(&self->producer, NULL, 0, error);
    if (status != IDEM_OK)
        return status;
    self->serving = true;
    if (idem_thread_start(&self->thread, serve, self))
        return IDEM_OK;
    idem_kafka_producer_stop(&self->producer);
    return idem_error_set(error, IDEM_ERR_MEMORY, "cannot start the producer's thread");
}

static void stop_producer(kafka_transport *self)
{
    if (!self->producer.client.handle)
        return;
    self->serving = false;
    rd_kafka_queue_t *const callbacks = rd_kafka_queue_get_main(self->producer.client.handle);
    rd_kafka_queue_yield(callbacks);
    pthread_join(self->thread, NULL);
    rd_kafka_queue_destroy(callbacks);
    idem_kafka_producer_stop(&self->producer);
}

static void send_message(idem_transport *transport, const idem_message *message,
                         idem_delivery *delivery)
{
    kafka_transport *const self = (kafka_transport *)transport;
    pthread_mutex_lock(&self->lock);
    if (idem_kafka_producer_has_failed(&self->producer))
        stop_producer(self);
    idem_error error;
    if (self->producer.client.handle || start_producer(self, &error) == IDEM_OK)
        idem_kafka_produce(&self->producer, message, delivery);
    else
        idem_delivery_report(delivery, IDEM_ERR_FAILED, error.message);
    pthread_mutex_unlock(&self->lock);
}

static size_t begin_batch(idem_transport *transport, const char *topic, bool may_wait)
{
    return idem_kafka_batch_begin(&((kafka_transport *)transport)->batcher, topic, may_wait);
}

static void add_to_batch(idem_transport *transport, const idem_message *message,
                         idem_delivery *delivery)
{
    idem_kafka_produce(&((kafka_transport *)transport)->batcher.producer, message, delivery);
}

static void end_batch(idem_transport *transport, idem_cancel *cancel)
{
    idem_kafka_batch_end(&((kafka_transport *)transport)->batcher, cancel);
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
    idem_kafka_producer_stop(&self->batcher.producer);
    idem_kafka_settings_free(&self->settings);
    pthread_mutex_destroy(&self->batcher.lock);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const idem_transport_methods methods = {
    .send = send_message,
    .begin_batch = begin_batch,
    .add_to_batch = add_to_batch,
    .end_batch = end_batch,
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
        .producer.client.settings = &self->settings,
        .batcher.lock = PTHREAD_MUTEX_INITIALIZER,
        .batcher.producer.client.settings = &self->settings,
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

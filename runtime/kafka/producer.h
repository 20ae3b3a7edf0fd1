/* One of librdkafka's producers, and what its answers say of a message. */
#pragma once

#include "events/delivery.h"
#include "kafka/settings.h"

typedef struct idem_kafka_producer {
    idem_kafka_client client; /* it has no handle while it is stopped */

    /* Only the callbacks use these. */
    idem_error fault; /* a message that timed out does not say why */
    int64_t fault_until_ms;
} idem_kafka_producer;

/* `extras` go on top of the transport's settings. Whoever starts it must poll it. */
idem_status idem_kafka_producer_start(idem_kafka_producer *producer,
                                      const idem_kafka_setting *extras, size_t extra_count,
                                      idem_error *error);

/* Whatever is still on its way is answered first, as a failure. */
void idem_kafka_producer_stop(idem_kafka_producer *producer);

/* An idempotent producer that has lost its place refuses all else, and must be replaced. */
bool idem_kafka_producer_has_failed(const idem_kafka_producer *producer);

void idem_kafka_produce(const idem_kafka_producer *producer, const idem_message *message,
                        idem_delivery *delivery);

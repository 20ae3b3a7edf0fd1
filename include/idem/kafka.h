/* Kafka as a transport for <idem/events.h>, on librdkafka. Link with idem-kafka. */
#ifndef IDEM_KAFKA_H
#define IDEM_KAFKA_H

#include <idem/events.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One of librdkafka's configuration properties, such as "sasl.username". */
typedef struct idem_kafka_setting {
    const char *name;
    const char *value;
} idem_kafka_setting;

/** A line of librdkafka's log, at a syslog level. Threads: its own, several at once. */
typedef void idem_kafka_logger(void *context, int level, const char *line);

/** Start with IDEM_KAFKA_OPTIONS_INIT. Zero means the default. */
typedef struct idem_kafka_options {
    uint64_t size;
    const idem_kafka_setting *settings; /* for the producer and for every consumer */
    size_t setting_count;
    idem_kafka_logger *logger; /* NULL: the log is dropped */
    void *context;             /* for the logger */
} idem_kafka_options;

#define IDEM_KAFKA_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_kafka_options)

/**
 * Open a transport on the cluster that `brokers` ("host:9092,other:9092") leads to. It connects
 * in the background, so a cluster that is down shows when publishing or polling.
 *
 * Returns IDEM_ERR_ARGUMENT for a setting that librdkafka refuses, or that could lose messages.
 *
 * Ownership: `brokers` and `options` are copied. Close `*transport` with idem_transport_close();
 * it is NULL after any failure. `options` and `error` may be NULL.
 */
IDEM_API idem_status idem_kafka_open(idem_transport **transport, const char *brokers,
                                     const idem_kafka_options *options, idem_error *error);

#ifdef __cplusplus
}
#endif

#endif

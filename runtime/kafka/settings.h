/* librdkafka's configuration, and keeping the secrets in it out of what librdkafka says. */
#pragma once

#include "base/buffer.h"

#include <idem/kafka.h>

#include <librdkafka/rdkafka.h>

typedef struct idem_kafka_settings {
    rd_kafka_conf_t *conf;
    idem_buffer secrets; /* each with its NUL */
    idem_kafka_logger *logger;
    void *context;
} idem_kafka_settings;

/* What librdkafka gives each callback: the first member of a producer's or consumer's struct. */
typedef struct idem_kafka_client {
    const idem_kafka_settings *settings;
    rd_kafka_t *handle;
} idem_kafka_client;

/* Fill zeroed `settings`, which need idem_kafka_settings_free() even after a failure. */
idem_status idem_kafka_settings_read(idem_kafka_settings *settings, const char *brokers,
                                     const idem_kafka_options *given, idem_error *error);
void idem_kafka_settings_free(idem_kafka_settings *settings);

/* The value of a numeric setting, or its default. */
int64_t idem_kafka_number(const idem_kafka_settings *settings, const char *name);

/* Give `client` its handle. `conf`, a copy of its settings', is used up either way. */
idem_status idem_kafka_client_start(idem_kafka_client *client, rd_kafka_type_t type,
                                    rd_kafka_conf_t *conf, idem_error *error);

/* Overwrite whatever in `text` is part of a secret. */
void idem_kafka_mask(const idem_kafka_settings *settings, char *text);

/* idem_error_set() with "`what`: `detail`", where `detail` is librdkafka's and is masked. */
idem_status idem_kafka_fail(const idem_kafka_settings *settings, idem_error *error,
                            idem_status status, const char *what, const char *detail);

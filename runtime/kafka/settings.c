#include "kafka/settings.h"

#include "base/error.h"
#include "base/options.h"

#include <stdio.h>
#include <stdlib.h>

enum { TEXT_BYTES_MAX = 2048, SECRET_PIECE_BYTES = 6 };

/* Before the user's settings. */
static const idem_kafka_setting presets[] = {
    { "auto.offset.reset", "earliest" },
    { "auto.commit.interval.ms", "1000" },
    { "enable.auto.offset.store", "false" },
    { "enable.idempotence", "true" },
    { "acks", "all" },
    { "partitioner", "murmur2_random" }, /* as Java's producer chooses */
    { "message.timeout.ms", "30000" },
    /* A publisher waits for its answer, so nothing is gained by holding its message back. */
    { "linger.ms", "0" },
    { "socket.nagle.disable", "true" },
    /* A partition that is resumed, or a queue that has drained, waits for the fetch under way. */
    { "fetch.wait.max.ms", "100" },
};

/* After them. librdkafka commits only the offsets that the consumer has stored as finished. */
static const idem_kafka_setting overrides[] = {
    { "enable.auto.commit", "true" },
    { "enable.partition.eof", "false" },
    { "log.queue", "false" },
    { "enabled_events", "0" },
};

/* Read back from librdkafka, so that no alias or spelling gets past. */
static const struct {
    const char *name;
    const char *value;
    const char *reason;
} requirements[] = {
    { "enable.auto.offset.store", "false", "offsets would be committed before their handlers ran" },
    { "enable.idempotence", "true", "a retry could put messages out of order" },
    { "acks", "-1", "an acknowledged message could be lost" },
    { "delivery.report.only.error", "false", "publishing waits for each acknowledgement" },
    { "transactional.id", "", "idem does not use Kafka's transactions" },
    { "group.id", "", "consumers would take each other's messages; use a consumer's `group`" },
    { "offset.store.method", "broker", "the group would not share its offsets" },
    { "internal.termination.signal", "0", "idem installs no signal handler" },
};

void idem_kafka_mask(const idem_kafka_settings *settings, char *text)
{
    const char *const secrets = (const char *)settings->secrets.data;
    char plain[TEXT_BYTES_MAX];
    snprintf(plain, sizeof plain, "%s", text);
    const size_t length = strlen(plain);
    for (size_t start = 0; start < settings->secrets.size;) {
        /* librdkafka may quote a value from the middle, or cut it short. */
        const size_t size = strlen(secrets + start);
        const size_t piece = size < SECRET_PIECE_BYTES ? size : SECRET_PIECE_BYTES;
        for (size_t i = 0; i + piece <= length; i++)
            if (memmem(secrets + start, size, plain + i, piece))
                memset(text + i, '*', piece);
        start += size + 1;
    }
}

/* Its last SCRAM message repeats the nonce, which Kafka forgave until 4.0. */
static bool is_old_scram_failure(const char *detail)
{
    return rd_kafka_version() < 0x02060100 &&
           strstr(detail, "invalid credentials with SASL mechanism SCRAM");
}

idem_status idem_kafka_fail(const idem_kafka_settings *settings, idem_error *error,
                            idem_status status, const char *what, const char *detail)
{
    if (is_old_scram_failure(detail))
        return idem_error_set(error, status,
                              "%s: SCRAM to Kafka 4 needs librdkafka 2.6.1, and this is %s; on an "
                              "older broker, check the password",
                              what, rd_kafka_version_str());
    char text[TEXT_BYTES_MAX];
    snprintf(text, sizeof text, "%s", detail);
    idem_kafka_mask(settings, text);
    text[strcspn(text, "\n")] = '\0';
    return idem_error_set(error, status, "%s: %s", what, text);
}

static void log_line(const rd_kafka_t *handle, int level, const char *facility, const char *line)
{
    const idem_kafka_settings *const settings =
        ((const idem_kafka_client *)rd_kafka_opaque(handle))->settings;
    /* One list of settings serves both kinds of client, and each would warn of the other's. */
    if (!settings->logger || (strcmp(facility, "CONFWARN") == 0 && strstr(line, "be ignored by")))
        return;
    char text[TEXT_BYTES_MAX];
    snprintf(text, sizeof text, "%s: %s", facility, line);
    idem_kafka_mask(settings, text);
    settings->logger(settings->context, level, text);
}

static bool is_secret(const char *name)
{
    static const char *const marks[] = { "password", "passphrase", "secret",
                                         "key.pem",  ".config",    "extensions" };
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strcasestr(name, marks[i]))
            return true;
    return false;
}

static idem_status apply(idem_kafka_settings *settings, const idem_kafka_setting *list,
                         size_t count, idem_error *error)
{
    for (size_t i = 0; i < count; i++) {
        char detail[TEXT_BYTES_MAX];
        const rd_kafka_conf_res_t result =
            rd_kafka_conf_set(settings->conf, list[i].name, list[i].value, detail, sizeof detail);
        if (result == RD_KAFKA_CONF_OK)
            continue;
        idem_error what;
        idem_error_set(&what, IDEM_ERR_ARGUMENT, "the setting '%s' is refused", list[i].name);
        return idem_kafka_fail(settings, error, IDEM_ERR_ARGUMENT, what.message, detail);
    }
    return IDEM_OK;
}

static idem_status note_secrets(idem_kafka_settings *settings, const idem_kafka_options *options,
                                idem_error *error)
{
    if (!options->settings != (options->setting_count == 0))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "settings and setting_count must be set together");
    for (size_t i = 0; i < options->setting_count; i++) {
        const idem_kafka_setting *const setting = &options->settings[i];
        if (!setting->name || !setting->value || strchr(setting->name, '='))
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "setting %zu needs a name and a value, apart from each other",
                                  i + 1);
        if (is_secret(setting->name) && *setting->value)
            idem_buffer_append(&settings->secrets, setting->value, strlen(setting->value) + 1);
    }
    return settings->secrets.failed ? idem_error_no_memory(error) : IDEM_OK;
}

static idem_status check_requirements(const idem_kafka_settings *settings, idem_error *error)
{
    for (size_t i = 0; i < sizeof requirements / sizeof *requirements; i++) {
        char value[16] = "";
        size_t size = sizeof value;
        rd_kafka_conf_get(settings->conf, requirements[i].name, value, &size);
        if (strncmp(value, requirements[i].value, sizeof value) != 0)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "leave out the setting '%s': %s",
                                  requirements[i].name, requirements[i].reason);
    }
    return IDEM_OK;
}

idem_status idem_kafka_settings_read(idem_kafka_settings *settings, const char *brokers,
                                     const idem_kafka_options *given, idem_error *error)
{
    if (!brokers || brokers[strspn(brokers, " ,\t\r\n")] == '\0')
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "no broker is given");
    if (strchr(brokers, '@'))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a broker is host:port; give credentials as the settings "
                              "sasl.username and sasl.password");
    idem_kafka_options options;
    idem_status status =
        idem_options_read(&options, sizeof options, given, "idem_kafka_options", error);
    if (status == IDEM_OK)
        status = note_secrets(settings, &options, error);
    if (status != IDEM_OK)
        return status;

    settings->logger = options.logger;
    settings->context = options.context;
    settings->conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(settings->conf, log_line);
    status = apply(settings, presets, sizeof presets / sizeof *presets, error);
    if (status == IDEM_OK)
        status =
            apply(settings, &(const idem_kafka_setting){ "bootstrap.servers", brokers }, 1, error);
    if (status == IDEM_OK)
        status = apply(settings, options.settings, options.setting_count, error);
    if (status == IDEM_OK)
        status = apply(settings, overrides, sizeof overrides / sizeof *overrides, error);
    return status == IDEM_OK ? check_requirements(settings, error) : status;
}

void idem_kafka_settings_free(idem_kafka_settings *settings)
{
    if (settings->conf)
        rd_kafka_conf_destroy(settings->conf);
    if (settings->secrets.data)
        explicit_bzero(settings->secrets.data, settings->secrets.size);
    idem_buffer_free(&settings->secrets);
}

int64_t idem_kafka_number(const idem_kafka_settings *settings, const char *name)
{
    char value[24] = "";
    size_t size = sizeof value;
    rd_kafka_conf_get(settings->conf, name, value, &size);
    return strtoll(value, NULL, 10);
}

idem_status idem_kafka_client_start(idem_kafka_client *client, rd_kafka_type_t type,
                                    rd_kafka_conf_t *conf, idem_error *error)
{
    char detail[TEXT_BYTES_MAX];
    rd_kafka_conf_set_opaque(conf, client);
    client->handle = rd_kafka_new(type, conf, detail, sizeof detail);
    if (client->handle)
        return IDEM_OK;
    rd_kafka_conf_destroy(conf);
    return idem_kafka_fail(client->settings, error, IDEM_ERR_ARGUMENT, "librdkafka cannot start",
                           detail);
}

/* What reaches librdkafka, and what comes back from it. */
#include "fixture.h"
#include "support/kafka/broker.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

EVENTS_SUITE(settings);

#define SECRET "hunter2-and-more"

/* A broker of the test's own that takes connections and never answers. */
static const char *mute_broker(void)
{
    static char address[32];
    int port;
    if (!*address && test_listen(&port) >= 0)
        snprintf(address, sizeof address, "127.0.0.1:%d", port);
    return address;
}

static idem_status open_with(const char *brokers, idem_kafka_options options)
{
    while (options.settings && options.settings[options.setting_count].name)
        options.setting_count++;
    idem_transport_close(transport);
    return idem_kafka_open(&transport, brokers, &options, &error);
}

#define SETTINGS(...) \
    .settings = (idem_kafka_setting[]) \
    { \
        __VA_ARGS__, \
        { \
            0 \
        } \
    }

Test(settings, those_that_could_lose_messages_are_refused_however_they_are_spelled)
{
    const char *const cases[][3] = {
        { "enable.auto.offset.store", "TRUE", "before their handlers ran" },
        { "enable.auto.offset.store", "1", "before their handlers ran" },
        { "enable.idempotence", "false", "out of order" },
        { "acks", "1", "could be lost" },
        { "topic.request.required.acks", "0", "could be lost" },
        { "delivery.report.only.error", "true", "each acknowledgement" },
        { "transactional.id", "t", "transactions" },
        { "group.id", "g", "a consumer's `group`" },
        { "internal.termination.signal", "29", "signal" },
        { "sasl.pasword", SECRET, "No such configuration property" },
        { "security.protocol", "tls", "'security.protocol' is refused" },
        { "sasl.password=" SECRET, "", "apart from each other" },
        { "client.id", NULL, "needs a name and a value" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const idem_kafka_options options = { SETTINGS({ cases[i][0], cases[i][1] }) };
        CHECK(open_with(mute_broker(), options) == IDEM_ERR_ARGUMENT && !transport);
        CONTAINS(error.message, cases[i][2]);
        CHECK(!strstr(error.message, "hunter"));
    }
    CHECK(open_with(" ", (idem_kafka_options){ 0 }) == IDEM_ERR_ARGUMENT);
    char address[64];
    snprintf(address, sizeof address, "me:" SECRET "@%s", mute_broker());
    CHECK(open_with(address, (idem_kafka_options){ 0 }) == IDEM_ERR_ARGUMENT);
    CHECK(!strstr(error.message, "hunter"));
}

Test(settings, tls_settings_reach_librdkafka)
{
    const idem_kafka_options options = { SETTINGS({ "security.protocol", "ssl" },
                                                  { "ssl.key.pem", SECRET }) };
    CHECK(open_with(mute_broker(), options) == IDEM_ERR_ARGUMENT);
    CONTAINS(error.message, "ssl.key.pem");
    CHECK(!strstr(error.message, "hunter"));
}

static void watch_log(void *context, int level, const char *line)
{
    REQUIRE(context == seen && level >= 0 && !strstr(line, "hunter"));
    if (strstr(line, "client.id") && strstr(line, "******"))
        seen->flag = 1;
}

Test(settings, secret_that_librdkafka_quotes_is_masked)
{
    const idem_kafka_options options = {
        SETTINGS({ "security.protocol", "sasl_plaintext" }, { "sasl.mechanism", "OAUTHBEARER" },
                 { "enable.sasl.oauthbearer.unsecure.jwt", "true" }, { "debug", "all" },
                 { "sasl.oauthbearer.config", "principal=me " SECRET }, { "client.id", SECRET }),
        .logger = watch_log,
        .context = seen,
    };
    CHECK(open_with(mute_broker(), options) == IDEM_OK);
    JOIN("shop");
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED);
    CONTAINS(error.message, "beginning at:****");
    CHECK(!strstr(error.message, "hunter"));
    await_flag(1);
}

Test(settings, broker_that_is_down_is_reported_and_nothing_is_printed)
{
    FILE *output = tmpfile();
    const int saved[] = { dup(1), dup(2) };
    CHECK(output && dup2(fileno(output), 1) == 1 && dup2(fileno(output), 2) == 2);

    test_broker broker = test_broker_start(1);
    rd_kafka_mock_broker_set_down(broker.cluster, 1);
    const idem_kafka_options options = { SETTINGS({ "message.timeout.ms", "1000" },
                                                  { "debug", "broker" }) };
    CHECK(open_with(broker.address, options) == IDEM_OK);
    CHECK(idem_publish_raw(transport, "orders", idem_text("1"), NULL, &error) == IDEM_ERR_FAILED);
    CONTAINS(error.message, "was not published: Local: Message timed out; the latest fault: ");
    JOIN("shop");
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED && REPORTS(TRANSPORT_ERROR) > 0);
    idem_consumer_close(consumer);
    idem_transport_close(transport);
    consumer = NULL, transport = NULL;
    test_broker_stop(&broker);

    struct stat written;
    CHECK(dup2(saved[0], 1) == 1 && dup2(saved[1], 2) == 2);
    CHECK(fstat(fileno(output), &written) == 0 && written.st_size == 0);
    fclose(output);
}

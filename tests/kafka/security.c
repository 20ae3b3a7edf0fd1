/* TLS and SASL, against the real broker. */
#include "topic.h"

KAFKA_SUITE(security);

static void connect_securely(test_listener listener, const char *mechanism, const char *password,
                             const char *timeout_ms)
{
    broker.address = broker.real->addresses[listener];
    RECONNECT({ "message.timeout.ms", timeout_ms },
              { "ssl.ca.location", text_of("%s/certificate.pem", broker.real->folder.path) },
              { "security.protocol", mechanism ? "sasl_ssl" : "ssl" },
              { mechanism ? "sasl.mechanism" : NULL, mechanism },
              { "sasl.username", TEST_KAFKA_USER }, { "sasl.password", password });
}

static void check_events_flow(test_listener listener, const char *mechanism)
{
    connect_securely(listener, mechanism, TEST_KAFKA_PASSWORD, "60000");
    place_many(transport, 1, 50, "k");
    JOIN("shop");
    POLL_UNTIL(consumer, once_each(SHIP, 1, 50));
}

/* A slow machine may not get as far as the fault before a message's time is up. */
static void check_both_sides_say(const char *cause)
{
    idem_status status;
    AWAIT_FOR(60000,
              (status = idem_publish_raw(transport, broker.orders, idem_text("1"), NULL, &error)) &&
                  strstr(error.message, cause),
              (void)0);
    EXPECT_STATUS(IDEM_ERR_FAILED, status);
    LACKS(error.message, "sesame");
    JOIN("shop");
    POLL_UNTIL(consumer, poll_until_trouble() && strstr(error.message, cause));
    LACKS(error.message, "sesame");
}

static bool has_old_scram(void)
{
    return rd_kafka_version() < 0x02060100;
}

static void check_scram(const char *mechanism)
{
    if (!has_old_scram()) {
        check_events_flow(TEST_SASL, mechanism);
        return;
    }
    connect_securely(TEST_SASL, mechanism, TEST_KAFKA_PASSWORD, "1500");
    check_both_sides_say("SCRAM to Kafka 4 needs librdkafka 2.6.1");
}

Test(security, events_flow_over_tls)
{
    check_events_flow(TEST_TLS, NULL);
}

Test(security, events_flow_with_sasl_plain)
{
    check_events_flow(TEST_SASL, "PLAIN");
}

Test(security, scram_sha_256_works_or_names_the_old_library)
{
    check_scram("SCRAM-SHA-256");
}

Test(security, scram_sha_512_works_or_names_the_old_library)
{
    check_scram("SCRAM-SHA-512");
}

Test(security, wrong_password_is_named_as_the_cause)
{
    connect_securely(TEST_SASL, "PLAIN", "shut-sesame", "1500");
    check_both_sides_say("Invalid username or password");
}

Test(security, wrong_scram_password_is_named_as_a_cause)
{
    connect_securely(TEST_SASL, "SCRAM-SHA-512", "shut-sesame", "1500");
    check_both_sides_say(has_old_scram() ? "check the password" : "invalid credentials");
}

Test(security, certificate_that_is_not_trusted_is_named_as_the_cause)
{
    broker.address = broker.real->addresses[TEST_TLS];
    RECONNECT({ "security.protocol", "ssl" }, { "message.timeout.ms", "1500" });
    check_both_sides_say("certificate verify failed");
}

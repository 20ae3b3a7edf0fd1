#include "fixture.h"

idem_transport *transport;
idem_consumer *consumer;
const char *group_prefix = "";

static const char *group;

void set_up(void)
{
    world_create();
    reopen_bus(NULL, (idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_OK, idem_memory_transport_open(&transport, 4, &error));
}

void tear_down(void)
{
    idem_consumer_close(consumer);
    idem_transport_close(transport);
    idem_bus_close(bus);
}

idem_consumer *open_consumer(const char *name, idem_consumer_options options)
{
    options.backoff_ms = options.backoff_ms ? options.backoff_ms : 1;
    options.reporter = options.reporter ? options.reporter : count_report;
    if (*group_prefix)
        options.group = text_of("%s%s", group_prefix, options.group ? options.group : name);
    idem_consumer *opened;
    if (idem_consumer_open(&opened, bus, transport, &orders_events, name, orders_topic, &options,
                           &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return opened;
}

void join(const char *name, idem_consumer_options options)
{
    idem_consumer_close(consumer);
    consumer = open_consumer(name, options);
    group = options.group ? options.group : name;
}

size_t lag(void)
{
    return idem_testing_lag(transport, orders_topic, group);
}

void drain(void)
{
    POLL_UNTIL(consumer, lag() == 0);
}

const idem_message *dead_letter(size_t index)
{
    return idem_testing_message(transport, "dead", index);
}

idem_status poll_until_trouble(void)
{
    const int64_t until_ms = test_now_ms() + 60000;
    idem_status status = IDEM_OK;
    while (status == IDEM_OK && test_now_ms() < until_ms)
        status = idem_consumer_poll(consumer, 5, &error);
    return status;
}

void send_raw(idem_bytes value, const char *const headers[])
{
    idem_header list[8];
    idem_publish_options options = { .key = idem_text("k") };
    for (; *headers; headers += 2) {
        list[options.header_count++] = (idem_header){ headers[0], idem_text(headers[1]) };
        options.headers = list;
    }
    EXPECT_STATUS(IDEM_OK, idem_publish_raw(transport, orders_topic, value, &options, &error));
}

void redrive(const idem_message *message)
{
    const idem_publish_options options = {
        .key = message->key,
        .headers = message->headers,
        .header_count = message->header_count,
    };
    EXPECT_STATUS(IDEM_OK,
                  idem_publish_raw(transport, orders_topic, message->value, &options, &error));
}

static void *keep_polling(void *argument)
{
    rival *other = argument;
    POLL_UNTIL(other->consumer, other->stop);
    idem_consumer_close(other->consumer);
    return NULL;
}

void rival_start(rival *other, idem_consumer *polled)
{
    other->consumer = polled;
    other->stop = false;
    REQUIRE(pthread_create(&other->thread, NULL, keep_polling, other) == 0);
}

void rival_stop(rival *other)
{
    other->stop = true;
    REQUIRE(pthread_join(other->thread, NULL) == 0);
}

void await_flag(int value)
{
    AWAIT_FOR(60000, seen->flag == value, test_sleep_ms(1));
}

idem_status hold_first_charge(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    if (who == CHARGE && number == 1) {
        seen->flag = 1;
        await_flag(2);
    }
    return IDEM_OK;
}

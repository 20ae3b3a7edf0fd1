/*
 * events [BROKERS [STORE_URL]]
 *
 * Publishes three orders, each of them twice, and consumes them. With no broker it uses the memory
 * transport. With one, the topics "idem-example-orders" and "idem-example-dead" must exist, unless
 * the cluster creates topics on first use.
 */
#include "orders.idem.h"

#include <idem/kafka.h>

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define TOPIC "idem-example-orders"

enum { ORDERS = 3, HANDLERS = 2, PATIENCE_S = 120 };

typedef struct billing {
    bool mail_server_is_up;
    int effects;
} billing;

idem_status charge_customer(idem_call *call, const order_placed *order)
{
    billing *const app = idem_context(call);
    printf("order %" PRIu64 ": charged %s %" PRId64 " cents\n", order->number, order->customer,
           order->cents);
    app->effects++;
    return IDEM_OK;
}

idem_status send_receipt(idem_call *call, const order_placed *order)
{
    billing *const app = idem_context(call);
    if (!app->mail_server_is_up) {
        app->mail_server_is_up = true;
        return idem_fail(call, 503, "the mail server is starting");
    }
    printf("order %" PRIu64 ": sent %s a receipt\n", order->number, order->customer);
    app->effects++;
    return IDEM_OK;
}

static void print_report(void *context, const idem_report *report)
{
    (void)context;
    printf("%s: %s\n", idem_report_name(report->kind), report->cause->message);
}

static idem_status produce(idem_transport *transport, idem_error *error)
{
    const order_placed orders[ORDERS] = { { 1, "ada", 1200 }, { 2, "bo", 550 }, { 3, "ada", 99 } };
    idem_status status = IDEM_OK;
    for (const order_placed *order = orders; order < orders + ORDERS && !status; order++) {
        char id[IDEM_UUID_SIZE];
        idem_uuid_new(id);
        idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
        options.id = id;
        options.key = idem_text(order->customer);
        /* Twice, as a producer would that lost the first answer. */
        for (int i = 0; i < 2 && !status; i++)
            status = order_placed_publish(transport, TOPIC, order, &options, error);
    }
    return status;
}

static idem_status consume(idem_bus *bus, idem_transport *transport, const billing *app,
                           idem_error *error)
{
    idem_consumer_options options = IDEM_CONSUMER_OPTIONS_INIT;
    options.group = "idem-example";
    options.dead_letter_topic = "idem-example-dead";
    options.reporter = print_report;
    idem_consumer *consumer;
    idem_status status = idem_consumer_open(&consumer, bus, transport, &orders_events, "billing",
                                            TOPIC, &options, error);

    /* A service would go on until it is told to stop. */
    const time_t deadline = time(NULL) + PATIENCE_S;
    while (!status && (app->effects < ORDERS * HANDLERS ||
                       idem_bus_count(bus, IDEM_NOTICE_REPLAYED) < ORDERS * HANDLERS)) {
        idem_consumer_poll(consumer, 100, NULL);
        if (time(NULL) > deadline)
            status = idem_error_set(error, IDEM_ERR_FAILED, "the orders did not arrive");
    }
    idem_consumer_close(consumer);
    return status;
}

int main(int argc, char **argv)
{
    billing app = { 0 };
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.context = &app;
    idem_bus *bus;
    idem_transport *transport = NULL;
    idem_error error;

    idem_status status = idem_bus_open(&bus, argc > 2 ? argv[2] : "memory:", &options, &error);
    if (!status)
        status = argc > 1 ? idem_kafka_open(&transport, argv[1], NULL, &error)
                          : idem_memory_transport_open(&transport, 1, &error);
    if (!status)
        status = produce(transport, &error);
    if (!status)
        status = consume(bus, transport, &app, &error);
    if (!status)
        printf("%d effects, %" PRIu64 " duplicates skipped\n", app.effects,
               idem_bus_count(bus, IDEM_NOTICE_REPLAYED));
    else
        fprintf(stderr, "%s\n", error.message);

    idem_transport_close(transport);
    idem_bus_close(bus);
    return status == IDEM_OK && app.effects == ORDERS * HANDLERS ? 0 : 1;
}

#include "workers.h"

#include "events/transport.h"
#include "orders.idem.h"
#include "proof/dice.h"
#include "support/fixture.h"
#include "support/kafka/broker.h"
#include "support/postgresql/cluster.h"

#include <idem/postgresql.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static chain_board *board;
static unsigned self;
static idem_bus *bus;

static idem_status run(idem_call *call, PGconn *db, const char *sql, const order_placed *order)
{
    char number[24], customer[12];
    snprintf(number, sizeof number, "%" PRIu64, order->number);
    snprintf(customer, sizeof customer, "%" PRIu32, order->customer);
    PGresult *const result =
        PQexecParams(db, sql, 2, NULL, (const char *const[]){ number, customer }, NULL, NULL, 0);
    const bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return done ? IDEM_OK : idem_fail(call, 1, "%s", PQerrorMessage(db));
}

/* Services */

/* The customer's row stays locked until the commit, so `turn` gives the order of the commits. */
idem_status place(idem_call *call, const place_order *order)
{
    board->steps[self]++;
    char key[12];
    snprintf(key, sizeof key, "%" PRIu32, order->customer);
    const idem_publish_options options = { .key =
                                               idem_text(board->sabotage == NO_KEYS ? NULL : key) };
    const order_placed event = { order->number, order->customer };
    const idem_status status = order_placed_emit(call, board->topic, &event, &options);
    if (status != IDEM_OK)
        return status;
    return run(call, idem_postgresql(call),
               "WITH counted AS (INSERT INTO customers VALUES ($2, 1) ON CONFLICT (customer)"
               " DO UPDATE SET orders = customers.orders + 1 RETURNING orders)"
               " INSERT INTO orders SELECT $1, $2, orders FROM counted",
               &event);
}

/* Half the orders are of four customers, so that both long runs and many keys occur. */
static uint32_t customer_of(uint64_t number)
{
    dice luck = { board->seed + number };
    return dice_below(&luck, dice_chance(&luck, 500) ? 4 : (uint32_t)board->customers);
}

static void *place_orders(void *argument)
{
    _Atomic uint64_t *const placed = argument;
    idem_reply reply = { 0 };
    for (;;) {
        const uint64_t number = *placed * CLIENTS + (uint64_t)(placed - board->placed);
        const place_order order = { number + 1, customer_of(number) };
        const idem_status status = number < board->released
                                       ? place_order_dispatch(bus, &order, &reply)
                                       : IDEM_ERR_IN_PROGRESS;
        if (status == IDEM_OK)
            ++*placed;
        else if (status == IDEM_ERR_IN_PROGRESS || status == IDEM_ERR_STORE)
            test_sleep_ms(2);
        else
            test_die(__FILE__, __LINE__, reply.error.message);
    }
    return NULL;
}

/* Relays */

static const idem_transport_methods *kafka_methods;

static void count_and_send(idem_transport *transport, const idem_message *message,
                           idem_delivery *delivery)
{
    board->steps[self]++;
    if (board->sabotage == NO_ACKS) {
        idem_delivery_report(delivery, IDEM_OK, NULL);
        delivery = idem_delivery_new();
    }
    kafka_methods->send(transport, message, delivery);
}

static void count_and_add(idem_transport *transport, const idem_message *message,
                          idem_delivery *delivery)
{
    board->steps[self]++;
    kafka_methods->add_to_batch(transport, message, delivery);
}

static void start_relay(void)
{
    idem_transport *const transport = test_broker_connect(
        board->brokers, TEST_SETTINGS({ "linger.ms", board->sabotage == NO_ACKS ? "2000" : "0" }));
    static idem_transport_methods counting;
    kafka_methods = transport->methods;
    counting = *kafka_methods;
    counting.send = count_and_send;
    counting.add_to_batch = count_and_add;
    if (board->sabotage == NO_ACKS)
        counting.begin_batch = NULL;
    transport->methods = &counting;

    idem_relay *relay;
    idem_error error;
    if (idem_relay_open(&relay, bus, transport, NULL, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
}

/* Shippers */

static idem_status ship_on(idem_call *call, PGconn *db, const order_placed *order)
{
    board->steps[self]++;
    return run(call, db, "INSERT INTO shipments (number, customer) VALUES ($1, $2)", order);
}

idem_status ship(idem_call *call, const order_placed *order)
{
    return ship_on(call, idem_postgresql(call), order);
}

idem_status ship_carelessly(idem_call *call, const order_placed *order)
{
    static PGconn *db;
    db = db ? db : test_postgresql_connect(board->url);
    return ship_on(call, db, order);
}

static void print_report(void *context, const idem_report *report)
{
    (void)context;
    if (report->kind != IDEM_REPORT_WAITING && report->kind != IDEM_REPORT_TRANSPORT_ERROR)
        fprintf(stderr, "shipper: %s: %s\n", idem_report_name(report->kind),
                report->cause->message);
}

/* One comes back as the same static member, and the other's death makes the group rebalance. */
static _Noreturn void ship_orders(void)
{
    idem_transport *const transport = test_broker_connect(
        board->brokers, TEST_SETTINGS({ self == SHIPPER ? "group.instance.id" : NULL, "static" }));
    const idem_consumer_options options = { .group = board->group, .reporter = print_report };
    idem_consumer *consumer;
    REQUIRE(idem_consumer_open(&consumer, bus, transport, &orders_events,
                               board->sabotage == NO_RECORDS ? "careless" : "shipping",
                               board->topic, &options, NULL) == IDEM_OK);
    for (;;)
        idem_consumer_poll(consumer, 100, NULL);
}

static void count_replays(void *context, const idem_notice *notice)
{
    (void)context;
    board->replays[self % ROLES] += notice->kind == IDEM_NOTICE_REPLAYED;
}

void work(chain_board *shared, unsigned worker)
{
    board = shared;
    self = worker;
    bus = test_bus_open(board->url,
                        (idem_bus_options){ .name_space = "chain", .observer = count_replays });
    if (worker % ROLES == SHIPPER)
        ship_orders();
    if (worker % ROLES == RELAY || worker == SERVICE)
        start_relay();
    for (unsigned i = 0; worker % ROLES == SERVICE && i < CLIENTS_EACH; i++) {
        pthread_t client;
        REQUIRE(pthread_create(&client, NULL, place_orders,
                               &board->placed[worker / ROLES * CLIENTS_EACH + i]) == 0);
    }
    for (;;)
        pause();
}

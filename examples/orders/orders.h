/* All that the service does: a route, the command behind it, and the event that follows. */
#pragma once

#include <idem/events.h>
#include <idem/http.h>

#define ORDERS_TOPIC "orders"

/* The route stores nothing. It hands the Idempotency-Key to the command. */
IDEM_ROUTE("POST /orders", forwarded)
void post_order(void *bus, idem_http_exchange *exchange);

typedef struct IDEM_COMMAND IDEM_NAME("orders.place") {
    IDEM_SCOPE const char *customer;
    IDEM_KEY const char *request_id;
    const char *item;
    int quantity;
} place_order;

typedef struct {
    int64_t number;
} receipt;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status place(idem_call *call, const place_order *cmd,
                                                  receipt *result);

typedef struct IDEM_EVENT IDEM_NAME("order.placed") {
    int64_t number;
    const char *customer;
} order_placed;

IDEM_EVENT_HANDLER("shipping.ship", "shipping")
IDEM_TRANSACTIONAL idem_status ship(idem_call *call, const order_placed *order);

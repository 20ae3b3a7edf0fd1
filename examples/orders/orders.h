/* All that the service does: a route, the command behind it, and the event that follows. */
#pragma once

#include <idem/events.h>
#include <idem/http.h>

#define ORDERS_TOPIC "orders"

typedef struct IDEM_COMMAND IDEM_NAME("orders.place") {
    IDEM_SCOPE const char *customer; /* from customer_of() in main.c */
    IDEM_KEY const char *request_id; /* from Idempotency-Key */
    const char *item;                /* the rest from the JSON body */
    int quantity;
} place_order;

typedef struct {
    int64_t number;
} receipt;

IDEM_ROUTE("POST /orders", status = 201)
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status place(idem_call *call, const place_order *cmd,
                                                  receipt *result);

typedef struct IDEM_EVENT IDEM_NAME("order.placed") {
    int64_t number;
    const char *customer;
} order_placed;

IDEM_EVENT_HANDLER("shipping.ship", "shipping")
IDEM_TRANSACTIONAL idem_status ship(idem_call *call, const order_placed *order);

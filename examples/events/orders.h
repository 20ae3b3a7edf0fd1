#pragma once

#include <idem/events.h>

typedef struct IDEM_EVENT IDEM_NAME("order.placed") order_placed {
    uint64_t number;
    const char *customer;
    int64_t cents;
} order_placed;

IDEM_EVENT_HANDLER("billing.charge", "billing")
idem_status charge_customer(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("billing.receipt", "billing")
IDEM_AT_MOST_ONCE idem_status send_receipt(idem_call *call, const order_placed *order);

#pragma once

#include <idem/events.h>

typedef struct IDEM_COMMAND place_order {
    IDEM_KEY uint64_t number;
    uint32_t customer;
} place_order;

typedef struct IDEM_EVENT order_placed {
    uint64_t number;
    uint32_t customer;
} order_placed;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status place(idem_call *call, const place_order *order);

IDEM_EVENT_HANDLER("shipping.ship", "shipping")
IDEM_TRANSACTIONAL idem_status ship(idem_call *call, const order_placed *order);

/* For sabotage: it has no record to tell a duplicate by. */
IDEM_EVENT_HANDLER("careless.ship", "careless")
IDEM_IDEMPOTENT idem_status ship_carelessly(idem_call *call, const order_placed *order);

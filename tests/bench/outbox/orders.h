#pragma once

#include <idem/events.h>

/* Its handler inserts a row, and emits `events` events. */
typedef struct IDEM_COMMAND place_order {
    IDEM_KEY uint64_t number;
    int events;
    int note_size;
} place_order;

typedef struct IDEM_EVENT order_placed {
    uint64_t number;
    const char *customer;
    int64_t cents;
    const char *note;
} order_placed;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status place(idem_call *call, const place_order *cmd);

/* Like the peers' handlers, it has no record of its own. */
IDEM_EVENT_HANDLER("shipping.ship", "shipping")
IDEM_IDEMPOTENT idem_status ship(idem_call *call, const order_placed *order);

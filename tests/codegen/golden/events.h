/* Events, and every kind of handler. */
#pragma once

#include <idem/events.h>

typedef struct {
    const char *sku;
} item;

typedef struct IDEM_EVENT IDEM_NAME("order.placed") {
    uint64_t number;
    IDEM_COUNT(item_count) const item *items;
    size_t item_count;
    IDEM_IGNORE void *local;
} order_placed;

struct IDEM_EVENT unheard {
    bool flag;
};

IDEM_EVENT_HANDLER("billing.charge", "billing")
idem_status charge(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("billing.post", "billing")
IDEM_TRANSACTIONAL idem_status post(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("a \"quoted\" id?\?/", "mail-service")
IDEM_AT_MOST_ONCE idem_status mail(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("cache.drop", "cache")
IDEM_IDEMPOTENT idem_status drop(idem_call *call, const idem_message *message);

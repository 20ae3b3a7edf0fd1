/* A consumer for each kind of handler. */
#pragma once

#include <idem/events.h>

typedef struct IDEM_EVENT IDEM_NAME("order.placed") order_placed {
    uint64_t number;
    const char *note;
} order_placed;

typedef struct IDEM_EVENT order_cancelled {
    uint64_t number;
} order_cancelled;

/* No consumer has a handler for it. */
typedef struct IDEM_EVENT order_archived {
    uint64_t number;
} order_archived;

IDEM_EVENT_HANDLER("shop.charge", "shop")
idem_status charge(idem_call *call, const order_placed *order);
IDEM_EVENT_HANDLER("shop.ship", "shop")
idem_status ship(idem_call *call, const order_placed *order);
IDEM_EVENT_HANDLER("shop.refund", "shop")
idem_status refund(idem_call *call, const order_cancelled *order);

IDEM_EVENT_HANDLER("mail.send", "mail")
IDEM_AT_MOST_ONCE idem_status mail(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("cache.warm", "cache")
IDEM_IDEMPOTENT idem_status warm(idem_call *call, const order_placed *order);

IDEM_EVENT_HANDLER("books.post", "books")
IDEM_TRANSACTIONAL idem_status post(idem_call *call, const order_placed *order);

/* Its number is the message's value, as text. */
IDEM_EVENT_HANDLER("audit.log", "audit")
idem_status audit(idem_call *call, const idem_message *message);

IDEM_EVENT_HANDLER("mixed.raw", "mixed")
idem_status sniff(idem_call *call, const idem_message *message);
IDEM_EVENT_HANDLER("mixed.typed", "mixed")
idem_status tally(idem_call *call, const order_placed *order);

typedef struct IDEM_COMMAND reserve_stock {
    IDEM_KEY const char *key;
} reserve_stock;

IDEM_HANDLER idem_status reserve(idem_call *call, const reserve_stock *cmd);

/* What examples/http-payments does by hand, as a route on a command. */
#pragma once

#include <idem/http.h>

typedef struct {
    const char *sku;
    int32_t quantity;
    IDEM_NAME("unitPrice") int64_t unit_price;
} item;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE const char *client;
    IDEM_KEY const char *request_id;
    IDEM_NAME("accountId") const char *account;
    int64_t amount;
    const char *currency;
    IDEM_COUNT(item_count) const item *items;
    size_t item_count;
} charge;

typedef struct {
    const char *id;
} payment;

IDEM_ROUTE("POST /payments", status = 201)
IDEM_HANDLER idem_status take_charge(idem_call *call, const charge *cmd, payment *result);

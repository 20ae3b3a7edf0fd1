/* A route that is written by hand, and one on a command. */
#pragma once

#include <idem/http.h>

IDEM_ROUTE("POST /orders") void create_order(void *context, idem_http_exchange *exchange);

typedef struct IDEM_COMMAND {
    IDEM_SCOPE const char *client;
    IDEM_KEY const char *request_id;
    uint32_t order;
    int64_t cents;
} refund_order;

typedef struct {
    uint32_t order;
    int64_t refunded;
} refund;

IDEM_ROUTE("POST /orders/{order}/refunds", status = 201)
IDEM_HANDLER idem_status give_back(idem_call *call, const refund_order *cmd, refund *result);

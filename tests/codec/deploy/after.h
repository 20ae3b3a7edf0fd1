/* before.h, with a struct renamed and fields added, removed, reordered, widened and renamed. */
#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND IDEM_NAME("orders.place") {
    double discount;
    const char *coupon;
    IDEM_NAME("cents") int64_t total;
    IDEM_SCOPE uint64_t shop;
    IDEM_KEY const char *request_id;
} submit_order;

typedef struct {
    int64_t quantity;
    bool gift_wrapped;
    const char *sku;
} line;

typedef struct {
    size_t line_count;
    IDEM_COUNT(line_count) const line *lines;
    char state[32];
    uint64_t number;
} order;

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
} refund;

typedef struct {
    int64_t amount; /* renamed without IDEM_NAME */
} credit;

IDEM_HANDLER idem_status place(idem_call *call, const submit_order *cmd, order *result);
IDEM_HANDLER idem_status give_back(idem_call *call, const refund *cmd, credit *result);

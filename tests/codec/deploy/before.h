/* A service's commands before a deploy. after.h has them after it. */
#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND IDEM_NAME("orders.place") {
    IDEM_KEY char request_id[24];
    IDEM_SCOPE uint16_t shop;
    int32_t cents;
    float discount;
} place_order;

typedef struct {
    char sku[8];
    int16_t quantity;
} line;

typedef struct {
    int32_t number;
    char state[8];
    const char *trace;
    IDEM_COUNT(line_count) const line *lines;
    uint8_t line_count;
} order;

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
} refund;

typedef struct {
    int64_t cents;
} credit;

IDEM_HANDLER idem_status place(idem_call *call, const place_order *cmd, order *result);
IDEM_HANDLER idem_status give_back(idem_call *call, const refund *cmd, credit *result);

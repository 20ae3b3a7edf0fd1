#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND {
    IDEM_KEY uint64_t order;
    int64_t amount;
} refund_order;

typedef struct {
    int64_t refunded;
} refund;

IDEM_HANDLER idem_status start_refund(idem_call *call, const refund_order *cmd, refund *result);

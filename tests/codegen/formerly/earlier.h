/* Two commands before a deploy. later.h has them with other keys. */
#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND {
    IDEM_KEY int64_t number;
    int64_t cents;
} payout;

typedef struct IDEM_COMMAND {
    const char *request_id;
    int64_t number;
} refund;
const char *refund_idempotency_key(const refund *cmd);

typedef struct {
    int32_t build;
} receipt;

IDEM_HANDLER idem_status pay(idem_call *call, const payout *cmd, receipt *result);
IDEM_HANDLER idem_status give_back(idem_call *call, const refund *cmd, receipt *result);

/* earlier.h, with a scope in a new field, and a key function replaced by another key. */
#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND IDEM_FORMERLY(key = number, without = tenant) {
    IDEM_SCOPE const char *tenant;
    IDEM_KEY int64_t number;
    int64_t cents;
    IDEM_DEFAULT(5) int days;
} payout;

typedef struct IDEM_COMMAND IDEM_NAME("refund.2")
    IDEM_FORMERLY(name = "refund", key = refund_former_key()) {
    const char *request_id;
    IDEM_KEY int64_t number;
} refund;
const char *refund_former_key(const refund *cmd);

typedef struct {
    int32_t build;
} receipt;

IDEM_HANDLER idem_status pay(idem_call *call, const payout *cmd, receipt *result);
IDEM_HANDLER idem_status give_back(idem_call *call, const refund *cmd, receipt *result);

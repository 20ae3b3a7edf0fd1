/* Commands that can be recovered. */
#pragma once
#include <idem/recovery.h>

typedef struct {
    uint32_t attempt;
    bool found; /* by the recovery function */
    int64_t cents;
} paid;

typedef struct IDEM_COMMAND IDEM_TTL(3600) {
    IDEM_SCOPE IDEM_LABEL uint64_t account;
    IDEM_KEY const char *key;
    IDEM_LABEL int64_t cents;
    const char *iban;
    IDEM_IGNORE const char *token;
} payout;

IDEM_HANDLER idem_status pay(idem_call *call, const payout *cmd, paid *made);
IDEM_RECOVERY idem_status ask_bank(idem_call *call, const payout *cmd, paid *made);

/* Its key is not in what its record keeps. */
typedef struct IDEM_COMMAND {
    IDEM_IGNORE const char *header;
    int64_t number;
} order;
const char *order_idempotency_key(const order *cmd);

IDEM_HANDLER IDEM_DURABLE idem_status fulfil(idem_call *call, const order *cmd);

typedef struct IDEM_COMMAND IDEM_TTL(1) {
    IDEM_SCOPE int64_t number;
    IDEM_KEY int step;
} order_step;

IDEM_HANDLER IDEM_RERUN idem_status take_step(idem_call *call, const order_step *cmd);

#pragma once
#include <idem/idem.h>

/* Its key fields are declared against the order of their stored names. */
typedef struct IDEM_COMMAND IDEM_NAME("orders.place") IDEM_TTL(3 * 86400) {
    IDEM_SCOPE int64_t account;
    IDEM_KEY const char *order;
    IDEM_KEY unsigned char device[4];
    IDEM_IGNORE const char *ending;
} place_order;

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
} hold_key;

typedef struct IDEM_COMMAND IDEM_TTL(3600) {
    IDEM_KEY const char *key;
    IDEM_LABEL const char *customer;
    IDEM_LABEL int64_t cents;
    const char *iban;
} payout;

typedef struct {
    uint64_t total;
    const char *order;
} placed_order;

IDEM_HANDLER idem_status place(idem_call *call, const place_order *cmd, placed_order *result);
IDEM_HANDLER IDEM_DURABLE idem_status pay(idem_call *call, const payout *cmd);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status hold(idem_call *call, const hold_key *cmd);

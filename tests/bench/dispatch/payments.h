/* The same work as the peers' scripts do: a 36-character key, four fields and a small result. */
#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    const char *account;
    int64_t amount;
    char currency[4];
} pay;

typedef struct IDEM_COMMAND {
    const char *key;
    const char *account;
    int64_t amount;
    char currency[4];
} pay_unkeyed;

typedef struct {
    char id[17];
    const char *status;
    int64_t amount;
} payment;

IDEM_HANDLER idem_status create_payment(idem_call *call, const pay *cmd, payment *result);
IDEM_HANDLER idem_status create_unkeyed(idem_call *call, const pay_unkeyed *cmd, payment *result);

/* The same work as the peers' scripts do: a 36-character key, four fields and a small result. */
#pragma once
#include <idem/recovery.h>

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

/* These two are laid out as `pay` is, so that one driver serves all three. */

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *key;
    const char *account;
    IDEM_LABEL int64_t amount;
    char currency[4];
} pay_durably;

typedef struct IDEM_COMMAND IDEM_NAME("pay_scoped.2")
    IDEM_FORMERLY(name = "pay_scoped", key = key) {
    IDEM_KEY const char *key;
    IDEM_SCOPE const char *account;
    int64_t amount;
    char currency[4];
} pay_scoped;

typedef struct {
    char id[17];
    const char *status;
    int64_t amount;
} payment;

IDEM_HANDLER idem_status create_payment(idem_call *call, const pay *cmd, payment *result);
IDEM_HANDLER idem_status create_unkeyed(idem_call *call, const pay_unkeyed *cmd, payment *result);
IDEM_HANDLER IDEM_DURABLE idem_status create_durably(idem_call *call, const pay_durably *cmd,
                                                     payment *result);
IDEM_HANDLER idem_status create_scoped(idem_call *call, const pay_scoped *cmd, payment *result);

#pragma once
#include <idem/idem.h>

/* Strategy: field. */
typedef struct IDEM_COMMAND register_user {
    IDEM_KEY const char *request_id;
    const char *email;
    IDEM_IGNORE void *connection; /* per-dispatch context travels this way */
} register_user;

/* Strategy: function. */
typedef struct IDEM_COMMAND IDEM_NAME("payments.charge") IDEM_TTL(7 * 86400) {
    IDEM_SCOPE uint64_t account;
    int64_t amount;
    char currency[4];
    const char *header_key;
} process_payment;
const char *process_payment_idempotency_key(const process_payment *cmd);

/* Strategy: none. */
typedef struct IDEM_COMMAND {
    uint64_t id;
    const char *name;
} rename_user;

typedef struct {
    uint64_t id;
    const char *email;
} customer;

typedef struct {
    char id[24];
    int64_t amount;
} payment;

IDEM_HANDLER idem_status create_user(idem_call *call, const register_user *cmd, customer *result);
IDEM_HANDLER idem_status charge(idem_call *call, const process_payment *cmd, payment *result);
IDEM_HANDLER idem_status set_name(idem_call *call, const rename_user *cmd);

/* A payout in three steps, which finishes itself whenever its process dies. */
#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND payout {
    IDEM_SCOPE IDEM_LABEL int64_t account;
    IDEM_KEY int64_t number;
    IDEM_LABEL int64_t cents;
    const char *iban;
} payout;

IDEM_HANDLER IDEM_DURABLE idem_status pay_out(idem_call *call, const payout *cmd);

/* The first step and the last write to the store's own database, so each happens exactly once. */

typedef struct IDEM_COMMAND reservation {
    IDEM_SCOPE int64_t account;
    IDEM_KEY int64_t number;
    int64_t cents;
} reservation;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status reserve(idem_call *call, const reservation *cmd);

typedef struct IDEM_COMMAND settlement {
    IDEM_SCOPE int64_t account;
    IDEM_KEY int64_t number;
    int64_t cents;
    bool paid;
} settlement;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status settle(idem_call *call, const settlement *cmd);

/* The bank pays as often as it is told to. After a timeout or a crash, it must be asked first. */

typedef struct IDEM_COMMAND transfer {
    IDEM_SCOPE IDEM_LABEL int64_t account;
    IDEM_KEY int64_t number;
    IDEM_LABEL int64_t cents;
    const char *iban;
} transfer;

IDEM_HANDLER idem_status send_to_bank(idem_call *call, const transfer *cmd);
IDEM_RECOVERY idem_status ask_bank(idem_call *call, const transfer *cmd);

/* Read an account, and open it if it is new. */

typedef struct IDEM_COMMAND statement {
    IDEM_SCOPE int64_t account;
    IDEM_KEY int64_t number;
} statement;

typedef struct {
    int64_t reserved;
    int64_t paid;
} funds;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status read_funds(idem_call *call, const statement *cmd,
                                                       funds *result);

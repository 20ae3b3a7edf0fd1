/* A payout's steps are an entry in the books, a transfer, and another entry. */
#pragma once

#include <idem/idem.h>

typedef struct receipt {
    uint32_t run; /* no two runs give the same; a rejection has it as its code */
} receipt;

typedef struct IDEM_COMMAND payout {
    IDEM_KEY uint32_t number;
    IDEM_LABEL uint32_t cents;
} payout;

typedef struct IDEM_COMMAND entry {
    IDEM_SCOPE uint32_t number;
    IDEM_KEY uint32_t step;
    IDEM_IGNORE bool was_finished; /* before this dispatch began */
} entry;

typedef struct IDEM_COMMAND transfer {
    IDEM_KEY uint32_t number;
    uint32_t cents;
    IDEM_IGNORE bool was_finished;
} transfer;

IDEM_HANDLER IDEM_DURABLE idem_status pay_out(idem_call *call, const payout *cmd, receipt *result);
IDEM_HANDLER IDEM_RERUN idem_status enter(idem_call *call, const entry *cmd, receipt *result);
IDEM_HANDLER idem_status pay(idem_call *call, const transfer *cmd, receipt *result);
IDEM_RECOVERY idem_status ask_bank(idem_call *call, const transfer *cmd, receipt *result);

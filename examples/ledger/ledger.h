/* A ledger that lives in the store's own database, so that each transfer happens exactly once. */
#pragma once

#include <idem/idem.h>

enum { ACCOUNTS = 8, OPENING_BALANCE = 1000 };

typedef struct IDEM_COMMAND open_books {
    IDEM_KEY int64_t run;
} open_books;

typedef struct IDEM_COMMAND transfer {
    IDEM_SCOPE int64_t run;
    IDEM_KEY int64_t number;
    int64_t from, to, amount;
} transfer;

typedef struct {
    int64_t balance; /* the payer's, after the transfer */
} receipt;

typedef struct IDEM_COMMAND audit {
    IDEM_KEY int64_t run;
} audit;

typedef struct {
    int64_t entries;
    int64_t transfers; /* distinct ones among the entries */
    int64_t balances[ACCOUNTS];
} report;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status create_accounts(idem_call *call, const open_books *cmd);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status move_money(idem_call *call, const transfer *cmd,
                                                       receipt *result);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status read_books(idem_call *call, const audit *cmd,
                                                       report *result);

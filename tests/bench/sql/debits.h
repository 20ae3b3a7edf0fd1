#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND debit {
    IDEM_KEY uint64_t number;
    int account;
    int64_t cents;
} debit;

typedef struct {
    uint64_t number;
    int64_t cents;
} receipt;

IDEM_HANDLER IDEM_TRANSACTIONAL idem_status take(idem_call *call, const debit *cmd,
                                                 receipt *result);

#pragma once

#include <idem/events.h>

typedef struct IDEM_EVENT payment_made {
    uint64_t account;
    int64_t cents;
    const char *memo;
} payment_made;

IDEM_EVENT_HANDLER("ledger.post", "ledger")
idem_status post_payment(idem_call *call, const payment_made *payment);

IDEM_EVENT_HANDLER("tally.count", "tally")
IDEM_IDEMPOTENT idem_status count_payment(idem_call *call, const payment_made *payment);

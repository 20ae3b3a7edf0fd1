#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND place_order {
    IDEM_KEY uint64_t number;
    int64_t amount;
} place_order;

/* Its handler inserts a row. */
typedef struct IDEM_COMMAND book_order {
    IDEM_KEY uint64_t number;
    int64_t amount;
} book_order;

typedef struct {
    uint64_t number;
    int64_t total;
} order;

IDEM_HANDLER idem_status place(idem_call *call, const place_order *cmd, order *result);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status book(idem_call *call, const book_order *cmd,
                                                 order *result);

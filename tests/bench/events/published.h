#pragma once

#include <idem/events.h>

typedef struct IDEM_EVENT payment_made {
    uint64_t account;
    int64_t cents;
} payment_made;

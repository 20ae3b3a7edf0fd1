/* The memory behind a reply. */
#pragma once

#include "base/arena.h"

typedef struct idem_reply_memory {
    idem_arena *current;
    bool in_use;       /* by a dispatch, whose nested ones share its arena */
    idem_bus *nesting; /* of idem_call_reply(): that call's handle */
} idem_reply_memory;

/* Give a reply that is not in use an empty arena, until `in_use` is cleared. False: no memory. */
bool idem_reply_take(idem_reply *reply);

/* Fill a reply for a call that did not get as far as a dispatch. */
idem_status idem_reply_refuse(idem_reply *reply, idem_status status, const char *format, ...)
    IDEM_PRINTF(3, 4);

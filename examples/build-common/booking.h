#pragma once
#include "seat.h"

#include <idem/idem.h>

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
} book_seat;

IDEM_HANDLER idem_status assign_seat(idem_call *call, const book_seat *cmd, seat *result);

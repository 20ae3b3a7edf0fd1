#pragma once
#include <idem/idem.h>

typedef struct IDEM_COMMAND {
    IDEM_KEY const char *request_id;
} take_ticket;

typedef struct {
    int number;
} ticket;

IDEM_HANDLER idem_status issue_ticket(idem_call *call, const take_ticket *cmd, ticket *result);

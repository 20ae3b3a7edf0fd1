/* The one command that the harnesses dispatch. */
#pragma once

#include <idem/idem.h>

typedef struct IDEM_COMMAND order {
    IDEM_KEY const char *key;
    uint32_t payload;
    IDEM_IGNORE struct dispatch *dispatch;
} order;

/* The text follows from `run`, so that a damaged result shows. */
typedef struct receipt {
    uint32_t run;
    const char *text;
} receipt;

IDEM_HANDLER idem_status place_order(idem_call *call, const order *placed, receipt *result);

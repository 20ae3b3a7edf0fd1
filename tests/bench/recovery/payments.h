#pragma once

#include <idem/idem.h>

typedef struct {
    char id[24];
    int64_t amount;
} payment;

typedef struct IDEM_COMMAND {
    IDEM_KEY uint64_t number;
    const char *account;
    int64_t amount;
    char currency[4];
    int steps; /* with none, the handler does the work itself */
} workflow;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint64_t number;
    IDEM_KEY int index;
    int64_t amount;
} workflow_step;

IDEM_HANDLER IDEM_DURABLE idem_status run_workflow(idem_call *call, const workflow *cmd,
                                                   payment *result);
IDEM_HANDLER IDEM_RERUN idem_status run_step(idem_call *call, const workflow_step *cmd,
                                             payment *result);

/* Running a call's handler for its attempt, and what the value that it returns means. */
#pragma once

#include "bus/call.h"

/* Open the call and its attempt, with no key yet. `call->owner.attempt` and `memory` are set. */
void idem_call_open(idem_call *call, idem_bus *bus, idem_lineage lineage,
                    const idem_command *command, const void *payload);

/* End a call that has no claim, with `call->error` already set. */
void idem_call_stop(idem_call *call, idem_status status);

/* Once it has run or ended: what its caller gets, and why. A replay is decoded into `result`. */
idem_status idem_call_status(idem_call *call, const idem_result *ended, void *result,
                             const idem_error **cause);

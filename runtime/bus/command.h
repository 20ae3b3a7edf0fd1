/* What comes before and after a command's attempt, however it is driven: open, begin, end. */
#pragma once

#include "bus/handler.h"

/* `call->owner.attempt` is set. The call has ended if its arguments are unfit. */
void idem_command_open(idem_call *call, idem_bus *bus, idem_lineage lineage,
                       const idem_command *command, const void *payload, void *result,
                       idem_reply *reply);

/* Pass the middleware, find the key, and give the attempt its claim. */
void idem_command_begin(idem_call *call);

/* The finding of the key alone. False: there is none, or the call has ended. */
bool idem_command_identify(idem_call *call, idem_identity *identity);

/* Fill the result and the reply, and unwind the middleware. If that is left, call it again. */
idem_status idem_command_end(idem_call *call);

/* Refuse a dispatch that has no call. */
idem_status idem_command_refuse(const idem_command *command, void *result, idem_reply *reply,
                                idem_status status, const char *cause);

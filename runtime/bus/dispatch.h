/* Dispatching one command, blocking. */
#pragma once

#include "bus/call.h"

/* As idem_dispatch(), but only to take over the attempt that `resumption` names, unless that is
 * NULL. */
idem_status idem_dispatch_resumed(idem_bus *bus, const idem_command *command, const void *payload,
                                  void *result, idem_reply *reply,
                                  const idem_resumption *resumption);

/* As idem_dispatch(), for a request. */
IDEM_API void idem_dispatch_from(idem_origin *origin, idem_bus *bus, const idem_command *command,
                                 const void *payload, void *result, idem_reply *reply);

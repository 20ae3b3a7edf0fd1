/* Dispatching a command through an event loop. */
#pragma once

#include "bus/call.h"

/* As idem_submit(), for a request, unless `origin` is NULL. */
IDEM_API idem_status idem_submit_from(idem_origin *origin, idem_loop *loop,
                                      const idem_command *command, const void *payload,
                                      void *result, idem_reply *reply, idem_callback *callback,
                                      void *context);

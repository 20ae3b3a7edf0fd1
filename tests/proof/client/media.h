/* Each sends a group of dispatches of one kind, and returns once all have ended. */
#pragma once

#include "dispatch.h"

void send_commands(client *user, way how, dispatch *group, size_t count);
void send_requests(client *user, way how, dispatch *group, size_t count);
void send_messages(client *user, dispatch *group, size_t count);

/* The body of a command's or an event's handler. `draft` is NULL for an event. */
idem_status handle_call(dispatch *self, idem_call *call, receipt *draft);

/* Perhaps dispatch commands from inside a handler. Returns the status of the last, or IDEM_OK. */
idem_status nest_commands(dispatch *parent);

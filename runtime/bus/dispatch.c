#include "bus/dispatch.h"

#include "bus/attempt_private.h"
#include "bus/command.h"
#include "bus/drive.h"
#include "bus/frame.h"

static void dispatch(void *argument)
{
    idem_call *const call = argument;
    idem_command_begin(call);
    idem_attempt_drive(call->owner.attempt);
    idem_command_end(call);
}

static void unwound(void *argument)
{
    idem_call *const call = argument;
    idem_attempt_cancel(call->owner.attempt);
    idem_attempt_proceed(call->owner.attempt);
    idem_command_end(call);
}

static idem_status dispatch_as(idem_bus *bus, const idem_command *command, const void *payload,
                               void *result, idem_reply *reply, const idem_resumption *resumption,
                               idem_origin *origin)
{
    struct idem_attempt attempt;
    idem_call call;
    call.owner.attempt = &attempt;
    idem_command_open(&call, bus, resumption ? IDEM_RECOVERED : IDEM_NESTED, command, payload,
                      result, reply);
    call.resumption = resumption;
    call.origin = origin;
    idem_guard(dispatch, unwound, &call);
    return reply->status;
}

idem_status idem_dispatch_resumed(idem_bus *bus, const idem_command *command, const void *payload,
                                  void *result, idem_reply *reply,
                                  const idem_resumption *resumption)
{
    return dispatch_as(bus, command, payload, result, reply, resumption, NULL);
}

void idem_dispatch_from(idem_origin *origin, idem_bus *bus, const idem_command *command,
                        const void *payload, void *result, idem_reply *reply)
{
    dispatch_as(bus, command, payload, result, reply, NULL, origin);
}

idem_status idem_dispatch(idem_bus *bus, const idem_command *command, const void *payload,
                          void *result, idem_reply *reply)
{
    return bus && reply
               ? dispatch_as(bus, command, payload, result, reply, NULL, NULL)
               : idem_command_refuse(command, result, reply, IDEM_ERR_ARGUMENT, "the bus is NULL");
}

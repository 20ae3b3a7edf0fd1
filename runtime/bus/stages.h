/*
 * The stages of a call, which every way of dispatching goes through: open, begin, drive the job,
 * run if it says so, drive it again, end. After each, `call->job.ticket.step` names the next.
 */
#pragma once

#include "bus/call.h"

/* Leaves the call at IDEM_STEP_RUN, as if it had no key, or at IDEM_STEP_END if it is unfit. */
void idem_call_open(idem_call *call, idem_bus *bus, const idem_command *command,
                    const void *payload, void *result, idem_reply *reply);

/* Pass the middleware, find the key, and open the job. */
void idem_call_begin(idem_call *call);

/* The parts of that, for callers with another source of identity or no use for middleware. */
bool idem_call_identify(idem_call *call, idem_identity *identity); /* false: no key, or ended */
void idem_call_claim(idem_call *call, const idem_identity *identity, uint64_t wait_ms);

/* End a call that holds no claim, with `call->error` already set. */
static inline void idem_call_stop(idem_call *call, idem_status status)
{
    call->status = status;
    call->job.ticket.step = IDEM_STEP_END;
}

/*
 * At IDEM_STEP_RUN: run the handler, unless its claim proves lost, and tell the job. False if it
 * deferred and `call->resume` is set: the call is then not to be touched until that is called, and
 * goes on with idem_call_ran().
 */
bool idem_call_run(idem_call *call);
void idem_call_ran(idem_call *call);

/* Bring a call that has begun to its last step, blocking. */
void idem_call_drive(idem_call *call);

/* At the last step: fill the result and the reply, and unwind the middleware. */
idem_status idem_call_end(idem_call *call);

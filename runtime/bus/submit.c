#include "bus/submit.h"

#include "base/common.h"
#include "bus/attempt_private.h"
#include "bus/command.h"
#include "bus/frame.h"
#include "bus/loop.h"

#include <stdlib.h>

typedef struct submission {
    idem_callback *callback;
    void *context;
    bool on_heap;
    idem_call call;
    struct idem_attempt attempt;
} submission;

static void begin(void *argument)
{
    submission *const submitted = argument;
    idem_command_begin(&submitted->call);
}

static void end(void *argument)
{
    submission *const submitted = argument;
    idem_command_end(&submitted->call);
    if (submitted->on_heap)
        free(submitted);
}

/* A middleware or the key function never returned. There will be no callback. */
static void unwound(void *argument)
{
    submission *const submitted = argument;
    idem_attempt_cancel(&submitted->attempt);
    end(submitted);
}

static void deliver(idem_owner *owner)
{
    submission *const submitted = IDEM_HOLDER(owner, submission, call.owner);
    idem_callback *const callback = submitted->callback;
    void *const context = submitted->context;
    idem_reply *const reply = submitted->call.reply;
    idem_guard(end, unwound, submitted);
    callback(context, reply);
}

idem_status idem_submit_from(idem_origin *origin, idem_loop *loop, const idem_command *command,
                             const void *payload, void *result, idem_reply *reply,
                             idem_callback *callback, void *context)
{
    if (!loop || !reply || !callback)
        return idem_command_refuse(command, result, reply, IDEM_ERR_ARGUMENT,
                                   "the loop, the reply or the callback is NULL");
    if (reply->memory && reply->memory->in_use)
        return idem_command_refuse(
            command, result, reply, IDEM_ERR_ARGUMENT,
            "the reply is in use by another dispatch; each submit needs its own");
    if (idem_loop_is_full(loop))
        return idem_command_refuse(
            command, result, reply, IDEM_ERR_BUSY,
            "the loop has max_in_flight commands; submit again after a callback");
    idem_arena *const lender = origin ? origin->lent.current : NULL;
    submission *const submitted =
        lender ? idem_arena_take(lender, sizeof *submitted) : malloc(sizeof *submitted);
    if (!submitted)
        return idem_command_refuse(command, result, reply, IDEM_ERR_MEMORY, "out of memory");

    idem_bus *const bus = idem_loop_bus(loop);
    submitted->callback = callback;
    submitted->context = context;
    submitted->on_heap = !lender;
    if (lender)
        reply->memory = &origin->lent;
    submitted->call.owner.attempt = &submitted->attempt;
    idem_attempt_tell_parent(bus, IDEM_DEFERRED);
    idem_command_open(&submitted->call, bus, IDEM_DETACHED, command, payload, result, reply);
    submitted->call.origin = origin;
    submitted->attempt.slow = origin && origin->slow;
    idem_guard(begin, unwound, submitted);
    idem_loop_add(loop, &submitted->attempt, deliver);
    return IDEM_OK;
}

idem_status idem_submit(idem_loop *loop, const idem_command *command, const void *payload,
                        void *result, idem_reply *reply, idem_callback *callback, void *context)
{
    return idem_submit_from(NULL, loop, command, payload, result, reply, callback, context);
}

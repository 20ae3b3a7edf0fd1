/* Dispatching a command through an event loop. */
#include "base/common.h"
#include "bus/loop.h"
#include "bus/reply.h"
#include "bus/stages.h"

#include <stdlib.h>

typedef struct submission {
    idem_loop *loop;
    idem_callback *callback;
    void *context;
    idem_call call;
} submission;

static submission *submission_of(idem_job *job)
{
    return IDEM_HOLDER(job, submission, call.job);
}

static void end(submission *submitted)
{
    idem_reply *const reply = submitted->call.reply;
    idem_call_end(&submitted->call);
    idem_loop_leave(submitted->loop);
    submitted->callback(submitted->context, reply);
    free(submitted);
}

static void take_step(idem_job *job)
{
    submission *const submitted = submission_of(job);
    if (job->ticket.step != IDEM_STEP_RUN)
        end(submitted);
    else if (idem_call_run(&submitted->call))
        idem_loop_drive(submitted->loop, job, take_step);
}

static void go_on_after_deferral(idem_job *job)
{
    submission *const submitted = submission_of(job);
    idem_call_ran(&submitted->call);
    idem_loop_drive(submitted->loop, job, take_step);
}

static void resume(idem_call *call)
{
    idem_loop_post(submission_of(&call->job)->loop, &call->job, go_on_after_deferral);
}

static void drive_blocking(idem_job *job)
{
    idem_call_drive(&submission_of(job)->call);
}

static idem_status refuse(const idem_command *command, void *result, idem_reply *reply,
                          idem_status status, const char *cause)
{
    if (result)
        memset(result, 0, command->result_size);
    return idem_reply_refuse(reply, status, "%s", cause);
}

idem_status idem_submit(idem_loop *loop, const idem_command *command, const void *payload,
                        void *result, idem_reply *reply, idem_callback *callback, void *context)
{
    if (!loop || !reply || !callback)
        return refuse(command, result, reply, IDEM_ERR_ARGUMENT,
                      "the loop, the reply or the callback is NULL");
    if (reply->memory && reply->memory->in_use)
        return refuse(command, result, reply, IDEM_ERR_ARGUMENT,
                      "the reply is in use by another dispatch; each submit needs its own");
    if (!idem_loop_enter(loop))
        return refuse(command, result, reply, IDEM_ERR_BUSY,
                      "the loop has max_in_flight commands; submit again after a callback");
    submission *const submitted = malloc(sizeof *submitted);
    if (!submitted) {
        idem_loop_leave(loop);
        return refuse(command, result, reply, IDEM_ERR_MEMORY, "out of memory");
    }

    submitted->loop = loop;
    submitted->callback = callback;
    submitted->context = context;
    idem_call *const call = &submitted->call;
    idem_call_open(call, idem_loop_bus(loop), command, payload, result, reply);
    idem_call_begin(call);
    if (call->job.ticket.step == IDEM_STEP_ASK && command->transactional) {
        idem_loop_offload(loop, &call->job, drive_blocking, take_step);
    } else {
        call->resume = resume;
        idem_loop_drive(loop, &call->job, take_step);
    }
    return IDEM_OK;
}

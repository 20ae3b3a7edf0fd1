#include "bus/drive.h"

#include "base/common.h"
#include "bus/bus.h"

enum { OPS_PER_CALL = 256 };

void idem_job_wait(idem_job *job)
{
    const int64_t next_try_ms = idem_job_next_try_ms(job);
    if (job->ticket.step != IDEM_STEP_WAIT)
        return;
    idem_waiters_sleep(&job->bus->waiters, &job->ticket.op.id, next_try_ms);
    idem_ticket_retry(&job->ticket);
}

void idem_job_drive(idem_job *job)
{
    idem_op *const op = &job->ticket.op;
    while (job->ticket.step <= IDEM_STEP_WAIT && !idem_job_drop_if_inherited(job)) {
        if (job->ticket.step == IDEM_STEP_WAIT) {
            idem_job_wait(job);
        } else if (!idem_job_reply_early(job)) {
            idem_pool_execute(&job->bus->pool, &op, 1);
            idem_job_answered(job);
        }
    }
}

void idem_jobs_ask(idem_job *const *jobs, size_t count)
{
    for (size_t next = 0; next < count;) {
        idem_op *ops[OPS_PER_CALL];
        size_t asked = 0;
        for (; next < count && asked < OPS_PER_CALL; next++)
            if (jobs[next]->ticket.step == IDEM_STEP_ASK && !idem_job_drop_if_inherited(jobs[next]))
                ops[asked++] = &jobs[next]->ticket.op;
        if (asked > 0)
            idem_pool_execute(&IDEM_HOLDER(ops[0], idem_job, ticket.op)->bus->pool, ops, asked);
        for (size_t i = 0; i < asked; i++)
            idem_job_answered(IDEM_HOLDER(ops[i], idem_job, ticket.op));
    }
}

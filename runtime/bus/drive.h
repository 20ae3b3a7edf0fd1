/* The drivers that block. They do their I/O on the calling thread. */
#pragma once

#include "bus/job.h"

/* Bring a job that is not transactional to IDEM_STEP_RUN, IDEM_STEP_REPLAY or IDEM_STEP_END. */
IDEM_API void idem_job_drive(idem_job *job);

/*
 * Have one bus's store answer, together and in order, each job that is at IDEM_STEP_ASK. None is
 * transactional. Jobs may be left at IDEM_STEP_WAIT: waiting while holding claims could deadlock.
 */
IDEM_API void idem_jobs_ask(idem_job *const *jobs, size_t count);

/* Block a job at IDEM_STEP_WAIT until it should ask again, or has given up. */
void idem_job_wait(idem_job *job);

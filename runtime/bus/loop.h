/* The driver that does not block. All but idem_loop_post() is for the loop's own thread. */
#pragma once

#include "bus/job.h"

IDEM_API idem_bus *idem_loop_bus(const idem_loop *loop);

/* Count a piece of work against `max_in_flight`; false if the loop is full. Closing waits for it.
 */
IDEM_API bool idem_loop_enter(idem_loop *loop);
IDEM_API void idem_loop_leave(idem_loop *loop);

/*
 * Bring a job that is not transactional to IDEM_STEP_RUN, IDEM_STEP_REPLAY or IDEM_STEP_END, then
 * call `ready` from idem_loop_process(). A job that is already there just gets the call.
 */
IDEM_API void idem_loop_drive(idem_loop *loop, idem_job *job, idem_job_action *ready);

/* The same, from any thread. */
IDEM_API void idem_loop_post(idem_loop *loop, idem_job *job, idem_job_action *ready);

/* The same, after `errand` has been done on a thread that may block. The store has transactions. */
void idem_loop_offload(idem_loop *loop, idem_job *job, idem_job_action *errand,
                       idem_job_action *ready);

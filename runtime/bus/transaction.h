/* The driver for jobs whose claim, run and record share one transaction of the store's. */
#pragma once

#include "bus/job.h"

/* The connection of this thread's open transaction on `bus`, or NULL. */
idem_connection *idem_transaction_current(const idem_bus *bus);

/*
 * Before a blocking driver takes a new job: inside a transaction that locks out every other
 * writer, the job joins that transaction, or ends if it cannot safely do so.
 */
void idem_transaction_admit(idem_job *job);

/*
 * Bring a transactional job to its end, in this thread's open transaction if it has one. `run`
 * must call idem_job_ran(). It is called again if a commit is found not to have happened.
 */
void idem_job_transact(idem_job *job, idem_job_action *run);

/*
 * A ticket on a bus. A job does what each step of the state machine means for the process: its
 * lease, its notices, its waiting, and whatever the store missed. Commands, HTTP and events all
 * open a job, have a driver (bus/drive.h or bus/loop.h) bring it to a step that is theirs, and
 * after a run hand it to a driver again.
 *
 * A job must not move, and once opened must reach IDEM_STEP_REPLAY or IDEM_STEP_END; it then
 * needs no closing. One thread uses it at a time, and that thread may change.
 */
#pragma once

#include "bus/leases.h"
#include "bus/waiters.h"
#include "codec/identity.h"

/* How long a driver lets an outcome wait for others to share its round trip: a crash loses it. */
enum { IDEM_UNRECORDED_MS_MAX = 10 };

typedef struct idem_job_spec {
    idem_identity identity;
    const char *name; /* lasts until the job ends */
    uint64_t ttl_s;   /* 0: the bus's */
    uint64_t wait_ms;
    bool rerun;
    bool transactional;
    idem_arena *memory; /* for a replayed outcome; not to be touched while a driver has the job */
} idem_job_spec;

typedef struct idem_job idem_job;

typedef void idem_job_action(idem_job *job);

struct idem_job {
    idem_ticket ticket;
    idem_bus *bus;
    unsigned forks;
    idem_lease lease;
    int64_t claimed_ms; /* roughly when it last asked for a whole lease */
    uint64_t wait_ms;
    int64_t waiting_since_ms;
    idem_error error; /* the message that goes with the ticket's status */

    /* While a loop has the job. */
    TAILQ_ENTRY(idem_job) link;
    idem_job_action *ready;
    idem_job_action *errand;
    idem_waiter waiter;
    int64_t due_ms;
};

/* The job may end at once, as when it is transactional and the store is not. */
IDEM_API void idem_job_open(idem_job *job, idem_bus *bus, const idem_job_spec *spec);

/*
 * At IDEM_STEP_RUN, just before the run. A claim that has stood unused for half its lease may
 * since have been given to another: the job then goes back to IDEM_STEP_ASK, and this is true.
 */
IDEM_API bool idem_job_needs_confirming(idem_job *job);

/* At IDEM_STEP_RUN: say how the run ended. `outcome` must last until the job does. */
IDEM_API void idem_job_ran(idem_job *job, idem_ending ending, idem_bytes outcome);

/* At IDEM_STEP_WAIT: end the job with IDEM_ERR_IN_PROGRESS. */
void idem_job_give_up(idem_job *job);

/* For drivers. */

/* End a job that holds no claim. */
void idem_job_refuse(idem_job *job, idem_status status, const char *format, ...) IDEM_PRINTF(3, 4);

/* At IDEM_STEP_ASK, once the store has answered. */
void idem_job_answered(idem_job *job);

/* At IDEM_STEP_ASK: send a completion without waiting, and end the job, if the bus allows it. */
bool idem_job_reply_early(idem_job *job);

/* At IDEM_STEP_WAIT: when to ask again. With its waiting time used up, it ends and returns 0. */
int64_t idem_job_next_try_ms(idem_job *job);

/* In a forked child, end a job of the parent's without a word to the store. */
bool idem_job_drop_if_inherited(idem_job *job);

/* Answer a claim from what `holder`, a job that this thread is in the middle of, is doing. */
void idem_job_meet(idem_job *job, const idem_job *holder);

/* One handler's turn at one message. */
#pragma once

#include "bus/call.h"
#include "events/reading.h"

typedef enum idem_turn {
    IDEM_TURN_HANDLED,  /* now or earlier */
    IDEM_TURN_REJECTED, /* the same */
    IDEM_TURN_FAILED,   /* it ran, and may run again */
    IDEM_TURN_BLOCKED,  /* it could not run yet */
    IDEM_TURN_HOPELESS, /* it must not run again */
} idem_turn;

typedef struct idem_task {
    const idem_route *route;
    const idem_reading *reading;
    idem_reply *reply;
    idem_identity identity;
    const struct idem_task *original; /* an earlier task of the round for the same record */
    bool claimed_ahead;               /* and not yet played or released */
    bool handled;
    uint32_t fatal_crashes; /* how many make this attempt one too many; else 0 */
    idem_call call;
} idem_task;

void idem_route_init(idem_route *route, const idem_event_handler *handler, uint64_t ttl_s);

/*
 * Whether its claim may be made before its turn. A crash in between looks like one in the handler,
 * which only a handler that runs again after a crash can bear.
 */
static inline bool idem_task_can_claim_ahead(const idem_task *task)
{
    return task->route->handler->guarantee == IDEM_GUARANTEE_ONCE;
}

/* Leaves the task's job for idem_jobs_ask(). */
void idem_task_claim_ahead(idem_task *task, idem_bus *bus);

/*
 * Run the handler if that is right. A job that was claimed ahead may be left for idem_jobs_ask().
 * Unless the message was handled, `progress` gets the status and the cause.
 */
idem_turn idem_task_play(idem_task *task, const idem_consumer *consumer, idem_progress *progress);

/* Give back an unused claim, through idem_jobs_ask(). */
void idem_task_release(idem_task *task);

/* One handler's turn at one message. */
#pragma once

#include "bus/call.h"
#include "events/parsed_message.h"

typedef enum idem_turn {
    IDEM_TURN_HANDLED,  /* now or earlier */
    IDEM_TURN_REJECTED, /* the same */
    IDEM_TURN_FAILED,   /* it ran, and may run again */
    IDEM_TURN_BLOCKED,  /* it could not run yet */
    IDEM_TURN_HOPELESS, /* it must not run again */
} idem_turn;

typedef struct idem_invocation {
    const idem_subscription *subscription;
    const idem_parsed_message *parsed;
    idem_reply *reply;
    idem_identity identity;
    const struct idem_invocation
        *original;      /* an earlier invocation of the batch for the same record */
    bool claimed_ahead; /* and not yet played or released */
    bool handled;
    uint32_t fatal_crashes; /* how many make this attempt one too many; else 0 */
    idem_call call;
} idem_invocation;

void idem_subscription_init(idem_subscription *subscription, const idem_event_handler *handler,
                            uint64_t ttl_s);

/*
 * Whether its claim may be made before its turn. A crash in between looks like one in the handler,
 * which only a handler that runs again after a crash can bear.
 */
static inline bool idem_invocation_can_claim_ahead(const idem_invocation *invocation)
{
    return invocation->subscription->handler->guarantee == IDEM_GUARANTEE_ONCE;
}

/* Leaves the invocation's job for idem_jobs_ask(). */
void idem_invocation_claim_ahead(idem_invocation *invocation, idem_bus *bus);

/*
 * Run the handler if that is right. A job that was claimed ahead may be left for idem_jobs_ask().
 * Unless the message was handled, `progress` gets the status and the cause.
 */
idem_turn idem_invocation_play(idem_invocation *invocation, const idem_consumer *consumer,
                               idem_progress *progress);

/* Give back an unused claim, through idem_jobs_ask(). */
void idem_invocation_release(idem_invocation *invocation);

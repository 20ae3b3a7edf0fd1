/* One handler's turn at one message. */
#pragma once

#include "bus/call.h"
#include "bus/pipeline.h"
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
    idem_identity identity;
    idem_former formers[IDEM_EVENT_FORMERS_MAX];
    const struct idem_invocation *original; /* an earlier one of the batch for the same record */
    bool handled;
    idem_call call; /* its attempt and its memory are set by the batch */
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

/* Set `identity`, from its subscription and its message. */
void idem_invocation_identify(idem_invocation *invocation, const idem_consumer *consumer,
                              bool per_topic);

void idem_invocation_enqueue(idem_invocation *invocation, const idem_consumer *consumer,
                             idem_pipeline *pipeline);

/* Run the handler if that is right. Unless it is handled, `progress` gets the status and cause. */
idem_turn idem_invocation_take_turn(idem_invocation *invocation, idem_consumer *consumer,
                                    idem_pipeline *pipeline, idem_progress *progress);

/* Counting notices and passing them to the observer. */
#pragma once

#include "bus/state.h"
#include "bus/stripe.h"

#include <stdalign.h>
#include <stdatomic.h>

typedef struct idem_notices {
    idem_observer *observer;
    void *context;
    struct {
        alignas(IDEM_STRIPE_ALIGNMENT) _Atomic uint64_t counts[IDEM_NOTICE_KINDS];
    } stripes[IDEM_STRIPE_COUNT];
} idem_notices;

void idem_notify(idem_notices *notices, idem_notice_kind kind, const idem_op *op);

/* Deliver and clear the notices that the state has raised. */
static inline void idem_notify_raised(idem_notices *notices, idem_state *state)
{
    for (; state->notices != 0; state->notices &= state->notices - 1)
        idem_notify(notices, (idem_notice_kind)__builtin_ctz(state->notices), &state->op);
}

uint64_t idem_notices_count(const idem_notices *notices, idem_notice_kind kind);

/* As idem_bus_metrics(). */
size_t idem_notices_metrics(const idem_notices *notices, char *text, size_t size);

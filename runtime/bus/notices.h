/* Counting what happens on a bus, and passing notices to the observer. */
#pragma once

#include "base/clock.h"
#include "bus/state.h"
#include "bus/tally.h"

/* The operations that an attempt asks for. */
enum { IDEM_TIMED_OPS = IDEM_OP_PEEK + 1 };

typedef struct idem_notices {
    idem_observer *observer;
    void *context;
    atomic_bool is_timing; /* only once the metrics have been read, since clocks are slow */
    idem_tallies tallies;
    struct {
        alignas(IDEM_STRIPE_ALIGNMENT) idem_histogram waits[IDEM_TIMED_OPS];
    } stripes[IDEM_STRIPE_COUNT];
} idem_notices;

void idem_notify(idem_notices *notices, idem_notice_kind kind, const idem_op *op);

/* A store error that belongs to no command, as in a purge or a listing. */
static inline void idem_notify_background_error(idem_notices *notices, idem_error *error)
{
    idem_notify(notices, IDEM_NOTICE_STORE_ERROR, &(const idem_op){ .name = "", .error = error });
}

/* Deliver and clear the notices that the state has raised. */
static inline void idem_notify_raised(idem_notices *notices, idem_state *state)
{
    for (; state->notices != 0; state->notices &= state->notices - 1)
        idem_notify(notices, (idem_notice_kind)__builtin_ctz(state->notices), &state->op);
}

uint64_t idem_notices_count(const idem_notices *notices, idem_notice_kind kind);

/* Show an event handler's counts of reports from now on, so that its first is seen as a rise. */
idem_tally *idem_notices_expect_reports(idem_notices *notices, const char *handler);
void idem_notices_report(idem_notices *notices, const idem_report *report);

/* The start of something to time, or 0 if nothing is timed. */
static inline int64_t idem_notices_start(const idem_notices *notices)
{
    return atomic_load_explicit(&notices->is_timing, memory_order_relaxed) ? idem_now_ns() : 0;
}

/* The end of a handler's run, and of a wait for the store. `since_ns` is not 0. */
void idem_notices_ran(idem_notices *notices, const char *name, int64_t since_ns);
void idem_notices_waited(idem_notices *notices, idem_op_kind kind, int64_t since_ns);

/* Counting notices and passing them to the observer. */
#pragma once

#include "bus/lane.h"
#include "bus/ticket.h"

#include <stdalign.h>
#include <stdatomic.h>

typedef struct idem_notices {
    idem_observer *observer;
    void *context;
    struct {
        alignas(IDEM_LANE_ALIGNMENT) _Atomic uint64_t counts[IDEM_NOTICE_KINDS];
    } lanes[IDEM_LANE_COUNT];
} idem_notices;

void idem_notify(idem_notices *notices, idem_notice_kind kind, const idem_op *op);

/* Deliver and clear the notices that the ticket has raised. */
static inline void idem_notify_raised(idem_notices *notices, idem_ticket *ticket)
{
    for (; ticket->notices != 0; ticket->notices &= ticket->notices - 1)
        idem_notify(notices, (idem_notice_kind)__builtin_ctz(ticket->notices), &ticket->op);
}

uint64_t idem_notices_count(const idem_notices *notices, idem_notice_kind kind);

/* As idem_bus_metrics(). */
size_t idem_notices_metrics(const idem_notices *notices, char *text, size_t size);

#include "bus/notices.h"

#include "base/thread.h"

#include <inttypes.h>
#include <stdio.h>

const char *idem_notice_name(idem_notice_kind kind)
{
#define NAME(name, text) text,
    static const char *const names[] = { IDEM_NOTICES(NAME) };
#undef NAME
    return (size_t)kind < IDEM_NOTICE_KINDS ? names[kind] : "(not an idem_notice_kind)";
}

void idem_notify(idem_notices *notices, idem_notice_kind kind, const idem_op *op)
{
    atomic_fetch_add_explicit(&notices->stripes[idem_stripe()].counts[kind], 1,
                              memory_order_relaxed);
    if (!notices->observer)
        return;
    const idem_notice notice = {
        .kind = kind,
        .attempt = op->attempt ? op->attempt : op->record.attempt,
        .name = op->name,
        .id = op->id,
        .message = kind == IDEM_NOTICE_STORE_ERROR || kind == IDEM_NOTICE_UNRECOVERED
                       ? op->error->message
                       : "",
    };
    const int cancellation = idem_cancellation_off();
    notices->observer(notices->context, &notice);
    idem_cancellation_restore(cancellation);
}

uint64_t idem_notices_count(const idem_notices *notices, idem_notice_kind kind)
{
    uint64_t count = 0;
    for (size_t stripe = 0; stripe < IDEM_STRIPE_COUNT && (size_t)kind < IDEM_NOTICE_KINDS;
         stripe++)
        count += notices->stripes[stripe].counts[kind];
    return count;
}

size_t idem_notices_metrics(const idem_notices *notices, char *text, size_t size)
{
    size_t length =
        (size_t)snprintf(text, size,
                         "# HELP idem_notices_total What happened to idempotency keys.\n"
                         "# TYPE idem_notices_total counter\n");
    for (idem_notice_kind kind = 0; kind < IDEM_NOTICE_KINDS; kind++) {
        const bool has_room = length < size;
        length += (size_t)snprintf(has_room ? text + length : NULL, has_room ? size - length : 0,
                                   "idem_notices_total{kind=\"%s\"} %" PRIu64 "\n",
                                   idem_notice_name(kind), idem_notices_count(notices, kind));
    }
    return length;
}

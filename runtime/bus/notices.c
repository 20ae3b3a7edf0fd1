#include "bus/notices.h"

#include "base/thread.h"

const char *idem_notice_name(idem_notice_kind kind)
{
#define NAME(name, text) text,
    static const char *const names[] = { IDEM_NOTICES(NAME) };
#undef NAME
    return (size_t)kind < IDEM_NOTICE_KINDS ? names[kind] : "(not an idem_notice_kind)";
}

void idem_notify(idem_notices *notices, idem_notice_kind kind, const idem_op *op)
{
    idem_tally *const tally = idem_tally_of(&notices->tallies, op->name);
    atomic_fetch_add_explicit(&tally->stripes[idem_stripe()].notices[kind], 1,
                              memory_order_relaxed);
    if (!notices->observer)
        return;
    const idem_notice notice = {
        .kind = kind,
        .attempt = op->attempt ? op->attempt : op->record.attempt,
        .name = op->name,
        .id = op->id,
        .message = kind == IDEM_NOTICE_STORE_ERROR || kind == IDEM_NOTICE_UNRECOVERED ||
                           kind == IDEM_NOTICE_UNPUBLISHED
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
    const idem_tally *tally;
    for (size_t place = 0;
         (size_t)kind < IDEM_NOTICE_KINDS && (tally = idem_tally_next(&notices->tallies, &place));)
        count += idem_tally_notices(tally, kind);
    return count;
}

idem_tally *idem_notices_expect_reports(idem_notices *notices, const char *handler)
{
    idem_tally *const tally = idem_tally_of(&notices->tallies, handler ? handler : "");
    if (!tally->is_consumer)
        tally->is_consumer = true;
    return tally;
}

void idem_notices_report(idem_notices *notices, const idem_report *report)
{
    idem_tally *const tally = idem_notices_expect_reports(notices, report->handler);
    atomic_fetch_add_explicit(&tally->stripes[idem_stripe()].reports[report->kind], 1,
                              memory_order_relaxed);
}

void idem_notices_ran(idem_notices *notices, const char *name, int64_t since_ns)
{
    idem_histogram_add(&idem_tally_of(&notices->tallies, name)->stripes[idem_stripe()].runs,
                       idem_now_ns() - since_ns);
}

void idem_notices_waited(idem_notices *notices, idem_op_kind kind, int64_t since_ns)
{
    idem_histogram_add(&notices->stripes[idem_stripe()].waits[kind], idem_now_ns() - since_ns);
}

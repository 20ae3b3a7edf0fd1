/* Telling the reporter, and the poll's caller. */
#include "bus/engine.h"
#include "events/consumer.h"

#include <inttypes.h>

const char *idem_report_name(idem_report_kind kind)
{
#define NAME(name, text) text,
    static const char *const names[] = { IDEM_REPORTS(NAME) };
#undef NAME
    return (size_t)kind < IDEM_REPORT_KINDS ? names[kind] : "(not an idem_report_kind)";
}

/* What to say of the message to the poll's caller; NULL if it needs no attention. */
static const char *trouble_of(const idem_report *report)
{
    switch (report->kind) {
    case IDEM_REPORT_STUCK:
        return "has stopped its partition";
    case IDEM_REPORT_REJECTED:
        return "was rejected";
    case IDEM_REPORT_LOST:
        return "was lost";
    case IDEM_REPORT_TRANSPORT_ERROR:
        return "is waiting";
    case IDEM_REPORT_WAITING:
        return report->status == IDEM_ERR_IN_PROGRESS ? NULL : "is waiting";
    default:
        return NULL;
    }
}

/* A poll returns one trouble: the one that is least likely to be reported again. */
static int weight_of(idem_report_kind kind)
{
    return kind == IDEM_REPORT_LOST ? 2 : kind == IDEM_REPORT_STUCK || kind == IDEM_REPORT_REJECTED;
}

static void keep_trouble(idem_consumer *consumer, const idem_report *report, const char *trouble)
{
    const idem_message *const message = report->message;
    const char *const handler = report->handler;
    consumer->status = report->status;
    consumer->trouble_kind = report->kind;
    consumer->trouble = *report->cause;
    if (message)
        idem_error_set(&consumer->trouble, report->status,
                       "%s[%" PRId32 "] offset %" PRId64 " %s: %s%s%s", message->topic,
                       message->partition, message->offset, trouble, handler ? handler : "",
                       handler ? ": " : "", report->cause->message);
    consumer->trouble.code = report->cause->code;
}

void idem_consumer_report(idem_consumer *consumer, const idem_report *report)
{
    const char *const trouble = trouble_of(report);
    if (trouble && (consumer->status == IDEM_OK ||
                    weight_of(report->kind) > weight_of(consumer->trouble_kind)))
        keep_trouble(consumer, report, trouble);
    idem_notices_report(&consumer->bus->engine->notices, report);
    if (consumer->options.reporter)
        consumer->options.reporter(consumer->bus->engine->options.context, report);
}

void idem_consumer_report_progress(idem_consumer *consumer, idem_report_kind kind,
                                   const idem_partition *partition, size_t index)
{
    const idem_progress *const progress = &partition->progress[index];
    idem_consumer_report(consumer, &(const idem_report){
                                       .kind = kind,
                                       .status = progress->status,
                                       .attempts = progress->failures,
                                       .message = idem_partition_first(partition),
                                       .handler = idem_consumer_handler_id(consumer, index),
                                       .cause = &progress->cause,
                                   });
}

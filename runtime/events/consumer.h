/*
 * What a consumer is made of. A poll fetches messages into their partitions, handles a batch from
 * the partitions that are due, sees to what was given up on, and commits.
 */
#pragma once

#include "base/arena.h"
#include "base/common.h"
#include "events/partition.h"
#include "events/transport.h"

/* One of the consumer's handlers, as the bus sees it. */
typedef struct idem_subscription {
    const idem_event_handler *handler;
    idem_command command;
} idem_subscription;

struct idem_consumer {
    idem_bus *bus;
    idem_transport *transport;
    idem_consumer_options options; /* with the defaults filled in, pointing into `memory` */
    const char *name;
    idem_subscription *subscriptions;
    size_t subscription_count;
    bool takes_raw, takes_typed;
    const idem_event *const *events; /* all that its map declares */
    size_t event_count;
    idem_arena memory;

    idem_membership membership;
    idem_group_member *member;
    const idem_message *unkept; /* from the transport, while there is no memory for a copy */
    TAILQ_HEAD(, idem_partition) partitions;
    struct idem_batch *batch;

    uint64_t token;                  /* in its crash marks */
    int64_t store_optional_until_ms; /* idempotent handlers go uncounted, as the store is away */

    bool polling;
    idem_status status; /* what this poll will return */
    idem_error trouble;
    idem_report_kind trouble_kind;
};

/* Tell the reporter, and keep for the poll's caller what needs a person's attention. */
void idem_consumer_report(idem_consumer *consumer, const idem_report *report);

/* Report the progress at `index` with the partition's first message. */
void idem_consumer_report_progress(idem_consumer *consumer, idem_report_kind kind,
                                   const idem_partition *partition, size_t index);

/* The id of the handler whose progress is at `index`; NULL for that of the message itself. */
static inline const char *idem_consumer_handler_id(const idem_consumer *consumer, size_t index)
{
    return index < consumer->subscription_count ? consumer->subscriptions[index].handler->id : NULL;
}

/* The pause after this many failures in a row. */
static inline int64_t idem_consumer_backoff_ms(const idem_consumer *consumer, uint32_t failures)
{
    return idem_min((int64_t)consumer->options.backoff_ms << idem_min(failures - 1, 31),
                    (int64_t)consumer->options.max_backoff_ms);
}

/* The messages of one partition that have been fetched and are not finished. */
#pragma once

#include "events/message.h"

typedef enum idem_handler_state {
    IDEM_HANDLER_OPEN,
    IDEM_HANDLER_DONE,
    IDEM_HANDLER_GIVEN_UP,
} idem_handler_state;

/* How one handler has fared with the partition's first message. */
typedef struct idem_progress {
    idem_handler_state state;
    idem_status status;
    uint32_t failures;
    uint32_t waits;
    int64_t due_ms;
    idem_error cause;

    /* Of the partition's later messages too: when runs stop being counted; 0: it is not known. */
    int64_t counted_until_ms;
} idem_progress;

typedef struct idem_partition {
    TAILQ_ENTRY(idem_partition) link;
    const char *topic;
    int32_t number;

    STAILQ_HEAD(, idem_queued_message) messages;
    size_t count;
    size_t bytes;
    bool paused;         /* at the transport */
    int64_t uncommitted; /* the offset to commit; 0: none */

    /* How many messages a batch may claim for. It drops to 1 at a block, which ends a livelock. */
    size_t window;
    bool cut_short; /* in this batch */
    int64_t due_ms;

    /* The first message is to be dead-lettered, or has stopped the partition. */
    bool given_up;
    struct idem_delivery *dead_letter;
    uint32_t dead_letter_failures;

    size_t progress_count;
    idem_progress progress[]; /* one for each subscription, then one for the message itself */
} idem_partition;

static inline const idem_message *idem_partition_first(const idem_partition *partition)
{
    return &STAILQ_FIRST(&partition->messages)->message;
}

/* NULL if the consumer has had no message from it. */
idem_partition *idem_partition_find(idem_consumer *consumer, const char *topic, int32_t number);

/* Add a copy of the message to its partition. False if memory runs out. */
bool idem_partition_add(idem_consumer *consumer, const idem_message *message);

/* Every handler is done with the first message, or it has been dead-lettered. */
void idem_partition_finish(idem_partition *partition);

/* Give what was given up on a new set of attempts. */
void idem_partition_reopen(idem_partition *partition);

/* Commit what is finished, and keep the transport from piling up more than is useful. */
void idem_partition_settle(idem_consumer *consumer, idem_partition *partition);

void idem_partition_drop(idem_consumer *consumer, idem_partition *partition);

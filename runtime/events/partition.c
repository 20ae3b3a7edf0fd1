#include "events/consumer.h"

#include <stdlib.h>

/* A pause costs what the transport has fetched ahead, so a short wait is sat out without one. */
enum { PAUSE_BYTES = 2 << 20, PAUSE_COUNT = 16 };

idem_partition *idem_partition_find(idem_consumer *consumer, const char *topic, int32_t number)
{
    idem_partition *partition = TAILQ_FIRST(&consumer->partitions);
    while (partition && (partition->number != number || strcmp(partition->topic, topic) != 0))
        partition = TAILQ_NEXT(partition, link);
    return partition;
}

static idem_partition *start(idem_consumer *consumer, const char *topic, int32_t number)
{
    const size_t progress_count = consumer->subscription_count + 1;
    const size_t topic_size = strlen(topic) + 1;
    idem_partition *const partition =
        calloc(1, sizeof *partition + progress_count * sizeof(idem_progress) + topic_size);
    if (!partition)
        return NULL;
    partition->topic = memcpy(&partition->progress[progress_count], topic, topic_size);
    partition->number = number;
    partition->window = (size_t)consumer->options.max_batch;
    partition->progress_count = progress_count;
    STAILQ_INIT(&partition->messages);
    TAILQ_INSERT_TAIL(&consumer->partitions, partition, link);
    return partition;
}

bool idem_partition_add(idem_consumer *consumer, const idem_message *message)
{
    idem_partition *partition = idem_partition_find(consumer, message->topic, message->partition);
    if (!partition)
        partition = start(consumer, message->topic, message->partition);
    idem_queued_message *const queued = partition ? idem_queued_message_new(message) : NULL;
    if (!queued)
        return false;
    STAILQ_INSERT_TAIL(&partition->messages, queued, link);
    partition->count++;
    partition->bytes += queued->size;
    return true;
}

static void remove_first(idem_partition *partition)
{
    idem_queued_message *const queued = STAILQ_FIRST(&partition->messages);
    STAILQ_REMOVE_HEAD(&partition->messages, link);
    partition->count--;
    partition->bytes -= queued->size;
    free(queued);
}

static void start_over(idem_partition *partition, bool keep_done)
{
    for (size_t i = 0; i < partition->progress_count; i++) {
        idem_progress *const progress = &partition->progress[i];
        if (keep_done && progress->state == IDEM_HANDLER_DONE)
            continue;
        progress->state = IDEM_HANDLER_OPEN;
        progress->failures = progress->waits = 0;
        progress->due_ms = 0;
    }
    partition->given_up = false;
    partition->dead_letter_failures = 0;
    partition->due_ms = 0;
}

void idem_partition_finish(idem_partition *partition)
{
    partition->uncommitted = idem_partition_first(partition)->offset + 1;
    remove_first(partition);
    start_over(partition, false);
}

void idem_partition_reopen(idem_partition *partition)
{
    start_over(partition, true);
}

static void set_paused(idem_consumer *consumer, idem_partition *partition, bool paused)
{
    if (partition->paused != paused)
        consumer->transport->methods->pause(consumer->member, partition->topic, partition->number,
                                            paused);
    partition->paused = paused;
}

void idem_partition_settle(idem_consumer *consumer, idem_partition *partition)
{
    if (partition->uncommitted > 0)
        consumer->transport->methods->commit(consumer->member, partition->topic, partition->number,
                                             partition->uncommitted);
    partition->uncommitted = 0;

    const size_t share = partition->paused ? 2 : 1;
    set_paused(consumer, partition,
               partition->bytes >= PAUSE_BYTES / share && partition->count >= PAUSE_COUNT / share);
}

void idem_partition_drop(idem_consumer *consumer, idem_partition *partition)
{
    /* A pause would outlast the assignment. */
    set_paused(consumer, partition, false);
    TAILQ_REMOVE(&consumer->partitions, partition, link);
    while (!STAILQ_EMPTY(&partition->messages))
        remove_first(partition);
    idem_delivery_free(partition->dead_letter);
    free(partition);
}

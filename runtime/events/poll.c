/* A poll: fetch, handle a batch, see to what was given up on, commit. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "bus/frame.h"
#include "bus/token.h"
#include "events/batch.h"
#include "events/dead_letter.h"

enum { FETCH_BYTES_MAX = 1 << 20 };

/* It asks at least once, however much is waiting here, since that keeps it in its group. */
static void fetch(idem_consumer *consumer, uint64_t timeout_ms)
{
    const int64_t now_ms = idem_now_ms();
    int64_t wait_ms = timeout_ms < INT32_MAX ? (int64_t)timeout_ms : INT32_MAX;
    size_t count = 0;
    size_t bytes = 0;
    const idem_partition *partition;
    TAILQ_FOREACH (partition, &consumer->partitions, link) {
        if (partition->count > 0)
            wait_ms = idem_min(wait_ms, idem_max(0, partition->due_ms - now_ms));
        if (partition->due_ms <= now_ms)
            count += (size_t)idem_min((int64_t)partition->count, (int64_t)partition->window);
    }

    do {
        const idem_message *const message =
            consumer->unkept ? consumer->unkept
                             : consumer->transport->methods->next(consumer->member, (int)wait_ms);
        if (!message)
            return;
        consumer->unkept = idem_partition_add(consumer, message) ? NULL : message;
        bytes += message->value.size;
        wait_ms = 0;
    } while (!consumer->unkept && ++count < consumer->options.max_batch && bytes < FETCH_BYTES_MAX);
    if (consumer->unkept)
        consumer->status = idem_error_no_memory(&consumer->trouble);
}

static void settle_partitions(idem_consumer *consumer)
{
    const int64_t now_ms = idem_now_ms();
    idem_partition *partition;
    TAILQ_FOREACH (partition, &consumer->partitions, link) {
        if (partition->given_up && partition->due_ms <= now_ms)
            idem_dead_letter_process(consumer, partition);
        idem_partition_settle(consumer, partition);
    }
}

static void handle_batch(void *argument)
{
    const idem_consumer *const consumer = argument;
    idem_batch_handle(consumer->batch);
}

/* A handler that never returns counts as a crash, so the consumer goes on as if it were another. */
static void unwound(void *argument)
{
    idem_consumer *const consumer = argument;
    idem_batch_unwind(consumer->batch);
    consumer->token = idem_token_new();
    idem_partition *partition;
    TAILQ_FOREACH (partition, &consumer->partitions, link)
        for (size_t i = 0; i < partition->progress_count; i++)
            partition->progress[i].counted_until_ms = 0;
    consumer->polling = false;
}

idem_status idem_consumer_poll(idem_consumer *consumer, uint64_t timeout_ms, idem_error *error)
{
    idem_error_clear(error);
    if (!consumer)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the consumer is NULL");
    if (consumer->polling)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a consumer cannot be polled from its own handler or reporter");
    pthread_testcancel(); /* here, and not where the transport holds its locks */
    consumer->polling = true;
    consumer->status = IDEM_OK;

    const int cancellation = idem_cancellation_off();
    fetch(consumer, timeout_ms);
    idem_cancellation_restore(cancellation);
    idem_guard(handle_batch, unwound, consumer);
    idem_cancellation_off();
    settle_partitions(consumer);
    idem_cancellation_restore(cancellation);

    consumer->polling = false;
    if (error && consumer->status != IDEM_OK)
        *error = consumer->trouble;
    return consumer->status;
}

void idem_consumer_resume(idem_consumer *consumer)
{
    if (!consumer || consumer->options.dead_letter_topic)
        return;
    idem_partition *partition;
    TAILQ_FOREACH (partition, &consumer->partitions, link)
        if (partition->given_up)
            idem_partition_reopen(partition);
}

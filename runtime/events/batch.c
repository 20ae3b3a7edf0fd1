#include "events/batch.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/hashtable.h"
#include "bus/engine.h"
#include "events/invocation.h"

enum {
    /* Then no more handlers start, so that slow ones cannot keep the consumer from its group. */
    BATCH_MS_MAX = 250,
    /* Waits start at a millisecond, since another consumer's claim is usually over by then. */
    WAIT_MS_MAX = 1000,
};

typedef struct batch_entry {
    idem_partition *partition;
    idem_parsed_message parsed;
    idem_status status; /* of the parsing, which `problem` describes */
    idem_error problem;
    idem_invocation *invocations;
    size_t invocation_count;
} batch_entry;

struct idem_batch {
    idem_consumer *consumer;
    idem_arena memory; /* all the calls share it */

    batch_entry *entries;
    size_t entry_count;
    idem_invocation *invocations;
    size_t invocation_count;
    idem_hashtable by_id; /* those that may be claimed ahead */

    int64_t now_ms;
    int64_t deadline_ms;
    idem_recorder recorder;
    idem_pipeline pipeline;
};

idem_batch *idem_batch_new(idem_consumer *consumer)
{
    idem_arena *const memory = &consumer->memory;
    const size_t limit = (size_t)consumer->options.max_batch;
    const size_t invocations = limit + consumer->subscription_count; /* a message is never split */
    idem_batch *const batch = idem_arena_take(memory, sizeof *batch);
    if (!batch)
        return NULL;
    *batch = (idem_batch){
        .consumer = consumer,
        .entries = idem_arena_take(memory, limit * sizeof(batch_entry)),
        .invocations = idem_arena_take(memory, invocations * sizeof(idem_invocation)),
        .by_id.arena = memory,
    };
    bool whole =
        batch->entries && batch->invocations && idem_hashtable_reserve(&batch->by_id, invocations);
    for (size_t i = 0; whole && i < invocations; i++) {
        idem_call *const call = &batch->invocations[i].call;
        call->memory = &batch->memory;
        call->owner.attempt = idem_attempt_new(memory);
        whole = call->owner.attempt != NULL;
    }
    if (whole && idem_recorder_open(&batch->recorder, consumer->bus->engine))
        return batch;
    idem_batch_free(batch);
    return NULL;
}

void idem_batch_free(idem_batch *batch)
{
    if (!batch)
        return;
    idem_recorder_close(&batch->recorder);
    idem_arena_free(&batch->memory);
}

/* Planning */

static bool has_id(const void *invocation, const void *id)
{
    return idem_digest_equal(&((const idem_invocation *)invocation)->identity.id, id);
}

static const idem_invocation *find_original(idem_batch *batch, idem_invocation *invocation)
{
    const idem_digest *const id = &invocation->identity.id;
    const uint64_t hash = idem_hashtable_hash_digest(id, IDEM_HASHTABLE_SEED);
    const idem_hashtable_slot *const slot = idem_hashtable_find(&batch->by_id, hash, id, has_id);
    if (!slot)
        idem_hashtable_add(&batch->by_id, hash, invocation);
    return slot ? slot->item : NULL;
}

static void plan_invocation(idem_batch *batch, batch_entry *entry,
                            const idem_subscription *subscription)
{
    idem_invocation *const invocation = &batch->invocations[batch->invocation_count++];
    entry->invocation_count++;
    invocation->subscription = subscription;
    invocation->parsed = &entry->parsed;
    idem_invocation_identify(invocation, batch->consumer,
                             batch->consumer->options.id_scope == IDEM_IDS_PER_TOPIC);
    invocation->handled = false;
    invocation->original =
        idem_invocation_can_claim_ahead(invocation) ? find_original(batch, invocation) : NULL;
    if (!invocation->original)
        idem_invocation_enqueue(invocation, batch->consumer, &batch->pipeline);
}

/* False if the messages behind this one will surely have to wait. */
static bool plan_message(idem_batch *batch, idem_partition *partition, const idem_message *message)
{
    const idem_consumer *const consumer = batch->consumer;
    batch_entry *const entry = &batch->entries[batch->entry_count++];
    entry->partition = partition;
    entry->invocations = &batch->invocations[batch->invocation_count];
    entry->invocation_count = 0;
    entry->status =
        idem_message_parse(consumer, message, &entry->parsed, &batch->memory, &entry->problem);

    const bool is_first = message == idem_partition_first(partition);
    for (size_t i = 0; i < consumer->subscription_count; i++) {
        const idem_progress *const progress = &partition->progress[i];
        if (idem_parsed_is_for(&entry->parsed, &consumer->subscriptions[i]) &&
            (!is_first ||
             (progress->state == IDEM_HANDLER_OPEN && progress->due_ms <= batch->now_ms)))
            plan_invocation(batch, entry, &consumer->subscriptions[i]);
    }
    return entry->status == IDEM_OK;
}

static bool has_room(const idem_batch *batch)
{
    const uint64_t limit = batch->consumer->options.max_batch;
    return batch->entry_count < limit && batch->invocation_count < limit;
}

static void plan_partition(idem_batch *batch, idem_partition *partition)
{
    partition->cut_short = false;
    const idem_queued_message *queued = STAILQ_FIRST(&partition->messages);
    for (size_t i = 0; queued && i < partition->window && has_room(batch); i++)
        queued =
            plan_message(batch, partition, &queued->message) ? STAILQ_NEXT(queued, link) : NULL;
}

/* Handling */

static void wait_a_while(const idem_batch *batch, idem_progress *progress)
{
    const int64_t wait_ms = INT64_C(1) << progress->waits;
    progress->waits += wait_ms < WAIT_MS_MAX;
    progress->due_ms = batch->now_ms + idem_min(wait_ms, WAIT_MS_MAX);
}

static void note_turn(idem_batch *batch, idem_partition *partition, size_t index, idem_turn turn)
{
    idem_consumer *const consumer = batch->consumer;
    idem_progress *const progress = &partition->progress[index];
    if (turn == IDEM_TURN_FAILED || turn == IDEM_TURN_REJECTED)
        progress->failures++;

    if (turn == IDEM_TURN_HANDLED) {
        progress->state = IDEM_HANDLER_DONE;
    } else if (turn == IDEM_TURN_BLOCKED) {
        wait_a_while(batch, progress);
        idem_consumer_report_progress(consumer, IDEM_REPORT_WAITING, partition, index);
    } else if (turn == IDEM_TURN_FAILED && progress->failures < consumer->options.max_attempts) {
        /* The clock drops fractions of a millisecond. */
        progress->due_ms =
            batch->now_ms + 1 + idem_consumer_backoff_ms(consumer, progress->failures);
        idem_consumer_report_progress(consumer, IDEM_REPORT_RETRYING, partition, index);
    } else if (turn == IDEM_TURN_REJECTED && !consumer->options.dead_letter_topic) {
        /* The handler has had its say, and would only repeat it. */
        progress->state = IDEM_HANDLER_DONE;
        idem_consumer_report_progress(consumer, IDEM_REPORT_REJECTED, partition, index);
    } else {
        progress->state = IDEM_HANDLER_GIVEN_UP;
    }
}

/* Unless its original was handled, a duplicate makes its own claim in the next batch. */
static void follow(const idem_invocation *invocation, idem_progress *progress)
{
    const idem_invocation *const original = invocation->original;
    if (original->handled &&
        idem_digest_equal(&original->identity.fingerprint, &invocation->identity.fingerprint)) {
        idem_attempt_note_duplicate(original->call.owner.attempt);
        progress->state = IDEM_HANDLER_DONE;
    }
}

static void invoke(idem_batch *batch, idem_partition *partition, idem_invocation *invocation)
{
    const size_t index = (size_t)(invocation->subscription - batch->consumer->subscriptions);
    if (invocation->original) {
        follow(invocation, &partition->progress[index]);
        return;
    }
    const idem_turn turn = idem_invocation_take_turn(invocation, batch->consumer, &batch->pipeline,
                                                     &partition->progress[index]);
    batch->now_ms = idem_now_ms();
    note_turn(batch, partition, index, turn);
}

static void note_parsing(idem_batch *batch, const batch_entry *entry)
{
    idem_consumer *const consumer = batch->consumer;
    idem_progress *const own = &entry->partition->progress[consumer->subscription_count];
    if (entry->status != IDEM_OK) {
        own->status = entry->status;
        own->cause = entry->problem;
        note_turn(batch, entry->partition, consumer->subscription_count,
                  entry->status == IDEM_ERR_MEMORY ? IDEM_TURN_BLOCKED : IDEM_TURN_HOPELESS);
    } else if (entry->parsed.key_count == 0 && consumer->options.reporter) {
        own->status = idem_error_set(&own->cause, IDEM_OK, "'%s' has no handler for this message",
                                     consumer->name);
        idem_consumer_report_progress(consumer, IDEM_REPORT_IGNORED, entry->partition,
                                      consumer->subscription_count);
    }
}

/* Finish the message, or leave its partition to wait for whatever comes next. */
static void conclude(const idem_batch *batch, const batch_entry *entry)
{
    const idem_consumer *const consumer = batch->consumer;
    idem_partition *const partition = entry->partition;
    int64_t due_ms = INT64_MAX;
    bool given_up = false;
    for (size_t i = 0; i < partition->progress_count; i++) {
        const idem_progress *const progress = &partition->progress[i];
        const bool awaited = i < consumer->subscription_count
                                 ? idem_parsed_is_for(&entry->parsed, &consumer->subscriptions[i])
                                 : entry->status == IDEM_ERR_MEMORY;
        if (awaited && progress->state == IDEM_HANDLER_OPEN)
            due_ms = idem_min(due_ms, progress->due_ms);
        given_up |= progress->state == IDEM_HANDLER_GIVEN_UP;
    }

    if (due_ms == INT64_MAX && !given_up) {
        idem_partition_finish(partition);
        partition->window += partition->window < consumer->options.max_batch;
        return;
    }
    partition->cut_short = true;
    partition->window = 1;
    partition->given_up = due_ms == INT64_MAX;
    partition->due_ms = partition->given_up ? 0 : due_ms;
}

/*
 * A message's handlers do not wait for each other. So whoever holds a claim on a partition's first
 * message uses it, and consumers that meet each other's claims still get on. Returns how many
 * have had their turn.
 */
static size_t handle_entry(idem_batch *batch, const batch_entry *entry)
{
    idem_partition *const partition = entry->partition;
    if (partition->cut_short)
        return 0;
    if (batch->now_ms >= batch->deadline_ms) {
        partition->cut_short = true;
        partition->window = 1;
        return 0;
    }
    /* The partitions that a batch does not reach come first in the next. */
    TAILQ_REMOVE(&batch->consumer->partitions, partition, link);
    TAILQ_INSERT_TAIL(&batch->consumer->partitions, partition, link);

    size_t turns = 0;
    for (; turns < entry->invocation_count && batch->now_ms < batch->deadline_ms; turns++)
        invoke(batch, partition, &entry->invocations[turns]);
    note_parsing(batch, entry);
    conclude(batch, entry);
    return turns;
}

void idem_batch_handle(idem_batch *batch)
{
    idem_bus *const bus = batch->consumer->bus;
    batch->now_ms = idem_now_ms();
    batch->deadline_ms = batch->now_ms + BATCH_MS_MAX + bus->engine->paces.round_trip_ns / 1000000;
    batch->entry_count = batch->invocation_count = 0;
    idem_hashtable_clear(&batch->by_id);
    idem_arena_reset(&batch->memory);
    idem_pipeline_init(&batch->pipeline, bus, NULL);
    batch->pipeline.recorder = &batch->recorder;
    idem_pipeline_enter(&batch->pipeline);

    idem_partition *partition;
    TAILQ_FOREACH (partition, &batch->consumer->partitions, link)
        if (!partition->given_up && partition->due_ms <= batch->now_ms)
            plan_partition(batch, partition);
    for (const batch_entry *entry = batch->entries; entry < batch->entries + batch->entry_count;
         entry++)
        for (size_t i = handle_entry(batch, entry); i < entry->invocation_count; i++)
            if (!entry->invocations[i].original)
                idem_pipeline_withdraw(&batch->pipeline, entry->invocations[i].call.owner.attempt);

    /*
     * Offsets are committed after this, even if the store does not answer. The bus goes on sending
     * those outcomes, and a redelivery could only make a handler that has run, run again.
     */
    idem_pipeline_send(&batch->pipeline);
}

void idem_batch_unwind(idem_batch *batch)
{
    idem_pipeline_unwind(&batch->pipeline);
}

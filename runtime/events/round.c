#include "events/round.h"

#include "base/clock.h"
#include "base/common.h"
#include "bus/bus.h"
#include "bus/drive.h"
#include "bus/reply.h"
#include "events/task.h"

enum {
    /* Then no more handlers start, so that slow ones cannot keep the consumer from its group. */
    ROUND_MS_MAX = 250,
    /* Waits start at a millisecond, since another consumer's claim is usually over by then. */
    WAIT_MS_MAX = 1000,
};

typedef struct round_entry {
    idem_partition *partition;
    idem_reading reading;
    idem_status status; /* of the reading, which `problem` describes */
    idem_error problem;
    idem_task *tasks;
    size_t task_count;
} round_entry;

struct idem_round {
    idem_consumer *consumer;
    idem_reply reply; /* all the calls share its memory */

    round_entry *entries;
    size_t entry_count;
    idem_task *tasks;
    size_t task_count;
    idem_job **jobs; /* those claimed ahead */
    size_t job_count;
    const idem_task **by_id; /* the same, as an open-addressed table */
    size_t by_id_size;

    int64_t now_ms;
    int64_t deadline_ms;
    int64_t unrecorded_since_ms; /* 0: the store has every outcome */
};

idem_round *idem_round_new(idem_consumer *consumer)
{
    idem_arena *const memory = &consumer->memory;
    const size_t batch = (size_t)consumer->options.max_batch;
    const size_t tasks = batch + consumer->route_count; /* a message is never split */
    size_t by_id_size = 1;
    while (by_id_size < 2 * tasks)
        by_id_size *= 2;

    idem_round *const round = idem_arena_take(memory, sizeof *round);
    if (!round)
        return NULL;
    *round = (idem_round){
        .consumer = consumer,
        .entries = idem_arena_take(memory, batch * sizeof(round_entry)),
        .tasks = idem_arena_take(memory, tasks * sizeof(idem_task)),
        .jobs = idem_arena_take(memory, tasks * sizeof(idem_job *)),
        .by_id = idem_arena_take(memory, by_id_size * sizeof(idem_task *)),
        .by_id_size = by_id_size,
    };
    const bool whole = round->entries && round->tasks && round->jobs && round->by_id;
    return whole && idem_reply_create_memory(&round->reply) ? round : NULL;
}

void idem_round_free(idem_round *round)
{
    if (round)
        idem_reply_free(&round->reply);
}

/* Planning */

static void claim_or_follow(idem_round *round, idem_task *task)
{
    size_t slot;
    memcpy(&slot, task->identity.id.bytes, sizeof slot);
    for (;; slot++) {
        slot &= round->by_id_size - 1;
        task->original = round->by_id[slot];
        if (!task->original)
            break;
        if (idem_digest_equal(&task->original->identity.id, &task->identity.id))
            return;
    }
    round->by_id[slot] = task;
    idem_task_claim_ahead(task, round->consumer->bus);
    round->jobs[round->job_count++] = &task->call.job;
}

static void plan_task(idem_round *round, round_entry *entry, const idem_route *route)
{
    idem_task *const task = &round->tasks[round->task_count++];
    entry->task_count++;
    task->route = route;
    task->reading = &entry->reading;
    task->reply = &round->reply;
    task->identity = idem_reading_identity(
        &entry->reading, round->consumer->bus->options.name_space, route->handler);
    task->original = NULL;
    task->claimed_ahead = task->handled = false;
    task->fatal_crashes = 0;
    if (idem_task_can_claim_ahead(task))
        claim_or_follow(round, task);
}

/* False if the messages behind this one will surely have to wait. */
static bool plan_message(idem_round *round, idem_partition *partition, const idem_message *message)
{
    const idem_consumer *const consumer = round->consumer;
    round_entry *const entry = &round->entries[round->entry_count++];
    entry->partition = partition;
    entry->tasks = &round->tasks[round->task_count];
    entry->task_count = 0;
    entry->status = idem_message_read(consumer, message, &entry->reading,
                                      round->reply.memory->current, &entry->problem);

    const bool is_first = message == idem_partition_first(partition);
    for (size_t i = 0; i < consumer->route_count; i++) {
        const idem_progress *const progress = &partition->progress[i];
        if (idem_reading_is_for(&entry->reading, &consumer->routes[i]) &&
            (!is_first ||
             (progress->standing == IDEM_STANDING_OPEN && progress->due_ms <= round->now_ms)))
            plan_task(round, entry, &consumer->routes[i]);
    }
    return entry->status == IDEM_OK;
}

static bool has_room(const idem_round *round)
{
    const uint64_t batch = round->consumer->options.max_batch;
    return round->entry_count < batch && round->task_count < batch;
}

static void plan_partition(idem_round *round, idem_partition *partition)
{
    partition->cut_short = false;
    const idem_letter *letter = STAILQ_FIRST(&partition->letters);
    for (size_t i = 0; letter && i < partition->window && has_room(round); i++)
        letter =
            plan_message(round, partition, &letter->message) ? STAILQ_NEXT(letter, link) : NULL;
}

/* Playing */

static void record_outcomes(idem_round *round)
{
    idem_jobs_ask(round->jobs, round->job_count);
    round->unrecorded_since_ms = 0;
}

static void wait_a_while(const idem_round *round, idem_progress *progress)
{
    const int64_t wait_ms = INT64_C(1) << progress->waits;
    progress->waits += wait_ms < WAIT_MS_MAX;
    progress->due_ms = round->now_ms + idem_min(wait_ms, WAIT_MS_MAX);
}

static void note_turn(idem_round *round, idem_partition *partition, size_t index, idem_turn turn)
{
    idem_consumer *const consumer = round->consumer;
    idem_progress *const progress = &partition->progress[index];
    if (turn == IDEM_TURN_FAILED || turn == IDEM_TURN_REJECTED)
        progress->failures++;

    if (turn == IDEM_TURN_HANDLED) {
        progress->standing = IDEM_STANDING_DONE;
    } else if (turn == IDEM_TURN_BLOCKED) {
        wait_a_while(round, progress);
        idem_consumer_report_progress(consumer, IDEM_REPORT_WAITING, partition, index);
    } else if (turn == IDEM_TURN_FAILED && progress->failures < consumer->options.max_attempts) {
        /* The clock drops fractions of a millisecond. */
        progress->due_ms =
            round->now_ms + 1 + idem_consumer_backoff_ms(consumer, progress->failures);
        idem_consumer_report_progress(consumer, IDEM_REPORT_RETRYING, partition, index);
    } else if (turn == IDEM_TURN_REJECTED && !consumer->options.dead_letter_topic) {
        /* The handler has had its say, and would only repeat it. */
        progress->standing = IDEM_STANDING_DONE;
        idem_consumer_report_progress(consumer, IDEM_REPORT_REJECTED, partition, index);
    } else {
        progress->standing = IDEM_STANDING_GIVEN_UP;
    }
}

/* Unless its original was handled, a duplicate makes its own claim in the next round. */
static void follow(idem_round *round, const idem_task *task, idem_progress *progress)
{
    const idem_task *const original = task->original;
    if (original->handled &&
        idem_digest_equal(&original->identity.fingerprint, &task->identity.fingerprint)) {
        idem_notify(&round->consumer->bus->notices, IDEM_NOTICE_REPLAYED,
                    &original->call.job.ticket.op);
        progress->standing = IDEM_STANDING_DONE;
    }
}

static void play_task(idem_round *round, idem_partition *partition, idem_task *task)
{
    const size_t index = (size_t)(task->route - round->consumer->routes);
    if (task->original) {
        follow(round, task, &partition->progress[index]);
        return;
    }
    const bool claimed_ahead = task->claimed_ahead;
    const int64_t start_ms = round->now_ms;
    const idem_turn turn = idem_task_play(task, round->consumer, &partition->progress[index]);
    round->now_ms = idem_now_ms();
    if (claimed_ahead && round->unrecorded_since_ms == 0 &&
        task->call.job.ticket.step == IDEM_STEP_ASK)
        round->unrecorded_since_ms = start_ms;
    if (round->unrecorded_since_ms != 0 &&
        round->now_ms - round->unrecorded_since_ms > IDEM_UNRECORDED_MS_MAX)
        record_outcomes(round);
    note_turn(round, partition, index, turn);
}

static void note_reading(idem_round *round, const round_entry *entry)
{
    idem_consumer *const consumer = round->consumer;
    idem_progress *const own = &entry->partition->progress[consumer->route_count];
    if (entry->status != IDEM_OK) {
        own->status = entry->status;
        own->cause = entry->problem;
        note_turn(round, entry->partition, consumer->route_count,
                  entry->status == IDEM_ERR_MEMORY ? IDEM_TURN_BLOCKED : IDEM_TURN_HOPELESS);
    } else if (entry->reading.key_count == 0 && consumer->options.reporter) {
        own->status = idem_error_set(&own->cause, IDEM_OK, "'%s' has no handler for this message",
                                     consumer->name);
        idem_consumer_report_progress(consumer, IDEM_REPORT_IGNORED, entry->partition,
                                      consumer->route_count);
    }
}

/* Finish the message, or leave its partition to wait for whatever comes next. */
static void conclude(const idem_round *round, const round_entry *entry)
{
    const idem_consumer *const consumer = round->consumer;
    idem_partition *const partition = entry->partition;
    int64_t due_ms = INT64_MAX;
    bool given_up = false;
    for (size_t i = 0; i < partition->progress_count; i++) {
        const idem_progress *const progress = &partition->progress[i];
        const bool awaited = i < consumer->route_count
                                 ? idem_reading_is_for(&entry->reading, &consumer->routes[i])
                                 : entry->status == IDEM_ERR_MEMORY;
        if (awaited && progress->standing == IDEM_STANDING_OPEN)
            due_ms = idem_min(due_ms, progress->due_ms);
        given_up |= progress->standing == IDEM_STANDING_GIVEN_UP;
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
 * message uses it, and consumers that meet each other's claims still get on.
 */
static void play_entry(idem_round *round, const round_entry *entry)
{
    idem_partition *const partition = entry->partition;
    if (partition->cut_short)
        return;
    if (round->now_ms >= round->deadline_ms) {
        partition->cut_short = true;
        partition->window = 1;
        return;
    }
    /* The partitions that a round does not reach come first in the next. */
    TAILQ_REMOVE(&round->consumer->partitions, partition, link);
    TAILQ_INSERT_TAIL(&round->consumer->partitions, partition, link);

    for (size_t i = 0; i < entry->task_count && round->now_ms < round->deadline_ms; i++)
        play_task(round, partition, &entry->tasks[i]);
    note_reading(round, entry);
    conclude(round, entry);
}

void idem_round_play(idem_round *round)
{
    round->now_ms = idem_now_ms();
    round->entry_count = round->task_count = round->job_count = 0;
    memset(round->by_id, 0, round->by_id_size * sizeof(idem_task *));
    idem_reply_turn(round->reply.memory);

    idem_partition *partition;
    TAILQ_FOREACH (partition, &round->consumer->partitions, link)
        if (!partition->given_up && partition->due_ms <= round->now_ms)
            plan_partition(round, partition);
    idem_jobs_ask(round->jobs, round->job_count);

    round->now_ms = idem_now_ms();
    round->deadline_ms = round->now_ms + ROUND_MS_MAX;
    for (size_t i = 0; i < round->entry_count; i++)
        play_entry(round, &round->entries[i]);

    /*
     * Offsets are committed after this, even if the store does not answer. The bus goes on sending
     * those outcomes, and a redelivery could only make a handler that has run, run again.
     */
    for (size_t i = 0; i < round->task_count; i++)
        idem_task_release(&round->tasks[i]);
    record_outcomes(round);
    round->reply.memory->in_use = false;
}

/* One thread looks for abandoned records, and others go on with them. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/hashtable.h"
#include "base/options.h"
#include "base/thread.h"
#include "bus/frame.h"
#include "bus/resume.h"

#include <stdlib.h>

enum {
    DEFAULT_THREADS = 32,
    THREADS_MAX = 1024,
    DEFAULT_POLL_MS = 1000,
    DEFAULT_BACKOFF_MS = 1000,
    DEFAULT_MAX_BACKOFF_MS = 60 * 1000,
};

/* A record that is queued, running, or left alone for a while. */
typedef struct entry {
    STAILQ_ENTRY(entry) link;
    idem_resumable resumable;
    int64_t left_until_ms;
} entry;

typedef STAILQ_HEAD(entry_queue, entry) entry_queue;

struct idem_recovery {
    idem_engine *engine;
    const idem_map *map;
    idem_recovery_options options;
    idem_pool own_pool; /* of one connection, for looking */

    pthread_mutex_t lock;
    pthread_cond_t has_work, stopped;
    bool stopping;
    idem_hashtable entries;
    entry_queue queue, left;

    /* These run one at a time, so that a payload which crashes cannot get the rest parked too. */
    entry_queue suspects;
    bool suspect_is_running;

    size_t unfinished;
    size_t thread_count;
    pthread_t threads[]; /* the first is the one that looks */
};

static bool has_id(const void *item, const void *id)
{
    return idem_digest_equal(&((const entry *)item)->resumable.id, id);
}

static uint64_t hash_of(const idem_resumable *resumable)
{
    return idem_hashtable_hash_digest(&resumable->id, IDEM_HASHTABLE_SEED);
}

static idem_hashtable_slot *find(const idem_recovery *recovery, const idem_resumable *resumable)
{
    return idem_hashtable_find(&recovery->entries, hash_of(resumable), &resumable->id, has_id);
}

static entry *pop(entry_queue *queue)
{
    entry *const first = STAILQ_FIRST(queue);
    if (first)
        STAILQ_REMOVE_HEAD(queue, link);
    return first;
}

static void drop(idem_recovery *recovery, entry *dropped)
{
    idem_hashtable_remove(&recovery->entries, find(recovery, &dropped->resumable));
    free(dropped);
}

/* Going on with records */

static void resume_unlocked(idem_recovery *recovery, entry *next)
{
    const bool is_suspect = next->resumable.has_crashed_again;
    recovery->suspect_is_running |= is_suspect;
    pthread_mutex_unlock(&recovery->lock);
    const bool resumed = idem_resume(recovery->engine, &next->resumable);
    pthread_mutex_lock(&recovery->lock);
    recovery->suspect_is_running &= !is_suspect;
    recovery->unfinished--;
    if (resumed) {
        drop(recovery, next);
    } else {
        next->left_until_ms = idem_now_ms() + (int64_t)recovery->options.max_backoff_ms;
        STAILQ_INSERT_TAIL(&recovery->left, next, link);
    }
}

static void work(void *argument)
{
    idem_recovery *const recovery = argument;
    pthread_mutex_lock(&recovery->lock);
    while (!recovery->stopping) {
        entry *next = pop(&recovery->queue);
        if (!next && !recovery->suspect_is_running)
            next = pop(&recovery->suspects);
        if (next)
            resume_unlocked(recovery, next);
        else
            pthread_cond_wait(&recovery->has_work, &recovery->lock);
    }
    pthread_mutex_unlock(&recovery->lock);
}

static void *start_working(void *argument)
{
    pthread_setname_np(pthread_self(), "idem-recovery");
    idem_guard(work, idem_own_thread_unwound, argument);
    return NULL;
}

/* Looking for them. The lock is held, but for the store's call. */

static bool is_due(const idem_recovery *recovery, const idem_resumable *resumable)
{
    const int64_t doublings = idem_min(idem_max((int64_t)resumable->unknown_outcomes - 1, 0), 31);
    return resumable->idle_ms < 0 ||
           resumable->idle_ms >= idem_min((int64_t)recovery->options.backoff_ms << doublings,
                                          (int64_t)recovery->options.max_backoff_ms);
}

/* What finds no memory or no thread is found again the next time. */
static void enqueue(idem_recovery *recovery, const idem_resumable *resumable)
{
    entry *const added = malloc(sizeof *added);
    if (!added)
        return;
    *added = (entry){ .resumable = *resumable };
    if (!idem_hashtable_add(&recovery->entries, hash_of(resumable), added)) {
        free(added);
        return;
    }
    entry_queue *const queue =
        resumable->has_crashed_again ? &recovery->suspects : &recovery->queue;
    STAILQ_INSERT_TAIL(queue, added, link);
    recovery->unfinished++;
    pthread_cond_signal(&recovery->has_work);
}

static void look(idem_recovery *recovery)
{
    idem_buffer found = { 0 };
    idem_error error;
    pthread_mutex_unlock(&recovery->lock);
    if (idem_resumables_find(recovery->engine, recovery->map, &recovery->own_pool, &found,
                             &error) != IDEM_OK)
        idem_notify_background_error(&recovery->engine->notices, &error);
    pthread_mutex_lock(&recovery->lock);

    const int64_t now_ms = idem_now_ms();
    while (!STAILQ_EMPTY(&recovery->left) && STAILQ_FIRST(&recovery->left)->left_until_ms <= now_ms)
        drop(recovery, pop(&recovery->left));
    /* Even after a fault: on a sharded store, the healthy shards' records have been found. */
    const idem_resumable *const resumables = (const idem_resumable *)(void *)found.data;
    for (size_t i = 0; i < found.size / sizeof *resumables; i++)
        if (is_due(recovery, &resumables[i]) && !find(recovery, &resumables[i]))
            enqueue(recovery, &resumables[i]);
    idem_buffer_free(&found);

    while (recovery->thread_count <= recovery->unfinished &&
           recovery->thread_count <= recovery->options.threads &&
           idem_thread_start(&recovery->threads[recovery->thread_count], start_working, recovery))
        recovery->thread_count++;
}

static void *start_looking(void *argument)
{
    idem_recovery *const recovery = argument;
    pthread_setname_np(pthread_self(), "idem-scanner");
    pthread_mutex_lock(&recovery->lock);
    while (!recovery->stopping) {
        look(recovery);
        const int64_t next_ms = idem_now_ms() + (int64_t)recovery->options.poll_ms;
        while (!recovery->stopping &&
               idem_cond_wait_until(&recovery->stopped, &recovery->lock, next_ms))
            continue;
    }
    pthread_mutex_unlock(&recovery->lock);
    return NULL;
}

/* Opening and closing */

static idem_status read_options(idem_recovery_options *options, const idem_recovery_options *given,
                                idem_error *error)
{
    const idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_recovery_options", error);
    if (status != IDEM_OK)
        return status;
    const uint64_t max_backoff_ms =
        options->backoff_ms > DEFAULT_MAX_BACKOFF_MS ? options->backoff_ms : DEFAULT_MAX_BACKOFF_MS;
    const idem_option_range ranges[] = {
        { "threads", &options->threads, DEFAULT_THREADS, THREADS_MAX },
        { "poll_ms", &options->poll_ms, DEFAULT_POLL_MS, INT32_MAX },
        { "backoff_ms", &options->backoff_ms, DEFAULT_BACKOFF_MS, INT32_MAX },
        { "max_backoff_ms", &options->max_backoff_ms, max_backoff_ms, INT32_MAX },
        { 0 },
    };
    return idem_options_settle(ranges, error);
}

idem_status idem_recovery_open(idem_recovery **recovery, idem_bus *bus, const idem_map *map,
                               const idem_recovery_options *options, idem_error *error)
{
    idem_error_clear(error);
    if (!recovery)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the recovery");
    *recovery = NULL;
    idem_recovery_options settings;
    idem_status status = read_options(&settings, options, error);
    if (status == IDEM_OK)
        status = idem_resumption_check(bus, map, error);
    if (status != IDEM_OK)
        return status;

    idem_recovery *const opened =
        calloc(1, sizeof *opened + (1 + (size_t)settings.threads) * sizeof(pthread_t));
    if (!opened)
        return idem_error_no_memory(error);
    opened->engine = bus->engine;
    opened->map = map;
    opened->options = settings;
    idem_pool_init(&opened->own_pool, &bus->engine->keeper.upkeep.settings);
    pthread_mutex_init(&opened->lock, NULL);
    idem_cond_init(&opened->has_work);
    idem_cond_init(&opened->stopped);
    STAILQ_INIT(&opened->queue);
    STAILQ_INIT(&opened->suspects);
    STAILQ_INIT(&opened->left);

    opened->thread_count = 1;
    if (!idem_thread_start(&opened->threads[0], start_looking, opened)) {
        opened->thread_count = 0;
        idem_recovery_close(opened);
        return idem_error_set(error, IDEM_ERR_MEMORY, "cannot start a thread for the recovery");
    }
    *recovery = opened;
    return IDEM_OK;
}

void idem_recovery_close(idem_recovery *recovery)
{
    if (!recovery)
        return;
    const int cancellation = idem_cancellation_off();
    pthread_mutex_lock(&recovery->lock);
    recovery->stopping = true;
    const bool started = recovery->thread_count > 0;
    pthread_cond_broadcast(&recovery->has_work);
    pthread_cond_signal(&recovery->stopped);
    pthread_mutex_unlock(&recovery->lock);
    if (started)
        pthread_join(recovery->threads[0], NULL); /* first, since it starts the others */
    for (size_t i = 1; i < recovery->thread_count; i++)
        pthread_join(recovery->threads[i], NULL);

    for (size_t i = 0; i < recovery->entries.capacity; i++)
        free(recovery->entries.slots[i].item);
    idem_hashtable_free(&recovery->entries);
    idem_pool_destroy(&recovery->own_pool);
    pthread_cond_destroy(&recovery->has_work);
    pthread_cond_destroy(&recovery->stopped);
    pthread_mutex_destroy(&recovery->lock);
    free(recovery);
    idem_cancellation_restore(cancellation);
}

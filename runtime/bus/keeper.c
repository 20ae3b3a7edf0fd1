#include "bus/keeper.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/thread.h"
#include "bus/bus.h"

enum {
    RENEWALS_PER_LEASE = 4,
    EARLY_REPLY_CHECK_MS = 10,
    DRAIN_PAUSE_MS = 5,
    PURGE_LIMIT = 1000,
    PURGE_PAUSE_MS = 1000,
    PURGE_PAUSE_MS_MAX = 10000,
    PURGE_PAUSE_PER_MS_SPENT = 50,
};

void idem_keeper_init(idem_keeper *keeper)
{
    pthread_mutex_init(&keeper->lock, NULL);
    idem_cond_init(&keeper->changed);
    keeper->started = keeper->stopping = false;
    keeper->running = false;
}

/* Returns how long to pause before the next purge. */
static int64_t purge(idem_bus *bus)
{
    idem_pool *const pool = &bus->keeper.pool;
    const int64_t start_ms = idem_now_ms();
    size_t removed = 0;
    idem_error error;
    idem_line *const line = idem_pool_borrow(pool, &error);
    if (!line || bus->methods.purge(line->connection, PURGE_LIMIT, &removed, &error) != IDEM_OK)
        idem_notify(&bus->notices, IDEM_NOTICE_STORE_ERROR,
                    &(const idem_op){ .name = "", .error = &error });
    if (line)
        idem_pool_give_back(pool, line);
    bus->keeper.has_purged = true;

    /* Even with more to remove, other writers get at least half of the store's time. */
    const int64_t spent_ms = idem_now_ms() - start_ms;
    if (removed >= PURGE_LIMIT)
        return removed == PURGE_LIMIT ? spent_ms : PURGE_PAUSE_MS;
    return idem_max(PURGE_PAUSE_MS,
                    idem_min(PURGE_PAUSE_PER_MS_SPENT * spent_ms, PURGE_PAUSE_MS_MAX));
}

/* False when it is time to stop. */
static bool rest(idem_keeper *keeper, int64_t until_ms)
{
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->stopping && idem_cond_wait_until(&keeper->changed, &keeper->lock,
                                                     idem_min(until_ms, keeper->backlog.due_ms)))
        continue;
    const bool stopping = keeper->stopping;
    pthread_mutex_unlock(&keeper->lock);
    return !stopping;
}

static void *keep(void *argument)
{
    idem_bus *const bus = argument;
    idem_keeper *const keeper = &bus->keeper;
    pthread_setname_np(pthread_self(), "idem-keeper");
    pthread_mutex_lock(&keeper->lock);
    keeper->running = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);

    const int64_t renewal_pause_ms =
        idem_max(1, (int64_t)bus->options.lease_ms / RENEWALS_PER_LEASE);
    int64_t now_ms = idem_now_ms();
    int64_t renew_ms = now_ms + renewal_pause_ms;
    int64_t purge_ms = bus->methods.purge ? now_ms + PURGE_PAUSE_MS : INT64_MAX;

    while (rest(keeper, idem_min(idem_min(renew_ms, purge_ms),
                                 bus->replies_early ? now_ms + EARLY_REPLY_CHECK_MS : INT64_MAX))) {
        now_ms = idem_now_ms();
        if (now_ms >= renew_ms) {
            idem_leases_renew(&bus->leases, &keeper->pool, &bus->notices, bus->options.max_run_ms);
            renew_ms = now_ms + renewal_pause_ms;
        }
        if (bus->replies_early)
            idem_pool_collect(&bus->pool);
        idem_backlog_retry(&keeper->backlog, &keeper->pool, now_ms);
        if (now_ms >= purge_ms) {
            const int64_t pause_ms = purge(bus);
            purge_ms = idem_now_ms() + pause_ms;
        }
    }
    return NULL;
}

bool idem_keeper_start(idem_bus *bus)
{
    idem_keeper *const keeper = &bus->keeper;
    if (keeper->running)
        return true;
    pthread_mutex_lock(&keeper->lock);
    if (!keeper->started)
        keeper->started = idem_thread_start(&keeper->thread, keep, bus);
    while (keeper->started && !keeper->running)
        pthread_cond_wait(&keeper->changed, &keeper->lock);
    pthread_mutex_unlock(&keeper->lock);
    return keeper->running;
}

static void drain(idem_bus *bus)
{
    idem_keeper *const keeper = &bus->keeper;
    const struct timespec pause = idem_timespec(DRAIN_PAUSE_MS);
    /* The store hands back what was sent ahead within its timeout, answered or not. */
    while (idem_pool_collect(&bus->pool))
        nanosleep(&pause, NULL);

    const int64_t deadline_ms = idem_now_ms() + (int64_t)bus->options.timeout_ms;
    bool unanswered = idem_backlog_retry(&keeper->backlog, &keeper->pool, INT64_MAX);
    while (unanswered) {
        nanosleep(&pause, NULL);
        const int64_t now_ms = idem_now_ms();
        if (now_ms >= deadline_ms)
            break;
        keeper->pool.timeout_ms = (uint64_t)(deadline_ms - now_ms);
        unanswered = idem_backlog_retry(&keeper->backlog, &keeper->pool, now_ms);
    }
}

void idem_keeper_stop(idem_bus *bus)
{
    idem_keeper *const keeper = &bus->keeper;
    if (!keeper->running)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    pthread_join(keeper->thread, NULL);
    drain(bus);

    /* Programs that never live for a second must not leave expired records to pile up. */
    if (bus->methods.purge && !keeper->has_purged &&
        idem_notices_count(&bus->notices, IDEM_NOTICE_STARTED) > 0 &&
        idem_notices_count(&bus->notices, IDEM_NOTICE_STORE_ERROR) == 0)
        purge(bus);
}

void idem_keeper_destroy(idem_keeper *keeper)
{
    idem_backlog_clear(&keeper->backlog);
    idem_pool_destroy(&keeper->pool);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
}

#include "bus/keeper.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/common.h"
#include "base/thread.h"
#include "bus/round_trip.h"

enum {
    RENEWALS_PER_LEASE = 4,
    RENEWAL_TIMEOUT_MS_MIN = 250, /* however short the lease, there must be time to dial */
    EARLY_REPLY_CHECK_MS = 10,
    DRAIN_PAUSE_MS = 5,
    PURGE_LIMIT = 1000,
    PURGE_PAUSE_MS = 1000,
    PURGE_PAUSE_MS_MAX = 10000,
    PURGE_PAUSE_PER_MS_SPENT = 50,
};

static void start_idle(idem_keeper *keeper)
{
    pthread_mutex_init(&keeper->lock, NULL);
    idem_cond_init(&keeper->changed);
    keeper->started = 0;
    keeper->running = 0;
    keeper->stopping = false;
}

void idem_keeper_init(idem_keeper *keeper, const idem_keeper_charge *charge)
{
    keeper->charge = *charge;
    start_idle(keeper);
    idem_pool_settings own = charge->callers->settings;
    own.limit = 1;
    own.late_answer = NULL;
    idem_pool_init(&keeper->upkeep, &own);
    /* A shard that hangs must be given up on while the leases on the others still hold. */
    own.timeout_ms =
        (uint64_t)idem_min((int64_t)own.timeout_ms, idem_max((int64_t)charge->options->lease_ms / 2,
                                                             RENEWAL_TIMEOUT_MS_MIN));
    idem_pool_init(&keeper->renewals, &own);

    keeper->backlog = (idem_backlog){
        .notices = charge->notices,
        .waiters = charge->waiters,
        .lock = &keeper->lock,
        .changed = &keeper->changed,
    };
    idem_backlog_init(&keeper->backlog);
}

void idem_keeper_forked(idem_keeper *keeper)
{
    idem_pool_forked(&keeper->renewals);
    idem_pool_forked(&keeper->upkeep);
    idem_backlog_clear(&keeper->backlog);
    start_idle(keeper);
}

static void announce_thread(idem_keeper *keeper, const char *name)
{
    pthread_setname_np(pthread_self(), name);
    pthread_mutex_lock(&keeper->lock);
    keeper->running++;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
}

/* False when it is time to stop. `sooner_ms` may change meanwhile, under the lock. */
static bool rest(idem_keeper *keeper, int64_t until_ms, const int64_t *sooner_ms)
{
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->stopping &&
           idem_cond_wait_until(&keeper->changed, &keeper->lock, idem_min(until_ms, *sooner_ms)))
        continue;
    const bool stopping = keeper->stopping;
    pthread_mutex_unlock(&keeper->lock);
    return !stopping;
}

/* Renewing */

/* By the first renewal, the process may have no descriptor left to dial with. */
static void dial(idem_pool *pool)
{
    idem_arena memory = { 0 };
    idem_error error;
    idem_op peek = {
        .kind = IDEM_OP_PEEK, .done_only = true, .name = "", .memory = &memory, .error = &error
    };
    idem_pool_execute(pool, (idem_op *const[]){ &peek }, 1);
    idem_arena_free(&memory);
}

static void *renew(void *argument)
{
    idem_keeper *const keeper = argument;
    const idem_keeper_charge *const charge = &keeper->charge;
    announce_thread(keeper, "idem-renewer");
    const int64_t pause_ms = idem_max(1, (int64_t)charge->options->lease_ms / RENEWALS_PER_LEASE);
    int64_t due_ms = idem_now_ms() + pause_ms;
    if (keeper->renewals.settings.methods->connect)
        dial(&keeper->renewals);
    while (rest(keeper, due_ms, &due_ms)) {
        due_ms = idem_now_ms() + pause_ms;
        idem_leases_renew(charge->leases, &keeper->renewals, charge->callers, charge->notices,
                          charge->options->max_run_ms);
    }
    return NULL;
}

/* Upkeep */

/* Returns how long to pause before the next purge. */
static int64_t purge(idem_keeper *keeper)
{
    idem_pool *const pool = &keeper->upkeep;
    const int64_t start_ms = idem_now_ms();
    size_t removed = 0;
    idem_error error;
    idem_pooled *const pooled = idem_pool_borrow(pool, IDEM_BORROW_OR_WAIT, &error);
    if (!pooled ||
        pool->settings.methods->purge(pooled->connection, PURGE_LIMIT, &removed, &error) != IDEM_OK)
        idem_notify_background_error(keeper->charge.notices, &error);
    if (pooled)
        idem_pool_give_back(pool, pooled, false);
    keeper->has_purged = true;

    /* Even with more to remove, other writers get at least half of the store's time. */
    const int64_t spent_ms = idem_now_ms() - start_ms;
    if (removed >= PURGE_LIMIT)
        return removed == PURGE_LIMIT ? spent_ms : PURGE_PAUSE_MS;
    return idem_max(PURGE_PAUSE_MS,
                    idem_min(PURGE_PAUSE_PER_MS_SPENT * spent_ms, PURGE_PAUSE_MS_MAX));
}

static void *keep_up(void *argument)
{
    idem_keeper *const keeper = argument;
    const idem_store_methods *const methods = keeper->upkeep.settings.methods;
    const bool replies_early = keeper->charge.options->early_reply && methods->submit;
    announce_thread(keeper, "idem-upkeep");
    int64_t now_ms = idem_now_ms();
    int64_t purge_ms = methods->purge ? now_ms + PURGE_PAUSE_MS : INT64_MAX;
    while (rest(keeper,
                replies_early ? idem_min(purge_ms, now_ms + EARLY_REPLY_CHECK_MS) : purge_ms,
                &keeper->backlog.due_ms)) {
        now_ms = idem_now_ms();
        if (replies_early)
            idem_pool_collect(keeper->charge.callers);
        idem_backlog_retry(&keeper->backlog, &keeper->upkeep, now_ms);
        if (now_ms >= purge_ms) {
            const int64_t pause_ms = purge(keeper);
            purge_ms = idem_now_ms() + pause_ms;
        }
    }
    return NULL;
}

/* Starting and stopping */

bool idem_keeper_start(idem_keeper *keeper)
{
    static void *(*const duties[IDEM_KEEPER_THREADS])(void *) = { keep_up, renew };
    if (keeper->running == IDEM_KEEPER_THREADS)
        return true;
    pthread_mutex_lock(&keeper->lock);
    while (keeper->started < IDEM_KEEPER_THREADS &&
           idem_thread_start(&keeper->threads[keeper->started], duties[keeper->started], keeper))
        keeper->started++;
    while (keeper->running < keeper->started)
        idem_cond_wait_until(&keeper->changed, &keeper->lock, INT64_MAX);
    pthread_mutex_unlock(&keeper->lock);
    return keeper->running == IDEM_KEEPER_THREADS;
}

static void drain(idem_keeper *keeper)
{
    const struct timespec pause = idem_timespec(DRAIN_PAUSE_MS);
    /* The store hands back what was sent ahead within its timeout, answered or not. */
    while (idem_pool_collect(keeper->charge.callers))
        nanosleep(&pause, NULL);

    const int64_t deadline_ms = idem_now_ms() + (int64_t)keeper->charge.options->timeout_ms;
    bool unanswered = idem_backlog_retry(&keeper->backlog, &keeper->upkeep, INT64_MAX);
    while (unanswered) {
        nanosleep(&pause, NULL);
        const int64_t now_ms = idem_now_ms();
        if (now_ms >= deadline_ms)
            break;
        keeper->upkeep.settings.timeout_ms = (uint64_t)(deadline_ms - now_ms);
        unanswered = idem_backlog_retry(&keeper->backlog, &keeper->upkeep, now_ms);
    }
}

void idem_keeper_stop(idem_keeper *keeper)
{
    if (keeper->started == 0)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    for (size_t i = 0; i < keeper->started; i++)
        pthread_join(keeper->threads[i], NULL);
    drain(keeper);

    /* Programs that never live for a second must not leave expired records to pile up. */
    const idem_notices *const notices = keeper->charge.notices;
    if (keeper->upkeep.settings.methods->purge && !keeper->has_purged &&
        idem_notices_count(notices, IDEM_NOTICE_STARTED) > 0 &&
        idem_notices_count(notices, IDEM_NOTICE_STORE_ERROR) == 0)
        purge(keeper);
}

void idem_keeper_destroy(idem_keeper *keeper)
{
    idem_backlog_clear(&keeper->backlog);
    idem_pool_destroy(&keeper->upkeep);
    idem_pool_destroy(&keeper->renewals);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
}

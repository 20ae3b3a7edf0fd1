#include "bus/pool.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { USELESS_AFTER_REFUSALS = 2, GROWTH_PAUSE_MS = 1000 };

static void start_empty(idem_pool *pool)
{
    const idem_pool_settings *const settings = &pool->settings;
    pthread_mutex_init(&pool->lock, NULL);
    pool->count = 0;
    LIST_INIT(&pool->idle);
    TAILQ_INIT(&pool->queue);
    pool->arrivals_fd = settings->methods->submit && settings->late_answer
                            ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)
                            : -1;
}

void idem_pool_init(idem_pool *pool, const idem_pool_settings *settings)
{
    *pool = (idem_pool){ .settings = *settings };
    start_empty(pool);
}

static idem_pooled *open_pooled(const idem_pool_settings *settings)
{
    /* A store without connections gets a bare one, which lives behind the struct. */
    idem_pooled *const pooled = calloc(1, sizeof *pooled + sizeof(idem_connection));
    if (!pooled)
        return NULL;
    pooled->connection = settings->methods->connect ? settings->methods->connect(settings->store)
                                                    : (idem_connection *)(pooled + 1);
    if (!pooled->connection) {
        free(pooled);
        return NULL;
    }
    pooled->connection->store = settings->store;
    pooled->refusals = 1;
    TAILQ_INIT(&pooled->in_flight);
    return pooled;
}

static void close_pooled(const idem_pool *pool, idem_pooled *pooled, bool inherited)
{
    if (pool->settings.methods->disconnect)
        pool->settings.methods->disconnect(pooled->connection, inherited);
    free(pooled);
}

static void close_idle(idem_pool *pool, bool inherited)
{
    for (idem_pooled *pooled = LIST_FIRST(&pool->idle), *next; pooled; pooled = next) {
        next = LIST_NEXT(pooled, link);
        close_pooled(pool, pooled, inherited);
    }
    if (pool->arrivals_fd >= 0)
        close(pool->arrivals_fd);
}

void idem_pool_destroy(idem_pool *pool)
{
    close_idle(pool, false);
    pthread_mutex_destroy(&pool->lock);
}

/* Lent ones may be in any state, so they stay in their list and are never used or counted. */
void idem_pool_forked(idem_pool *pool)
{
    close_idle(pool, true);
    idem_pooled *lent;
    LIST_FOREACH (lent, &pool->lent, link)
        lent->refusals = 1;
    start_empty(pool);
}

static idem_pooled *lend(idem_pool *pool, idem_pooled *pooled)
{
    if (pooled) {
        LIST_REMOVE(pooled, link);
        LIST_INSERT_HEAD(&pool->lent, pooled, link);
    }
    return pooled;
}

static bool may_grow(const idem_pool *pool)
{
    return pool->count < pool->settings.limit &&
           (pool->count == 0 || idem_rough_now_ms() >= pool->growth_paused_until_ms);
}

/*
 * With the lock held: an idle connection or a new one. With neither, the caller may wait unless
 * `count` is 0, which means that memory ran out and none will come back.
 */
static idem_pooled *take(idem_pool *pool, bool extra)
{
    if (!LIST_EMPTY(&pool->idle) || !(extra || may_grow(pool)))
        return lend(pool, LIST_FIRST(&pool->idle));

    /* fork() takes the store's locks before the pool's, so the store is not called under it. */
    pthread_mutex_unlock(&pool->lock);
    idem_pooled *const pooled = open_pooled(&pool->settings);
    pthread_mutex_lock(&pool->lock);
    if (pooled && !extra && pool->count >= pool->settings.limit) {
        pthread_mutex_unlock(&pool->lock);
        close_pooled(pool, pooled, false);
        pthread_mutex_lock(&pool->lock);
    } else if (pooled) {
        pool->count++;
        LIST_INSERT_HEAD(&pool->idle, pooled, link);
    }
    return lend(pool, LIST_FIRST(&pool->idle));
}

static bool has_working(const idem_pool *pool)
{
    const idem_pooled *const lists[] = { LIST_FIRST(&pool->idle), LIST_FIRST(&pool->lent) };
    for (size_t i = 0; i < 2; i++)
        for (const idem_pooled *pooled = lists[i]; pooled; pooled = LIST_NEXT(pooled, link))
            if (pooled->refusals == 0)
                return true;
    return false;
}

bool idem_pool_give_back(idem_pool *pool, idem_pooled *pooled, bool refused)
{
    pthread_mutex_lock(&pool->lock);
    pooled->refusals = refused ? pooled->refusals + 1 : 0;
    const bool useless =
        pooled->refusals >= USELESS_AFTER_REFUSALS && pooled->sent_ahead == 0 && has_working(pool);
    const bool closing = useless || pool->count > pool->settings.limit;
    idem_request *const next = closing ? NULL : TAILQ_FIRST(&pool->queue);
    if (next) {
        TAILQ_REMOVE(&pool->queue, next, link);
        next->pooled = pooled;
    } else {
        LIST_REMOVE(pooled, link);
        if (closing)
            pool->count--;
        else
            LIST_INSERT_HEAD(&pool->idle, pooled, link);
    }
    if (useless)
        pool->growth_paused_until_ms = idem_rough_now_ms() + GROWTH_PAUSE_MS;
    pthread_mutex_unlock(&pool->lock);
    if (next)
        sem_post(&next->wake);
    if (closing)
        close_pooled(pool, pooled, false);
    return useless;
}

/* Called with the lock held, and returns without it. */
static void enqueue(idem_pool *pool, idem_request *request)
{
    if (request->deadline_ms == 0)
        request->deadline_ms = idem_now_ms() + (int64_t)pool->settings.timeout_ms;
    TAILQ_INSERT_TAIL(&pool->queue, request, link);
    const bool awaited = pool->listening;
    pool->listening = false;
    pthread_mutex_unlock(&pool->lock);
    if (awaited)
        eventfd_write(pool->arrivals_fd, 1);
}

bool idem_pool_acquire(idem_pool *pool, idem_request *request)
{
    pthread_mutex_lock(&pool->lock);
    request->pooled = take(pool, false);
    if (request->pooled || pool->count == 0) {
        pthread_mutex_unlock(&pool->lock);
        return request->pooled != NULL;
    }
    /* No timer is needed: whoever has a connection came earlier, and so has an earlier deadline. */
    enqueue(pool, request);
    idem_sem_wait(&request->wake);
    return true;
}

/* Called with the lock held, and returns without it. */
static idem_pooled *wait_in_line(idem_pool *pool)
{
    idem_request request = { 0 };
    sem_init(&request.wake, 0, 0);
    enqueue(pool, &request);
    const bool woken = idem_sem_wait_until(&request.wake, request.deadline_ms);

    pthread_mutex_lock(&pool->lock);
    if (!request.pooled)
        TAILQ_REMOVE(&pool->queue, &request, link);
    pthread_mutex_unlock(&pool->lock);
    /* The post is on its way, and must not outlive the semaphore. */
    if (!woken && request.pooled)
        idem_sem_wait(&request.wake);
    sem_destroy(&request.wake);
    return request.pooled;
}

idem_pooled *idem_pool_borrow(idem_pool *pool, idem_borrowing how, idem_error *error)
{
    pthread_mutex_lock(&pool->lock);
    idem_pooled *pooled = take(pool, how == IDEM_BORROW_EXTRA);
    if (pooled || how != IDEM_BORROW_OR_WAIT || pool->count == 0) {
        pthread_mutex_unlock(&pool->lock);
        if (!pooled && how != IDEM_BORROW_IF_FREE)
            idem_error_no_memory(error);
    } else if (!(pooled = wait_in_line(pool))) {
        idem_error_set(error, IDEM_ERR_STORE,
                       "all %zu connections stayed in transactions for timeout_ms; raise "
                       "max_connections",
                       pool->settings.limit);
    }
    return pooled;
}

idem_pooled *idem_pool_borrow_idle(idem_pool *pool, bool expecting)
{
    pthread_mutex_lock(&pool->lock);
    idem_pooled *pooled = LIST_FIRST(&pool->idle);
    while (pooled && expecting && pooled->sent_ahead == 0)
        pooled = LIST_NEXT(pooled, link);
    lend(pool, pooled);
    pthread_mutex_unlock(&pool->lock);
    return pooled;
}

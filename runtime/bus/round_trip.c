#include "bus/round_trip.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/thread.h"

#include <poll.h>
#include <sys/eventfd.h>

enum { SHARED_OPS_MAX = 256, DISTANT_MS = 5 };

/* Callers whose operations go to the store in one call. The first has the earliest deadline. */
typedef struct group {
    idem_request *requests[SHARED_OPS_MAX];
    size_t request_count;
    idem_op *joined[SHARED_OPS_MAX];
    idem_op *const *ops;
    size_t count;
    uint64_t timeout_ms;
} group;

bool idem_ops_were_refused(idem_op *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->verdict != IDEM_VERDICT_NOT_APPLIED)
            return false;
    return count > 0;
}

static void refuse(const idem_request *request, idem_status status, const char *cause)
{
    for (size_t i = 0; i < request->count; i++) {
        request->ops[i]->verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_error_set(request->ops[i]->error, status, "%s", cause);
    }
}

static void start_group(group *self, const idem_pool *pool, idem_request *first)
{
    self->requests[0] = first;
    self->request_count = 1;
    self->ops = first->ops;
    self->count = first->count;
    self->timeout_ms = first->deadline_ms == 0
                           ? pool->settings.timeout_ms
                           : (uint64_t)idem_max(0, first->deadline_ms - idem_now_ms());
}

/* With the lock held. A first that is short of time goes alone, or the others would time out. */
static void take_along(group *self, idem_pool *pool)
{
    if (2 * self->timeout_ms < pool->settings.timeout_ms)
        return;
    for (idem_request *next;
         (next = TAILQ_FIRST(&pool->queue)) && self->count + next->count <= SHARED_OPS_MAX;) {
        TAILQ_REMOVE(&pool->queue, next, link);
        if (self->request_count == 1)
            self->ops = memcpy(self->joined, self->ops, self->count * sizeof *self->ops);
        memcpy(self->joined + self->count, next->ops, next->count * sizeof *next->ops);
        self->count += next->count;
        self->requests[self->request_count++] = next;
    }
}

/* Hand each answer that has come to its caller. `leader` is the one that is not asleep. */
static void collect(const idem_pool *pool, idem_pooled *pooled, const idem_request *leader)
{
    for (size_t count = SHARED_OPS_MAX; count == SHARED_OPS_MAX;) {
        idem_op *answered[SHARED_OPS_MAX];
        count = pool->settings.methods->collect(pooled->connection, answered, SHARED_OPS_MAX);
        for (size_t i = 0; i < count; i++) {
            idem_request *const request = answered[i]->request;
            if (!request) {
                pooled->sent_ahead--;
                pool->settings.late_answer(answered[i]);
            } else if (--request->unanswered == 0) {
                TAILQ_REMOVE(&pooled->in_flight, request, link);
                if (request != leader)
                    sem_post(&request->wake);
            }
        }
    }
}

/* One call at a time: the cheapest way, where every operation takes about as long as any other. */

static void execute(idem_pool *pool, idem_pooled *pooled, const group *sharers)
{
    pool->settings.methods->execute(pooled->connection, sharers->ops, sharers->count,
                                    sharers->timeout_ms);
    if (pooled->sent_ahead > 0)
        collect(pool, pooled, NULL);
    const bool again =
        idem_pool_give_back(pool, pooled, idem_ops_were_refused(sharers->ops, sharers->count));
    for (size_t i = 0; i < sharers->request_count; i++) {
        sharers->requests[i]->again = again;
        if (i > 0)
            sem_post(&sharers->requests[i]->wake);
    }
}

/* Multiplexing: each caller leaves when it has its own answers, and newcomers join at once. */

static void submit(const idem_pool *pool, idem_pooled *pooled, const group *sharers)
{
    for (size_t i = 0; i < sharers->request_count; i++) {
        idem_request *const request = sharers->requests[i];
        request->unanswered = request->count;
        for (size_t j = 0; j < request->count; j++)
            request->ops[j]->request = request;
        TAILQ_INSERT_TAIL(&pooled->in_flight, request, link);
    }
    pool->settings.methods->submit(pooled->connection, sharers->ops, sharers->count,
                                   sharers->timeout_ms + (sharers->timeout_ms == 0));
}

static void submit_arrivals(idem_pool *pool, idem_pooled *pooled)
{
    for (bool more = true; more;) {
        group arrivals;
        pthread_mutex_lock(&pool->lock);
        idem_request *const first = TAILQ_FIRST(&pool->queue);
        if (first) {
            TAILQ_REMOVE(&pool->queue, first, link);
            start_group(&arrivals, pool, first);
            take_along(&arrivals, pool);
        }
        more = !TAILQ_EMPTY(&pool->queue);
        pool->listening = !more;
        pthread_mutex_unlock(&pool->lock);
        if (first)
            submit(pool, pooled, &arrivals);
    }
}

static void multiplex(idem_pool *pool, idem_pooled *pooled, idem_request *leader)
{
    const idem_store_methods *const methods = pool->settings.methods;
    struct pollfd watched[] = {
        { .fd = methods->descriptor(pooled->connection), .events = POLLIN },
        { .fd = pool->arrivals_fd, .events = POLLIN },
    };
    while (leader->unanswered > 0) {
        submit_arrivals(pool, pooled);
        eventfd_t arrivals;
        if (poll(watched, 2, methods->patience_ms(pooled->connection)) > 0 && watched[1].revents)
            eventfd_read(pool->arrivals_fd, &arrivals);
        collect(pool, pooled, leader);
    }
    /* The last to come will stay longest, so the connection changes hands least often. */
    idem_request *const heir = TAILQ_LAST(&pooled->in_flight, idem_request_queue);
    if (heir) {
        heir->pooled = pooled;
        sem_post(&heir->wake);
    } else {
        leader->again =
            idem_pool_give_back(pool, pooled, idem_ops_were_refused(leader->ops, leader->count));
    }
}

static bool multiplexes(const idem_pool *pool, const idem_pooled *pooled)
{
    const idem_store_methods *const methods = pool->settings.methods;
    return pool->arrivals_fd >= 0 && (methods->sharded || pool->distant) &&
           methods->descriptor(pooled->connection) >= 0;
}

/* The request has a connection, and serves whoever waits. */
static void lead(idem_pool *pool, idem_request *leader)
{
    idem_pooled *const pooled = leader->pooled;
    if (leader->unanswered > 0) {
        multiplex(pool, pooled, leader);
        return;
    }
    group sharers;
    start_group(&sharers, pool, leader);
    if (sharers.timeout_ms == 0) {
        idem_pool_give_back(pool, pooled, false);
        refuse(leader, IDEM_ERR_STORE,
               "timed out: the store kept every connection busy for timeout_ms");
        return;
    }
    const bool contended = leader->deadline_ms != 0;
    if (contended) {
        pthread_mutex_lock(&pool->lock);
        take_along(&sharers, pool);
        pthread_mutex_unlock(&pool->lock);
    }

    const int64_t start_ms = contended || pool->distant ? idem_now_ms() : 0;
    if (multiplexes(pool, pooled)) {
        submit(pool, pooled, &sharers);
        multiplex(pool, pooled, leader);
    } else {
        execute(pool, pooled, &sharers);
    }
    if (start_ms != 0)
        pool->distant = idem_now_ms() - start_ms >= DISTANT_MS;
}

static void execute_on_connection(idem_pool *pool, idem_op *const *ops, size_t count)
{
    const int64_t last_try_ms = idem_rough_now_ms() + (int64_t)pool->settings.timeout_ms / 2;
    idem_request request = { .ops = ops, .count = count };
    sem_init(&request.wake, 0, 0);
    do {
        request.again = false;
        if (!idem_pool_acquire(pool, &request))
            refuse(&request, IDEM_ERR_MEMORY, "out of memory");
        else if (request.pooled)
            lead(pool, &request);
    } while (request.again && idem_rough_now_ms() < last_try_ms);
    sem_destroy(&request.wake);
}

void idem_pool_execute(idem_pool *pool, idem_op *const *ops, size_t count)
{
    const idem_pool_settings *const settings = &pool->settings;
    const idem_store_methods *const methods = settings->methods;
    if (count == 0)
        return;
    const int cancellation = methods->immediate ? 0 : idem_cancellation_off();
    if (methods->connect && !methods->unpooled)
        execute_on_connection(pool, ops, count);
    else
        methods->execute(&(idem_connection){ settings->store }, ops, count, settings->timeout_ms);
    if (!methods->immediate)
        idem_cancellation_restore(cancellation);
}

bool idem_pool_send_ahead(idem_pool *pool, idem_op *op)
{
    idem_pooled *const pooled = idem_pool_borrow_idle(pool, false);
    if (!pooled)
        return false;
    const int cancellation = idem_cancellation_off();
    op->request = NULL;
    pooled->sent_ahead++;
    pool->settings.methods->submit(pooled->connection, &op, 1, pool->settings.timeout_ms);
    idem_pool_give_back(pool, pooled, false);
    idem_cancellation_restore(cancellation);
    return true;
}

/* Each is kept until the others have been seen to, so that none is seen twice. */
bool idem_pool_collect(idem_pool *pool)
{
    idem_pooled *const pooled = idem_pool_borrow_idle(pool, true);
    if (!pooled)
        return false;
    collect(pool, pooled, NULL);
    const bool awaited = idem_pool_collect(pool) || pooled->sent_ahead > 0;
    idem_pool_give_back(pool, pooled, false);
    return awaited;
}

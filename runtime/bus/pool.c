#include "bus/pool.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

enum { SHARED_OPS_MAX = 256, COLLECTED_MAX = 16 };

/* A caller in the queue. It is woken with a line, or with its operations answered. */
typedef struct idem_request {
    TAILQ_ENTRY(idem_request) link;
    idem_op *const *ops;
    size_t count;
    int64_t deadline_ms;
    idem_line *line;
    sem_t wake;
} idem_request;

void idem_pool_init(idem_pool *pool)
{
    pthread_mutex_init(&pool->lock, NULL);
    pool->line_count = 0;
    LIST_INIT(&pool->idle);
    TAILQ_INIT(&pool->queue);
}

static idem_line *open_line(idem_pool *pool)
{
    /* A store without connections gets a bare one, which lives behind the line. */
    idem_line *const line = calloc(1, sizeof *line + sizeof(idem_connection));
    if (!line)
        return NULL;
    line->connection = pool->methods->connect ? pool->methods->connect(pool->store)
                                              : (idem_connection *)(line + 1);
    if (!line->connection) {
        free(line);
        return NULL;
    }
    line->connection->store = pool->store;
    return line;
}

static void close_line(const idem_pool *pool, idem_line *line, bool inherited)
{
    if (pool->methods->disconnect)
        pool->methods->disconnect(line->connection, inherited);
    free(line);
}

static void close_idle_lines(idem_pool *pool, bool inherited)
{
    for (idem_line *line = LIST_FIRST(&pool->idle), *next; line; line = next) {
        next = LIST_NEXT(line, link);
        close_line(pool, line, inherited);
    }
}

void idem_pool_destroy(idem_pool *pool)
{
    close_idle_lines(pool, false);
    pthread_mutex_destroy(&pool->lock);
}

/* Lent lines may be in any state, so they stay in their list and are never used or counted. */
void idem_pool_forked(idem_pool *pool)
{
    close_idle_lines(pool, true);
    idem_pool_init(pool);
}

static idem_line *lend(idem_pool *pool, idem_line *line)
{
    if (line) {
        LIST_REMOVE(line, link);
        LIST_INSERT_HEAD(&pool->lent, line, link);
    }
    return line;
}

/*
 * With the lock held: an idle line or a new one. With neither, the caller may queue unless
 * `line_count` is 0, which means that memory ran out and no line will come back.
 */
static idem_line *take_line(idem_pool *pool)
{
    if (!LIST_EMPTY(&pool->idle) || pool->line_count == pool->line_limit)
        return lend(pool, LIST_FIRST(&pool->idle));

    /* fork() takes the store's locks before the pool's, so the store is not called under it. */
    pthread_mutex_unlock(&pool->lock);
    idem_line *line = open_line(pool);
    pthread_mutex_lock(&pool->lock);
    if (line && pool->line_count == pool->line_limit) {
        pthread_mutex_unlock(&pool->lock);
        close_line(pool, line, false);
        pthread_mutex_lock(&pool->lock);
    } else if (line) {
        pool->line_count++;
        LIST_INSERT_HEAD(&pool->idle, line, link);
    }
    return lend(pool, LIST_FIRST(&pool->idle));
}

void idem_pool_give_back(idem_pool *pool, idem_line *line)
{
    pthread_mutex_lock(&pool->lock);
    idem_request *const next = TAILQ_FIRST(&pool->queue);
    if (next) {
        TAILQ_REMOVE(&pool->queue, next, link);
        next->line = line;
    } else {
        LIST_REMOVE(line, link);
        LIST_INSERT_HEAD(&pool->idle, line, link);
    }
    pthread_mutex_unlock(&pool->lock);
    if (next)
        sem_post(&next->wake);
}

/* Called with the lock held, and returns without it. */
static void enqueue(idem_pool *pool, idem_request *request)
{
    sem_init(&request->wake, 0, 0);
    request->line = NULL;
    TAILQ_INSERT_TAIL(&pool->queue, request, link);
    pthread_mutex_unlock(&pool->lock);
}

static void await(idem_request *request)
{
    while (sem_wait(&request->wake) != 0)
        continue;
    sem_destroy(&request->wake);
}

idem_line *idem_pool_borrow(idem_pool *pool, idem_error *error)
{
    pthread_mutex_lock(&pool->lock);
    idem_line *const line = take_line(pool);
    if (line || pool->line_count == 0) {
        pthread_mutex_unlock(&pool->lock);
        if (!line)
            idem_error_no_memory(error);
        return line;
    }

    idem_request request;
    enqueue(pool, &request);
    const struct timespec deadline = idem_timespec(idem_now_ms() + (int64_t)pool->timeout_ms);
    int failed;
    do
        failed = sem_clockwait(&request.wake, CLOCK_MONOTONIC, &deadline);
    while (failed && errno == EINTR);

    pthread_mutex_lock(&pool->lock);
    if (!request.line)
        TAILQ_REMOVE(&pool->queue, &request, link);
    pthread_mutex_unlock(&pool->lock);
    if (failed && request.line)
        await(&request); /* the post is on its way, and must not outlive the semaphore */
    if (!request.line)
        idem_error_set(error, IDEM_ERR_STORE,
                       "all %zu connections stayed in transactions for timeout_ms; raise "
                       "max_connections",
                       pool->line_limit);
    return request.line;
}

static void collect(const idem_pool *pool, idem_line *line)
{
    size_t count = COLLECTED_MAX;
    while (line->sent_ahead > 0 && count == COLLECTED_MAX) {
        idem_op *answered[COLLECTED_MAX];
        count = pool->methods->collect(line->connection, answered, COLLECTED_MAX);
        line->sent_ahead -= count;
        for (size_t i = 0; i < count; i++)
            pool->late_answer(answered[i]);
    }
}

static void execute_on(idem_pool *pool, idem_line *line, idem_op *const *ops, size_t count,
                       uint64_t timeout_ms)
{
    pool->methods->execute(line->connection, ops, count, timeout_ms);
    collect(pool, line);
    idem_pool_give_back(pool, line);
}

static void refuse_all(idem_op *const *ops, size_t count, idem_status status, const char *cause)
{
    for (size_t i = 0; i < count; i++) {
        ops[i]->verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_error_set(ops[i]->error, status, "%s", cause);
    }
}

/* Take the queue's operations along with the leader's own. The leader's deadline is the first. */
static void lead(idem_pool *pool, const idem_request *leader)
{
    const int64_t time_left_ms = leader->deadline_ms - idem_now_ms();
    if (time_left_ms <= 0) {
        idem_pool_give_back(pool, leader->line);
        refuse_all(leader->ops, leader->count, IDEM_ERR_STORE,
                   "timed out: the store kept every connection busy for timeout_ms");
        return;
    }
    /* A leader that is short of time goes alone, so that it cannot make the others time out. */
    if (leader->count >= SHARED_OPS_MAX || 2 * (uint64_t)time_left_ms < pool->timeout_ms) {
        execute_on(pool, leader->line, leader->ops, leader->count, (uint64_t)time_left_ms);
        return;
    }

    idem_op *ops[SHARED_OPS_MAX];
    idem_request *followers[SHARED_OPS_MAX];
    size_t count = leader->count;
    size_t follower_count = 0;
    memcpy(ops, leader->ops, count * sizeof *ops);

    pthread_mutex_lock(&pool->lock);
    for (idem_request *next;
         (next = TAILQ_FIRST(&pool->queue)) && next->count <= SHARED_OPS_MAX - count;) {
        TAILQ_REMOVE(&pool->queue, next, link);
        memcpy(ops + count, next->ops, next->count * sizeof *ops);
        count += next->count;
        followers[follower_count++] = next;
    }
    pthread_mutex_unlock(&pool->lock);

    execute_on(pool, leader->line, ops, count, (uint64_t)time_left_ms);
    for (size_t i = 0; i < follower_count; i++)
        sem_post(&followers[i]->wake);
}

void idem_pool_execute(idem_pool *pool, idem_op *const *ops, size_t count)
{
    if (count == 0)
        return;
    if (!pool->methods->connect) {
        pool->methods->execute(&(idem_connection){ pool->store }, ops, count, pool->timeout_ms);
        return;
    }

    pthread_mutex_lock(&pool->lock);
    idem_line *const line = take_line(pool);
    if (line || pool->line_count == 0) {
        pthread_mutex_unlock(&pool->lock);
        if (line)
            execute_on(pool, line, ops, count, pool->timeout_ms);
        else
            refuse_all(ops, count, IDEM_ERR_MEMORY, "out of memory");
        return;
    }

    /* No timer is needed: whoever has a line came earlier, and so has an earlier deadline. */
    idem_request request = {
        .ops = ops,
        .count = count,
        .deadline_ms = idem_now_ms() + (int64_t)pool->timeout_ms,
    };
    enqueue(pool, &request);
    await(&request);
    if (request.line)
        lead(pool, &request);
}

bool idem_pool_send_ahead(idem_pool *pool, idem_op *op)
{
    pthread_mutex_lock(&pool->lock);
    idem_line *const line = lend(pool, LIST_FIRST(&pool->idle));
    pthread_mutex_unlock(&pool->lock);
    if (!line)
        return false;
    line->sent_ahead++;
    pool->methods->submit(line->connection, &op, 1, pool->timeout_ms);
    idem_pool_give_back(pool, line);
    return true;
}

bool idem_pool_collect(idem_pool *pool)
{
    idem_line *expecting = NULL;
    pthread_mutex_lock(&pool->lock);
    for (idem_line *line = LIST_FIRST(&pool->idle), *next; line; line = next) {
        next = LIST_NEXT(line, link);
        if (line->sent_ahead > 0) {
            line->next_expecting = expecting;
            expecting = lend(pool, line);
        }
    }
    pthread_mutex_unlock(&pool->lock);

    bool awaited = false;
    while (expecting) {
        idem_line *const line = expecting;
        expecting = line->next_expecting;
        collect(pool, line);
        awaited |= line->sent_ahead > 0;
        idem_pool_give_back(pool, line);
    }
    return awaited;
}

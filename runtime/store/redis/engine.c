#include "store/redis/engine.h"

#include "base/clock.h"
#include "store/redis/tend.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

idem_connection *idem_redis_connect(idem_store *store)
{
    redis_connection *const connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->base.store = store;
    connection->store = (const redis_store *)store;
    connection->epoll_fd = -1;
    idem_redis_requests_init(&connection->requests);
    if (idem_redis_routes_init(&connection->routes, connection->store, connection))
        return &connection->base;
    idem_redis_disconnect(&connection->base, false);
    return NULL;
}

void idem_redis_disconnect(idem_connection *base, bool inherited)
{
    redis_connection *const connection = (redis_connection *)base;
    idem_redis_routes_free(&connection->routes, inherited);
    idem_redis_requests_free(&connection->requests);
    idem_buffer_free(&connection->polled);
    if (connection->epoll_fd >= 0)
        close(connection->epoll_fd);
    free(connection);
}

/* The links to servers, and then the guide. */
static redis_link *link_at(redis_connection *connection, size_t index)
{
    redis_routes *const routes = &connection->routes;
    return index < routes->link_count ? routes->links[index] : &routes->guide;
}

static bool is_awaited(const redis_link *link)
{
    return link->state != REDIS_LINK_READY ||
           (link->guides ? link->connection->routes.surveying : !TAILQ_EMPTY(&link->sent));
}

static void poll_links(redis_connection *connection, struct pollfd *watched, size_t count,
                       int wait_ms)
{
    if (poll(watched, count, wait_ms) <= 0)
        return;
    /* A reply may add links, or hand a closed one to another server. Neither kind was polled. */
    const int64_t now_ms = idem_now_ms();
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents)
            idem_redis_link_advance(i + 1 < count ? link_at(connection, i)
                                                  : &connection->routes.guide,
                                    watched[i].revents, now_ms);
}

/* Take what the servers have sent, waiting up to `wait_ms` for it. */
static void listen_to_links(redis_connection *connection, int wait_ms, bool idle_ones_too)
{
    const size_t count = connection->routes.link_count + 1;
    if (!idem_buffer_reserve(&connection->polled, count * sizeof(struct pollfd))) {
        poll(NULL, 0, wait_ms > 0);
        return;
    }
    struct pollfd *const watched = (struct pollfd *)connection->polled.data;
    size_t watched_count = 0;
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        const redis_link *const link = link_at(connection, i);
        watched[i] = idle_ones_too || is_awaited(link) ? idem_redis_link_interest(link)
                                                       : (struct pollfd){ .fd = -1 };
        if (watched[i].fd >= 0) {
            watched_count++;
            last = i;
        }
    }

    /* The usual case costs one system call, as it does with a blocking socket. */
    redis_link *const only = link_at(connection, last);
    if (watched_count == 1 && only->state == REDIS_LINK_READY && watched[last].events == POLLIN &&
        (wait_ms == 0 || wait_ms >= 2 * REDIS_BLOCK_MS))
        idem_redis_link_receive(only, wait_ms > 0);
    else
        poll_links(connection, watched, count, wait_ms);
}

static void register_links(redis_connection *connection)
{
    for (size_t i = 0; connection->epoll_fd >= 0 && i <= connection->routes.link_count; i++)
        idem_redis_link_register(link_at(connection, i), connection->epoll_fd);
}

static int time_until(int64_t due_ms, int64_t now_ms)
{
    if (due_ms <= now_ms)
        return 0;
    return due_ms - now_ms < INT_MAX ? (int)(due_ms - now_ms) : INT_MAX;
}

/* Returns the time. */
static int64_t admit(redis_connection *connection, redis_admission admission, idem_op *const *ops,
                     size_t count, uint64_t timeout_ms)
{
    redis_requests *const requests = &connection->requests;
    admission.config = &connection->store->config;
    admission.now_ms = idem_now_ms();
    admission.deadline_ms = admission.now_ms + (timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX);
    /* An answer that has long been waiting to be read is not overdue. */
    if (!TAILQ_EMPTY(&requests->open) && admission.now_ms >= requests->earliest_ms)
        listen_to_links(connection, 0, false);
    for (size_t i = 0; i < count; i++)
        idem_redis_admit(requests, ops[i], &admission);
    idem_redis_tend(connection, admission.now_ms);
    return admission.now_ms;
}

void idem_redis_run(redis_connection *connection, const redis_errand *errand, idem_op *const *ops,
                    size_t count, uint64_t timeout_ms)
{
    int64_t now_ms =
        admit(connection, (redis_admission){ .errand = errand }, ops, count, timeout_ms);
    while (connection->requests.executing > 0) {
        listen_to_links(connection, time_until(idem_redis_tend_due_ms(connection), now_ms), false);
        now_ms = idem_now_ms();
        idem_redis_tend(connection, now_ms);
    }
    register_links(connection);
}

void idem_redis_execute(idem_connection *connection, idem_op *const *ops, size_t count,
                        uint64_t timeout_ms)
{
    idem_redis_run((redis_connection *)connection, NULL, ops, count, timeout_ms);
}

void idem_redis_submit(idem_connection *base, idem_op *const *ops, size_t count,
                       uint64_t timeout_ms)
{
    redis_connection *const connection = (redis_connection *)base;
    admit(connection, (redis_admission){ .submitted = true }, ops, count, timeout_ms);
    register_links(connection);
}

static bool has_answers(const redis_requests *requests)
{
    return !TAILQ_EMPTY(&requests->answered) || requests->unadmitted;
}

size_t idem_redis_collect(idem_connection *base, idem_op **answered, size_t capacity)
{
    redis_connection *const connection = (redis_connection *)base;
    redis_requests *const requests = &connection->requests;
    if (!has_answers(requests) || !TAILQ_EMPTY(&requests->open)) {
        listen_to_links(connection, 0, true);
        idem_redis_tend(connection, idem_now_ms());
        register_links(connection);
    }
    size_t count = 0;
    while (count < capacity && has_answers(requests))
        answered[count++] = idem_redis_requests_collect(requests);
    return count;
}

int idem_redis_descriptor(idem_connection *base)
{
    redis_connection *const connection = (redis_connection *)base;
    if (connection->epoll_fd < 0) {
        connection->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        register_links(connection);
    }
    return connection->epoll_fd;
}

int idem_redis_patience_ms(const idem_connection *base)
{
    const redis_connection *const connection = (const redis_connection *)base;
    if (has_answers(&connection->requests))
        return 0;
    const int64_t due_ms = idem_redis_tend_due_ms(connection);
    return due_ms == INT64_MAX ? -1 : time_until(due_ms, idem_now_ms());
}

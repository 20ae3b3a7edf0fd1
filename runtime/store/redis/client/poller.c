#include "store/redis/client/poller.h"

#include "base/clock.h"
#include "base/common.h"

#include <sys/epoll.h>

static void poll_all(redis_poller *poller, size_t count, int wait_ms)
{
    struct pollfd *const watched = (struct pollfd *)poller->polled.data;
    if (poll(watched, count, wait_ms) <= 0)
        return;
    /* Nothing dials or closes meanwhile, so the list keeps its order. */
    const int64_t now_ms = idem_now_ms();
    const struct pollfd *next = watched;
    redis_connection *connection;
    LIST_FOREACH (connection, &poller->connections, entry) {
        if (next->revents)
            idem_redis_connection_advance(connection, next->revents, now_ms);
        next++;
    }
}

void idem_redis_poller_wait(redis_poller *poller, int wait_ms, bool idle_ones_too)
{
    size_t count = 0;
    size_t awaited = 0;
    redis_connection *last = NULL;
    redis_connection *connection;
    LIST_FOREACH (connection, &poller->connections, entry) {
        struct pollfd interest = { .fd = -1 };
        if (idle_ones_too || !idem_redis_connection_is_idle(connection)) {
            interest = idem_redis_connection_interest(connection);
            awaited++;
            last = connection;
        }
        idem_buffer_append(&poller->polled, &interest, sizeof interest);
        count++;
    }

    /* The usual case costs one system call, as it does with a blocking socket. */
    if (awaited == 1 && last->state == REDIS_OPEN && last->output.bytes.size == 0 &&
        (wait_ms == 0 || wait_ms >= 2 * REDIS_BLOCK_MS))
        idem_redis_connection_receive(last, wait_ms > 0);
    else if (poller->polled.failed)
        poll(NULL, 0, wait_ms > 0);
    else if (awaited > 0 || wait_ms > 0)
        poll_all(poller, count, wait_ms);
    poller->polled.size = 0;
    poller->polled.failed = false;
}

void idem_redis_poller_expire(redis_poller *poller, int64_t now_ms)
{
    redis_connection *connection;
    LIST_FOREACH (connection, &poller->connections, entry)
        if (now_ms >= connection->due_ms)
            idem_redis_connection_overdue(connection, now_ms);
}

int64_t idem_redis_poller_due_ms(const redis_poller *poller)
{
    int64_t due_ms = INT64_MAX;
    const redis_connection *connection;
    LIST_FOREACH (connection, &poller->connections, entry)
        due_ms = idem_min(due_ms, connection->due_ms);
    return due_ms;
}

int idem_redis_poller_descriptor(redis_poller *poller)
{
    if (poller->epoll_fd < 0) {
        poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        idem_redis_poller_register(poller);
    }
    return poller->epoll_fd;
}

void idem_redis_poller_register(redis_poller *poller)
{
    redis_connection *connection;
    if (poller->epoll_fd >= 0)
        LIST_FOREACH (connection, &poller->connections, entry)
            idem_redis_connection_register(connection);
}

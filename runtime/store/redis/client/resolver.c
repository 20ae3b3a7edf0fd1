#include "store/redis/client/resolver.h"

#include "base/common.h"

#include <ares.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static void add_endpoint(redis_resolver *resolver, const struct sockaddr *address, socklen_t size)
{
    redis_endpoint *const endpoint = &resolver->endpoints[resolver->count++];
    memcpy(&endpoint->local, address, size);
    endpoint->size = size;
}

static bool resolve_literal(redis_resolver *resolver, const redis_address *address,
                            const char *port)
{
    if (address->port == 0) {
        struct sockaddr_un local = { .sun_family = AF_UNIX };
        memcpy(local.sun_path, address->host, sizeof local.sun_path - 1);
        resolver->endpoints[0] = (redis_endpoint){ .local = local, .size = sizeof local };
        resolver->count = 1;
        return true;
    }
    /* Unlike c-ares, this knows the scope in an address such as fe80::1%eth0. */
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
    struct addrinfo *found;
    if (getaddrinfo(address->host, port, &hints, &found) != 0)
        return false;
    resolver->count = 0;
    add_endpoint(resolver, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static void fail(redis_resolver *resolver, int status)
{
    resolver->done = true;
    resolver->failure = ares_strerror(status);
    /* c-ares reports a file or socket that it could not open as a name that it could not find. */
    const int spare = resolver->epoll_fd < 0 ? -1 : fcntl(resolver->epoll_fd, F_DUPFD_CLOEXEC, 0);
    resolver->lacks_descriptors = spare < 0;
    if (spare < 0)
        resolver->failure = "Too many open files";
    else
        close(spare);
}

static void take_answer(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    redis_resolver *const resolver = context;
    if (status == ARES_SUCCESS && found->nodes) {
        resolver->done = true;
        resolver->count = 0;
        for (const struct ares_addrinfo_node *node = found->nodes;
             node && resolver->count < REDIS_ENDPOINTS_MAX; node = node->ai_next)
            add_endpoint(resolver, node->ai_addr, node->ai_addrlen);
    } else if (status != ARES_EDESTRUCTION) {
        fail(resolver, status == ARES_SUCCESS ? ARES_ENODATA : status);
    }
    if (found)
        ares_freeaddrinfo(found);
}

static void watch_socket(void *context, ares_socket_t fd, int reads, int writes)
{
    const redis_resolver *const resolver = context;
    struct epoll_event event = { .events = writes ? EPOLLIN | EPOLLOUT : EPOLLIN, .data.fd = fd };
    if (resolver->epoll_fd < 0)
        return;
    epoll_ctl(resolver->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    if (reads || writes)
        epoll_ctl(resolver->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

void idem_redis_resolver_start(redis_resolver *resolver, const redis_address *address,
                               int64_t timeout_ms)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", (unsigned)address->port);
    resolver->lacks_descriptors = false;
    resolver->done = resolve_literal(resolver, address, port);
    if (resolver->done)
        return;

    /* A name server that is down must leave time for the others. */
    struct ares_options options = { .timeout = (int)idem_min(timeout_ms / 4 + 1, 2000),
                                    .sock_state_cb = watch_socket,
                                    .sock_state_cb_data = resolver };
    resolver->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    const int status = resolver->epoll_fd < 0
                           ? ARES_EFILE
                           : ares_init_options(&resolver->channel, &options,
                                               ARES_OPT_TIMEOUTMS | ARES_OPT_SOCK_STATE_CB);
    const struct ares_addrinfo_hints hints = { .ai_flags = ARES_AI_NUMERICSERV,
                                               .ai_socktype = SOCK_STREAM };
    if (status == ARES_SUCCESS)
        ares_getaddrinfo(resolver->channel, address->host, port, &hints, take_answer, resolver);
    else
        fail(resolver, status);
}

void idem_redis_resolver_process(redis_resolver *resolver)
{
    struct epoll_event event = { 0 };
    epoll_wait(resolver->epoll_fd, &event, 1, 0);
    ares_process_fd(resolver->channel,
                    event.events & ~(unsigned)EPOLLOUT ? event.data.fd : ARES_SOCKET_BAD,
                    event.events & EPOLLOUT ? event.data.fd : ARES_SOCKET_BAD);
}

void idem_redis_resolver_stop(redis_resolver *resolver)
{
    /* The set goes first, since a parent process may share it. */
    if (resolver->epoll_fd >= 0)
        close(resolver->epoll_fd);
    resolver->epoll_fd = -1;
    if (resolver->channel)
        ares_destroy(resolver->channel);
    resolver->channel = NULL;
}

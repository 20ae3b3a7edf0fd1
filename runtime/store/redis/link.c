#include "store/redis/link.h"

#include "base/error.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/un.h>

enum {
    BACKOFF_MAX_MS = 100,
    RESOLVER_GRACE_MS = 100, /* after this, the addresses of the last lookup will do */
};

void idem_redis_link_init(redis_link *link, const redis_store *store, redis_connection *connection,
                          redis_reply_handler *handle)
{
    *link = (redis_link){ .store = store,
                          .connection = connection,
                          .handle = handle,
                          .stream.fd = -1,
                          .registered.fd = -1 };
    TAILQ_INIT(&link->waiting);
    TAILQ_INIT(&link->sent);
}

void idem_redis_link_blame(const redis_link *link, idem_error *error)
{
    idem_error_set(error, IDEM_ERR_STORE, "%s at %s: %s",
                   idem_redis_link_is_to_sentinel(link) ? "the Sentinel" : "Redis",
                   idem_redis_address_text(&link->address).text, error->message);
}

static void IDEM_PRINTF(3, 0)
    mark_broken(redis_link *link, bool refused, const char *format, va_list arguments)
{
    if (link->state == REDIS_LINK_BROKEN)
        return;
    idem_error_vset(&link->cause, IDEM_ERR_STORE, format, arguments);
    idem_redis_link_blame(link, &link->cause);
    link->refused = refused;
    link->was_ready = link->state == REDIS_LINK_READY;
    link->state = REDIS_LINK_BROKEN;
}

void idem_redis_link_fail(redis_link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mark_broken(link, false, format, arguments);
    va_end(arguments);
}

void idem_redis_link_refuse(redis_link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mark_broken(link, true, format, arguments);
    va_end(arguments);
}

struct pollfd idem_redis_link_interest(const redis_link *link)
{
    if (link->state <= REDIS_LINK_BROKEN)
        return (struct pollfd){ .fd = -1 };
    if (link->state == REDIS_LINK_RESOLVING)
        return (struct pollfd){ idem_redis_lookup_descriptor(link->lookup), POLLIN, 0 };
    const bool writes = link->state == REDIS_LINK_CONNECTING ||
                        (link->state == REDIS_LINK_SECURING && link->handshake_writes) ||
                        idem_redis_output_size(&link->output) > 0;
    return (struct pollfd){ link->stream.fd, writes ? POLLIN | POLLOUT : POLLIN, 0 };
}

/* Closing a descriptor is not enough: it stays in the set while a forked child has a copy. */
static void unregister(redis_link *link)
{
    if (link->registered.fd >= 0)
        epoll_ctl(link->epoll_fd, EPOLL_CTL_DEL, link->registered.fd, NULL);
    link->registered = (struct pollfd){ .fd = -1 };
}

void idem_redis_link_register(redis_link *link, int epoll_fd)
{
    const struct pollfd interest = idem_redis_link_interest(link);
    if (interest.fd != link->registered.fd)
        unregister(link);
    if (interest.events == link->registered.events)
        return;
    struct epoll_event event = { .events =
                                     interest.events & POLLOUT ? EPOLLIN | EPOLLOUT : EPOLLIN };
    if (epoll_ctl(epoll_fd, link->registered.fd < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, interest.fd,
                  &event) != 0) {
        idem_redis_link_fail(link, "cannot watch the connection");
        return;
    }
    link->epoll_fd = epoll_fd;
    link->registered = interest;
}

static void hang_up(redis_link *link, bool inherited)
{
    if (!inherited)
        unregister(link);
    idem_redis_stream_close(&link->stream, inherited);
    idem_redis_input_close(&link->input);
    idem_buffer_free(&link->output.bytes);
    link->output = (redis_output){ 0 };
    link->has_script = false;
}

int64_t idem_redis_backoff_ms(unsigned failures)
{
    return failures < 7 ? (INT64_C(1) << failures) - 1 : BACKOFF_MAX_MS;
}

void idem_redis_link_close(redis_link *link, int64_t now_ms)
{
    hang_up(link, false);
    link->state = REDIS_LINK_CLOSED;
    link->due_ms = now_ms + idem_redis_backoff_ms(link->failures++);
    link->closures++;
}

void idem_redis_link_reset(redis_link *link, bool inherited)
{
    hang_up(link, inherited);
    if (link->lookup)
        idem_redis_lookup_abandon(link->lookup, link->store->strays);
    if (link->resolved)
        freeaddrinfo(link->resolved);
    const uint64_t closures = link->closures;
    idem_redis_link_init(link, link->store, link->connection, link->handle);
    link->closures = closures + 1;
}

static void enter(redis_link *link, redis_link_state state, int64_t now_ms)
{
    link->state = state;
    link->due_ms = now_ms + (int64_t)link->store->settings.timeout_ms;
}

/* Try the host's next address. `failure` is why the last one would not do. */
static void connect_next(redis_link *link, const char *failure, int64_t now_ms)
{
    while (link->untried) {
        const struct addrinfo *const address = link->untried;
        link->untried = address->ai_next;
        hang_up(link, false);
        if (idem_redis_stream_connect(&link->stream, address->ai_addr, address->ai_addrlen)) {
            enter(link, REDIS_LINK_CONNECTING, now_ms);
            /* An address that swallows packets must leave time for the others. */
            if (link->untried)
                link->due_ms = now_ms + (link->due_ms - now_ms) / 4;
            return;
        }
        failure = link->stream.failure;
    }
    idem_redis_link_fail(link, "cannot connect: %s", failure);
}

static void connect_first(redis_link *link, int64_t now_ms)
{
    link->untried = link->resolved;
    connect_next(link, "it has no address", now_ms);
}

static void finish_lookup(redis_link *link, int64_t now_ms)
{
    unregister(link);
    struct addrinfo *found;
    const int status = idem_redis_lookup_finish(link->lookup, &found);
    link->lookup = NULL;
    if (found && link->resolved)
        freeaddrinfo(link->resolved);
    if (found)
        link->resolved = found;
    if (link->resolved)
        connect_first(link, now_ms);
    else
        idem_redis_link_fail(link, "cannot resolve its name: %s", gai_strerror(status));
}

/* Each dial asks again, since a managed service fails over by changing what its name means. */
static void resolve(redis_link *link, int64_t now_ms)
{
    struct addrinfo *const numeric = idem_redis_lookup_numeric(&link->address);
    if (numeric) {
        if (link->resolved)
            freeaddrinfo(link->resolved);
        link->resolved = numeric;
        connect_first(link, now_ms);
        return;
    }
    if (!link->lookup)
        link->lookup = idem_redis_lookup_start(&link->address);
    if (!link->lookup) {
        idem_redis_link_fail(link, "cannot start a thread to resolve its name");
        return;
    }
    enter(link, REDIS_LINK_RESOLVING, now_ms);
    if (link->resolved)
        link->due_ms = now_ms + RESOLVER_GRACE_MS;
}

void idem_redis_link_dial(redis_link *link, int64_t now_ms)
{
    link->dialed_ms = now_ms;
    if (link->address.port != 0) {
        resolve(link, now_ms);
        return;
    }
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    memcpy(address.sun_path, link->address.host, sizeof address.sun_path - 1);
    if (idem_redis_stream_connect(&link->stream, (const struct sockaddr *)&address, sizeof address))
        enter(link, REDIS_LINK_CONNECTING, now_ms);
    else
        connect_next(link, link->stream.failure, now_ms);
}

static void become_ready(redis_link *link)
{
    link->state = REDIS_LINK_READY;
    idem_error_clear(&link->cause);
}

static void take_reply(redis_link *link, const redisReply *reply)
{
    if (link->state == REDIS_LINK_READY)
        link->handle(link, reply);
    else if (link->state == REDIS_LINK_GREETING && !idem_redis_greeting_read(link, reply) &&
             link->state != REDIS_LINK_BROKEN)
        become_ready(link);
}

static void greet(redis_link *link)
{
    link->state = REDIS_LINK_GREETING;
    if (!idem_redis_input_open(&link->input, take_reply, link))
        idem_redis_link_fail(link, "out of memory");
    else if (idem_redis_greeting_write(link))
        idem_redis_link_flush(link);
    else
        become_ready(link);
}

static void secure(redis_link *link)
{
    const char *const given = link->store->config.server_name;
    char name[REDIS_HOST_MAX + 1];
    snprintf(name, sizeof name, "%s", given ? given : link->address.host);
    link->state = REDIS_LINK_SECURING;
    const redis_progress progress =
        idem_redis_stream_secure(&link->stream, &link->store->tls, name);
    link->handshake_writes = progress == REDIS_WANTS_WRITE;
    if (progress == REDIS_FINISHED)
        greet(link);
    else if (progress == REDIS_FAILED && link->stream.untrusted)
        idem_redis_link_refuse(
            link, "its TLS certificate is not trusted: %s (see ca_file and server_name)",
            link->stream.failure);
    else if (progress == REDIS_FAILED)
        idem_redis_link_fail(link, "the TLS handshake failed: %s", link->stream.failure);
}

static void finish_connecting(redis_link *link, int64_t now_ms)
{
    if (!idem_redis_stream_connected(&link->stream)) {
        connect_next(link, link->stream.failure, now_ms);
        return;
    }
    enter(link, REDIS_LINK_CONNECTING, now_ms);
    if (link->store->config.tls)
        secure(link);
    else
        greet(link);
}

static void fail_with_stream(redis_link *link)
{
    const char *hint = "";
    if (link->state == REDIS_LINK_GREETING && link->address.port != 0)
        hint = link->stream.tls ? " (does it need cert_file?)" : " (does it need TLS, rediss://?)";
    idem_redis_link_fail(link, "%s%s", link->stream.failure, hint);
}

bool idem_redis_link_flush(redis_link *link)
{
    if (link->output.bytes.failed)
        idem_redis_link_fail(link, "out of memory");
    while (link->state != REDIS_LINK_BROKEN) {
        const idem_bytes unsent = idem_redis_output_next(&link->output);
        if (unsent.size == 0)
            return true;
        const ssize_t moved = idem_redis_stream_send(&link->stream, unsent);
        if (moved == 0)
            break;
        if (moved < 0)
            fail_with_stream(link);
        else
            link->output.sent += (size_t)moved;
    }
    return false;
}

void idem_redis_link_receive(redis_link *link, bool blocking)
{
    ssize_t moved;
    do {
        moved = idem_redis_stream_receive(&link->stream, link->input.inbox, REDIS_INBOX_BYTES,
                                          blocking);
        blocking = false;
        if (moved < 0) {
            fail_with_stream(link);
            return;
        }
        const char *const problem = idem_redis_input_feed(&link->input, (size_t)moved);
        if (problem)
            idem_redis_link_fail(link, "%s", problem);
    } while (moved > 0 && link->state != REDIS_LINK_BROKEN &&
             idem_redis_stream_has_more(&link->stream));
}

void idem_redis_link_advance(redis_link *link, int events, int64_t now_ms)
{
    if (link->state == REDIS_LINK_RESOLVING) {
        finish_lookup(link, now_ms);
    } else if (link->state == REDIS_LINK_CONNECTING) {
        finish_connecting(link, now_ms);
    } else if (link->state == REDIS_LINK_SECURING) {
        secure(link);
    } else if (link->state >= REDIS_LINK_GREETING) {
        if (events != POLLOUT)
            idem_redis_link_receive(link, false);
        if (events & POLLOUT)
            idem_redis_link_flush(link);
    }
}

void idem_redis_link_overdue(redis_link *link, int64_t now_ms)
{
    if (link->state == REDIS_LINK_RESOLVING && link->resolved)
        connect_first(link, now_ms);
    else if (link->state == REDIS_LINK_CONNECTING)
        connect_next(link, "timed out", now_ms);
    else
        idem_redis_link_time_out(link);
}

static const char *activity(const redis_link *link)
{
    switch (link->state) {
    case REDIS_LINK_RESOLVING:
        return "resolving its name";
    case REDIS_LINK_SECURING:
        return "in the TLS handshake";
    case REDIS_LINK_GREETING:
    case REDIS_LINK_READY:
        return "waiting for its answer";
    default:
        return "connecting";
    }
}

void idem_redis_link_time_out(redis_link *link)
{
    idem_redis_link_fail(link, "timed out %s", activity(link));
}

void idem_redis_link_explain(const redis_link *link, idem_error *error)
{
    if (link->cause.code != IDEM_OK) {
        *error = link->cause;
        return;
    }
    idem_error_set(error, IDEM_ERR_STORE, "timed out %s", activity(link));
    idem_redis_link_blame(link, error);
}

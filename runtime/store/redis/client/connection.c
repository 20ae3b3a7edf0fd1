#include "store/redis/client/connection.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum {
    RESOLVER_TICK_MS = 100, /* after one, the addresses of the last lookup will do */
    INBOX_BYTES = 65536,
    FEED_MAX = 16384, /* hiredis moves all that it has not parsed after each kilobyte */
    BUFFER_KEPT_MAX = 2 << 20,
};

void idem_redis_connection_init(redis_connection *connection, redis_poller *poller,
                                const redis_address *address, redis_reply_handler *handle)
{
    *connection = (redis_connection){ .poller = poller,
                                      .handle = handle,
                                      .address = *address,
                                      .closures = connection->closures,
                                      .resolver.epoll_fd = -1,
                                      .stream.fd = -1,
                                      .registered.fd = -1 };
}

static const redis_options *options_of(const redis_connection *connection)
{
    return &connection->poller->shared->options;
}

static void IDEM_PRINTF(3, 0) blame(const redis_connection *connection, idem_error *error,
                                    const char *format, va_list arguments)
{
    idem_error_vset(error, IDEM_ERR_STORE, format, arguments);
    idem_error_set(error, IDEM_ERR_STORE, "%s at %s: %s",
                   connection->to_sentinel ? "the Sentinel" : "Redis",
                   idem_redis_address_text(&connection->address).text, error->message);
}

void idem_redis_connection_blame(const redis_connection *connection, idem_error *error,
                                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    blame(connection, error, format, arguments);
    va_end(arguments);
}

static void IDEM_PRINTF(3, 0)
    mark_broken(redis_connection *connection, bool refused, const char *format, va_list arguments)
{
    if (connection->state <= REDIS_BROKEN)
        return;
    blame(connection, &connection->cause, format, arguments);
    connection->refused = refused;
    connection->state = REDIS_BROKEN;
    connection->due_ms = 0;
}

void idem_redis_connection_fail(redis_connection *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mark_broken(connection, false, format, arguments);
    va_end(arguments);
}

void idem_redis_connection_refuse(redis_connection *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mark_broken(connection, true, format, arguments);
    va_end(arguments);
}

static const char *activity(const redis_connection *connection)
{
    return connection->state == REDIS_RESOLVING  ? "resolving its name"
           : connection->state == REDIS_SECURING ? "in the TLS handshake"
           : connection->state == REDIS_OPEN     ? "waiting for its answer"
                                                 : "connecting";
}

void idem_redis_connection_time_out(redis_connection *connection)
{
    idem_redis_connection_fail(connection, "timed out %s", activity(connection));
}

void idem_redis_connection_explain(const redis_connection *connection, idem_error *error)
{
    const bool has_recovered = connection->state == REDIS_OPEN && connection->established;
    if (connection->cause.code != IDEM_OK && !has_recovered)
        *error = connection->cause;
    else
        idem_redis_connection_blame(connection, error, "timed out %s", activity(connection));
}

struct pollfd idem_redis_connection_interest(const redis_connection *connection)
{
    if (connection->state <= REDIS_BROKEN)
        return (struct pollfd){ .fd = -1 };
    if (connection->state == REDIS_RESOLVING)
        return (struct pollfd){ connection->resolver.epoll_fd, POLLIN, 0 };
    const bool writes = connection->state == REDIS_CONNECTING || connection->tls_writes ||
                        connection->output.bytes.size > 0;
    return (struct pollfd){ connection->stream.fd, writes ? POLLIN | POLLOUT : POLLIN, 0 };
}

/* Closing a descriptor is not enough: it stays in the set while a forked child has a copy. */
static void unregister(redis_connection *connection)
{
    if (connection->registered.fd >= 0)
        epoll_ctl(connection->poller->epoll_fd, EPOLL_CTL_DEL, connection->registered.fd, NULL);
    connection->registered = (struct pollfd){ .fd = -1 };
}

void idem_redis_connection_register(redis_connection *connection)
{
    const struct pollfd interest = idem_redis_connection_interest(connection);
    if (interest.fd != connection->registered.fd)
        unregister(connection);
    if (interest.events == connection->registered.events)
        return;
    struct epoll_event event = { .events = EPOLLIN | (interest.events & POLLOUT ? EPOLLOUT : 0) };
    const int change = connection->registered.fd < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    if (epoll_ctl(connection->poller->epoll_fd, change, interest.fd, &event) == 0)
        connection->registered = interest;
    else
        idem_redis_connection_fail(connection, "cannot watch the connection");
}

static void drop_descriptors(redis_connection *connection, bool inherited)
{
    if (!inherited)
        unregister(connection);
    idem_redis_resolver_stop(&connection->resolver);
    idem_redis_stream_close(&connection->stream, inherited);
}

void idem_redis_connection_close(redis_connection *connection, bool inherited)
{
    if (connection->state == REDIS_CLOSED)
        return;
    LIST_REMOVE(connection, entry);
    drop_descriptors(connection, inherited);
    if (connection->reader)
        redisReaderFree(connection->reader);
    free(connection->inbox);
    idem_buffer_free(&connection->output.bytes);
    connection->reader = NULL;
    connection->inbox = NULL;
    connection->output = (redis_output){ 0 };
    connection->state = REDIS_CLOSED;
    connection->due_ms = idem_now_ms() + idem_redis_backoff_ms(connection->failures++);
    connection->closures++;
}

static void enter(redis_connection *connection, redis_state state, int64_t now_ms)
{
    connection->state = state;
    connection->due_ms = now_ms + options_of(connection)->timeout_ms;
}

/* Try the host's next address. `failure` is why the last one would not do. */
static void connect_next(redis_connection *connection, const char *failure, int64_t now_ms)
{
    const redis_resolver *const resolver = &connection->resolver;
    redis_stream *const stream = &connection->stream;
    while (connection->next_endpoint < resolver->count) {
        const redis_endpoint *const endpoint = &resolver->endpoints[connection->next_endpoint++];
        drop_descriptors(connection, false);
        if (idem_redis_stream_connect(stream, &endpoint->any, endpoint->size)) {
            enter(connection, REDIS_CONNECTING, now_ms);
            /* An address that swallows packets must leave time for the others. */
            if (connection->next_endpoint < resolver->count)
                connection->due_ms = now_ms + (connection->due_ms - now_ms) / 4;
            return;
        }
        failure = stream->failure;
    }
    idem_redis_connection_fail(connection, "cannot connect: %s", failure);
    connection->refused = stream->system_error == EMFILE || stream->system_error == ENFILE;
}

static void check_lookup(redis_connection *connection, int64_t now_ms)
{
    const redis_resolver *const resolver = &connection->resolver;
    const int64_t waited_ms = now_ms - connection->dialed_ms;
    if (resolver->count > 0 && (resolver->done || waited_ms >= RESOLVER_TICK_MS)) {
        connect_next(connection, NULL, now_ms);
    } else if (resolver->done) {
        idem_redis_connection_fail(connection, "cannot resolve its name: %s", resolver->failure);
        connection->refused = resolver->lacks_descriptors;
    } else if (waited_ms >= options_of(connection)->timeout_ms) {
        idem_redis_connection_time_out(connection);
    } else {
        connection->due_ms = now_ms + RESOLVER_TICK_MS;
    }
}

/* Each dial asks again, since a managed service fails over by changing what its name means. */
void idem_redis_connection_dial(redis_connection *connection, int64_t now_ms)
{
    LIST_INSERT_HEAD(&connection->poller->connections, connection, entry);
    connection->state = REDIS_RESOLVING;
    connection->established = connection->tls_writes = false;
    connection->dialed_ms = now_ms;
    connection->next_endpoint = connection->replies = 0;
    idem_redis_resolver_start(&connection->resolver, &connection->address,
                              options_of(connection)->timeout_ms);
    check_lookup(connection, now_ms);
}

static const redis_credentials *credentials_of(const redis_connection *connection)
{
    const redis_options *const options = options_of(connection);
    return connection->to_sentinel ? &options->sentinel_credentials : &options->credentials;
}

/* The login goes out with the owner's first commands. */
static void become_open(redis_connection *connection)
{
    connection->state = REDIS_OPEN;
    connection->due_ms = INT64_MAX;
    connection->inbox = malloc(INBOX_BYTES);
    connection->reader = redisReaderCreate();
    if (!connection->inbox || !connection->reader) {
        idem_redis_connection_fail(connection, "out of memory");
        return;
    }
    connection->reader->maxbuf = BUFFER_KEPT_MAX;

    redis_output *const output = &connection->output;
    const redis_credentials *const login = credentials_of(connection);
    if (login->password)
        idem_redis_put_words(output, login->user ? REDIS_WORDS("AUTH", login->user, login->password)
                                                 : REDIS_WORDS("AUTH", login->password));
    if (!connection->to_sentinel && options_of(connection)->database != 0) {
        idem_redis_put_command(output, 2);
        idem_redis_put_text(output, "SELECT");
        idem_redis_put_number(output, options_of(connection)->database);
    }
    connection->logins = output->commands;
}

static void secure(redis_connection *connection, int64_t now_ms)
{
    const char *const given = options_of(connection)->server_name;
    char name[REDIS_HOST_MAX + 1];
    snprintf(name, sizeof name, "%s", given ? given : connection->address.host);
    enter(connection, REDIS_SECURING, now_ms);
    redis_stream *const stream = &connection->stream;
    const redis_progress progress =
        idem_redis_stream_secure(stream, &connection->poller->shared->tls, name);
    connection->tls_writes = progress == REDIS_WANTS_WRITE;
    if (progress == REDIS_FINISHED)
        become_open(connection);
    else if (progress == REDIS_FAILED && stream->untrusted)
        idem_redis_connection_refuse(
            connection, "its TLS certificate is not trusted: %s (see ca_file and server_name)",
            stream->failure);
    else if (progress == REDIS_FAILED)
        idem_redis_connection_fail(connection, "the TLS handshake failed: %s", stream->failure);
}

static void fail_with_stream(redis_connection *connection)
{
    const char *hint = "";
    if (!connection->established && connection->address.port != 0)
        hint = connection->stream.tls ? " (does it need cert_file?)"
                                      : " (does it need TLS, rediss://?)";
    idem_redis_connection_fail(connection, "%s%s", connection->stream.failure, hint);
}

void idem_redis_connection_flush(redis_connection *connection)
{
    redis_output *const output = &connection->output;
    if (output->bytes.failed)
        idem_redis_connection_fail(connection, "out of memory");
    while (connection->state == REDIS_OPEN && output->sent < output->bytes.size) {
        const idem_bytes unsent = { output->bytes.data + output->sent,
                                    output->bytes.size - output->sent };
        const ssize_t moved = idem_redis_stream_send(&connection->stream, unsent);
        if (moved < 0)
            fail_with_stream(connection);
        if (moved <= 0)
            return;
        output->sent += (size_t)moved;
    }
    output->bytes.size = output->sent = 0;
    if (output->bytes.capacity > BUFFER_KEPT_MAX)
        idem_buffer_free(&output->bytes);
}

void idem_redis_connection_ask(redis_connection *connection, int64_t now_ms)
{
    enter(connection, REDIS_OPEN, now_ms);
    idem_redis_connection_flush(connection);
}

bool idem_redis_connection_is_rejected(redis_connection *connection, const redisReply *reply)
{
    if (idem_redis_reply_is_error(reply, "NOAUTH"))
        idem_redis_connection_refuse(connection, "it needs a password, and the URL has %s",
                                     connection->to_sentinel ? "no sentinel_password" : "none");
    else if (idem_redis_reply_is_error(reply, "DENIED"))
        idem_redis_connection_refuse(connection, "it is in protected mode");
    else if (idem_redis_reply_is_error(reply, "ERR max number of clients"))
        idem_redis_connection_fail(connection, "it has its maximum number of clients");
    else if (idem_redis_reply_is_error(reply, "BUSY"))
        idem_redis_connection_fail(connection, "it is busy running a script");
    return connection->state == REDIS_BROKEN;
}

/* No reply to AUTH is quoted, since a server may repeat the password in it. */
static void check_login(redis_connection *connection, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STATUS || idem_redis_connection_is_rejected(connection, reply))
        return;
    if (connection->replies > 1 || !credentials_of(connection)->password)
        idem_redis_connection_refuse(connection, "cannot select the database: %s",
                                     idem_redis_error_text(reply).message);
    else if (reply->str && strstr(reply->str, "without any password"))
        idem_redis_connection_refuse(connection, "the URL has a password, but the server has none");
    else
        idem_redis_connection_refuse(connection,
                                     "authentication failed: wrong user name or password");
}

static void take_reply(redis_connection *connection, redisReply *reply)
{
    connection->kept = NULL;
    if (++connection->replies == connection->output.commands)
        connection->due_ms = INT64_MAX;
    if (connection->replies > connection->output.commands) {
        if (!idem_redis_connection_is_rejected(connection, reply))
            idem_redis_connection_fail(connection, "it gave an answer that makes no sense");
    } else if (connection->replies <= connection->logins) {
        check_login(connection, reply);
    } else {
        connection->handle(connection, reply);
    }
    if (!connection->kept)
        freeReplyObject(reply);
}

static void feed(redis_connection *connection, const char *data, size_t size)
{
    redisReader *const reader = connection->reader;
    void *reply;
    redisReaderFeed(reader, data, size); /* a failure sticks, and shows below */
    while (connection->state == REDIS_OPEN) {
        if (redisReaderGetReply(reader, &reply) != REDIS_OK)
            idem_redis_connection_fail(connection, reader->err == REDIS_ERR_PROTOCOL
                                                       ? "it does not speak Redis's protocol"
                                                       : "out of memory");
        else if (reply)
            take_reply(connection, reply);
        else
            return;
    }
}

void idem_redis_connection_receive(redis_connection *connection, bool blocking)
{
    ssize_t moved;
    do {
        moved = idem_redis_stream_receive(&connection->stream, connection->inbox, INBOX_BYTES,
                                          blocking);
        blocking = false;
        if (moved < 0)
            fail_with_stream(connection);
        for (ssize_t fed = 0; fed < moved; fed += FEED_MAX)
            feed(connection, connection->inbox + fed,
                 (size_t)(moved - fed < FEED_MAX ? moved - fed : FEED_MAX));
    } while (moved > 0 && connection->state == REDIS_OPEN &&
             idem_redis_stream_has_more(&connection->stream));
}

void idem_redis_connection_advance(redis_connection *connection, int events, int64_t now_ms)
{
    const redis_state state = connection->state;
    if (state == REDIS_RESOLVING) {
        idem_redis_resolver_process(&connection->resolver);
        check_lookup(connection, now_ms);
    } else if (state == REDIS_CONNECTING && !idem_redis_stream_connected(&connection->stream)) {
        connect_next(connection, connection->stream.failure, now_ms);
    } else if (state == REDIS_CONNECTING && !options_of(connection)->tls) {
        become_open(connection);
    } else if (state == REDIS_CONNECTING || state == REDIS_SECURING) {
        secure(connection, now_ms);
    } else if (state == REDIS_OPEN) {
        if (events != POLLOUT)
            idem_redis_connection_receive(connection, false);
        if (events & POLLOUT)
            idem_redis_connection_flush(connection);
    }
}

void idem_redis_connection_overdue(redis_connection *connection, int64_t now_ms)
{
    if (connection->state == REDIS_RESOLVING)
        idem_redis_connection_advance(connection, 0, now_ms);
    else if (connection->state == REDIS_CONNECTING)
        connect_next(connection, "timed out", now_ms);
    else
        idem_redis_connection_time_out(connection);
}

/*
 * One socket to one server, from resolving its name to trading commands for replies.
 *
 * hiredis parses the replies. Its own sockets will not do: they block on name lookups, raise
 * SIGPIPE, leak into child programs and, as commonly packaged, have no TLS.
 */
#pragma once

#include "store/redis/client/resolver.h"
#include "store/redis/client/resp.h"
#include "store/redis/client/stream.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* What the clients of one deployment share. Once they are in use, only the atomic changes. */
typedef struct redis_shared {
    redis_options options;
    redis_tls tls;
    bool opening;          /* an unreachable server is reported at once, not waited for */
    redis_addresses seeds; /* the options' own, and the cluster's nodes as they were at first */
    _Atomic uint64_t replicas_seen; /* see replicas.c */
} redis_shared;

typedef struct redis_connection redis_connection;

/* A client's connections that are not closed. */
typedef struct redis_poller {
    redis_shared *shared;
    LIST_HEAD(, redis_connection) connections;
    int epoll_fd; /* -1 until it is asked for */
    idem_buffer polled;
} redis_poller;

typedef enum redis_state {
    REDIS_CLOSED,
    REDIS_BROKEN, /* it has failed, and its owner has yet to close it */
    REDIS_RESOLVING,
    REDIS_CONNECTING,
    REDIS_SECURING,
    REDIS_OPEN,
} redis_state;

/* It must not close any connection. The reply is freed after the call, unless it sets `kept`. */
typedef void redis_reply_handler(redis_connection *connection, redisReply *reply);

/* It must not move. */
struct redis_connection {
    redis_poller *poller;
    LIST_ENTRY(redis_connection) entry;
    redis_reply_handler *handle;
    redis_address address;
    bool to_sentinel;

    redis_state state;
    bool established;  /* the server has answered since the last dial; the owner sets it */
    unsigned failures; /* in a row; the owner clears it */
    uint64_t closures;
    int64_t dialed_ms;
    int64_t due_ms;   /* closed: when it may dial; else when its step or its replies are overdue */
    idem_error cause; /* of the last failure */
    bool refused;     /* that failure is not worth waiting out */

    redis_resolver resolver;
    size_t next_endpoint;
    redis_stream stream;
    bool tls_writes;
    struct pollfd registered;

    redis_output output;
    redisReader *reader;
    char *inbox;
    uint64_t replies; /* so far, which is the number of the command that is being answered */
    uint64_t logins;  /* how many of the first commands are AUTH and SELECT */
    const redisReply *kept;
};

void idem_redis_connection_init(redis_connection *connection, redis_poller *poller,
                                const redis_address *address, redis_reply_handler *handle);

/* Once it is open, commands may be written. They must do no harm if the login then fails. */
void idem_redis_connection_dial(redis_connection *connection, int64_t now_ms);

/* Also sets when it may dial again. The server is not told if it is `inherited` across a fork. */
void idem_redis_connection_close(redis_connection *connection, bool inherited);

/* Mark it broken, unless it is closed or broken already. */
void idem_redis_connection_fail(redis_connection *connection, const char *format, ...)
    IDEM_PRINTF(2, 3);
void idem_redis_connection_refuse(redis_connection *connection, const char *format, ...)
    IDEM_PRINTF(2, 3);
void idem_redis_connection_time_out(redis_connection *connection);

/* Break it if the reply is an error about the connection, whichever command it answers. */
bool idem_redis_connection_is_rejected(redis_connection *connection, const redisReply *reply);

/* Set a message that starts with the server's name. */
void idem_redis_connection_blame(const redis_connection *connection, idem_error *error,
                                 const char *format, ...) IDEM_PRINTF(3, 4);

/* Say why it has kept a request waiting for too long. */
void idem_redis_connection_explain(const redis_connection *connection, idem_error *error);

/* Send what the socket takes. */
void idem_redis_connection_flush(redis_connection *connection);

/* The same, and fail unless all is answered within the options' timeout. */
void idem_redis_connection_ask(redis_connection *connection, int64_t now_ms);

/* Whether it is open, and every command has had its reply. */
static inline bool idem_redis_connection_is_idle(const redis_connection *connection)
{
    return connection->state == REDIS_OPEN && connection->replies == connection->output.commands;
}

/* For the poller: what it waits for, its place in the epoll set, and its three ways to go on. */
struct pollfd idem_redis_connection_interest(const redis_connection *connection);
void idem_redis_connection_register(redis_connection *connection);
void idem_redis_connection_advance(redis_connection *connection, int events, int64_t now_ms);
void idem_redis_connection_receive(redis_connection *connection, bool blocking);
void idem_redis_connection_overdue(redis_connection *connection, int64_t now_ms);

/* How long to pause after this many failures in a row. */
static inline int64_t idem_redis_backoff_ms(unsigned failures)
{
    return failures < 7 ? (INT64_C(1) << failures) - 1 : 100;
}

/* A connection to one server, from resolving its name to trading commands for replies. */
#pragma once

#include "store/redis/greeting.h"
#include "store/redis/lookup.h"
#include "store/redis/store.h"
#include "store/redis/wire.h"

#include <poll.h>
#include <sys/queue.h>

typedef struct redis_connection redis_connection;
typedef struct redis_request redis_request;
typedef TAILQ_HEAD(redis_queue, redis_request) redis_queue;

typedef enum redis_link_state {
    REDIS_LINK_CLOSED,
    REDIS_LINK_BROKEN, /* it has failed, and its owner has yet to close it */
    REDIS_LINK_RESOLVING,
    REDIS_LINK_CONNECTING,
    REDIS_LINK_SECURING,
    REDIS_LINK_GREETING,
    REDIS_LINK_READY,
} redis_link_state;

/* It must not move. */
struct redis_link {
    const redis_store *store;
    redis_connection *connection;
    redis_reply_handler *handle; /* gets the replies that follow the greeting's */
    redis_address address;
    bool guides; /* it is only for asking where the primaries are */
    bool is_primary;

    redis_link_state state;
    unsigned failures; /* since it last answered a request */
    int64_t due_ms;    /* closed: when it may dial; on its way to ready: when this step fails */
    int64_t dialed_ms; /* when it last began to dial */
    idem_error cause;  /* of the last failure, until it is ready again */
    bool refused;      /* that failure will not pass by itself */
    bool was_ready;    /* that failure came after the greeting */

    redis_lookup *lookup;
    struct addrinfo *resolved;
    const struct addrinfo *untried;
    redis_stream stream;
    bool handshake_writes;
    redis_greeting greeting;
    redis_facts facts;
    bool has_script; /* as far as it knows */
    redis_output output;
    redis_input input;

    int epoll_fd; /* -1: none */
    struct pollfd registered;

    /* The rest is its owner's. */
    redis_queue waiting, sent;
    int64_t down_since_ms; /* 0 unless the last dial failed */
    uint64_t closures;
};

void idem_redis_link_init(redis_link *link, const redis_store *store, redis_connection *connection,
                          redis_reply_handler *handle);

/* Close it and forget its address's past, so that it can be given another or be freed. */
void idem_redis_link_reset(redis_link *link, bool inherited);

static inline bool idem_redis_link_is_to_sentinel(const redis_link *link)
{
    return link->guides && link->store->config.topology == REDIS_SENTINEL;
}

static inline bool idem_redis_link_is_dialing(const redis_link *link)
{
    return link->state > REDIS_LINK_BROKEN && link->state < REDIS_LINK_READY;
}

void idem_redis_link_dial(redis_link *link, int64_t now_ms);

/* Mark it broken, unless it already is. A refusal is a failure that is not worth waiting out. */
void idem_redis_link_fail(redis_link *link, const char *format, ...) IDEM_PRINTF(2, 3);
void idem_redis_link_refuse(redis_link *link, const char *format, ...) IDEM_PRINTF(2, 3);

/* Fail it for being too slow. */
void idem_redis_link_time_out(redis_link *link);

/* Say why it has kept a request waiting for too long. */
void idem_redis_link_explain(const redis_link *link, idem_error *error);

/* Put its server's name before the message. */
void idem_redis_link_blame(const redis_link *link, idem_error *error);

/* Close it, and set when it may dial again. */
void idem_redis_link_close(redis_link *link, int64_t now_ms);

/* What it waits for; the descriptor is -1 if nothing. */
struct pollfd idem_redis_link_interest(const redis_link *link);

/* Bring its entry in `epoll_fd` in line with its interest. */
void idem_redis_link_register(redis_link *link, int epoll_fd);

/* Carry on, now that its descriptor has the poll() `events`. */
void idem_redis_link_advance(redis_link *link, int events, int64_t now_ms);

/* Carry on with a dial whose `due_ms` has come. */
void idem_redis_link_overdue(redis_link *link, int64_t now_ms);

/* Send what the socket takes. Returns whether that was all. */
bool idem_redis_link_flush(redis_link *link);

/* Handle the replies that have come, or that come within REDIS_BLOCK_MS if `blocking`. */
void idem_redis_link_receive(redis_link *link, bool blocking);

/* How long to pause after this many failures in a row. */
int64_t idem_redis_backoff_ms(unsigned failures);

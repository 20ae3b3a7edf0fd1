/* A piece of work for one slot, which may take several commands, and the queues it waits in. */
#pragma once

#include "store/redis/client/connection.h"

typedef struct redis_node redis_node;
typedef struct redis_request redis_request;
typedef TAILQ_HEAD(redis_queue, redis_request) redis_queue;

/* What a request's owner does. But for `write` and `restart`, each must move it on or close it. */
typedef struct redis_request_methods {
    /* Optional. Whether it may go to this node as it is; if so, it is left where it is. */
    bool (*admit)(redis_request *request, redis_node *node);
    /* Write its commands. Only the last one's reply is read. */
    void (*write)(redis_request *request, redis_node *node);
    /* Take a reply, for all that share it. False if it makes no sense. */
    bool (*read)(redis_request *request, redis_node *node, redisReply *reply);
    /* Take an error that the client has no remedy for. */
    void (*read_error)(redis_request *request, redis_node *node, redisReply *reply,
                       const idem_error *cause);
    /* Optional. It is about to be tried afresh, perhaps on another server. */
    void (*restart)(redis_request *request);
    /* Only for one that enters a barrier: it has passed, or else its `leaves_ms` has come. */
    void (*leave_barrier)(redis_request *request, redis_node *node, bool passed);
    void (*fail)(redis_request *request, const char *cause);
} redis_request_methods;

/* A client's requests. It must not move. */
typedef struct redis_requests {
    redis_queue open; /* all of them, by deadline */
    redis_request *newest;
    redis_queue unrouted, delayed;
    int64_t delayed_to_ms;
    idem_error trouble; /* the latest, to explain a timeout by */
    int64_t trouble_ms;
} redis_requests;

struct redis_request {
    /* Its owner sets these. */
    const redis_request_methods *methods;
    idem_bytes key; /* for a barrier; it has no braces */
    unsigned slot;
    int64_t opened_ms, deadline_ms;
    bool writes;   /* its current command may change data */
    bool doubtful; /* such a command may have been applied; the client sets this too */

    redis_requests *requests;
    TAILQ_ENTRY(redis_request) by_deadline;
    TAILQ_ENTRY(redis_request) place;
    redis_queue *queue; /* NULL while it is held */
    redis_node *node;   /* whose queue that is, or NULL */
    bool asking;        /* it follows an ASK */
    unsigned delays, redirects;
    size_t sharers;    /* how many requests its command is for, counting itself */
    uint64_t command;  /* that command's number on its connection */
    int64_t leaves_ms; /* a barrier that is stalled */
    int64_t offset;    /* in a barrier, what the replicas must reach */
};

/* It starts out held, until it is first sent. */
void idem_redis_request_open(redis_requests *requests, redis_request *request);
void idem_redis_request_close(redis_request *request);

/* Take it out of its queue. Only its deadline then moves it. */
static inline void idem_redis_request_hold(redis_request *request)
{
    if (request->queue)
        TAILQ_REMOVE(request->queue, request, place);
    request->queue = NULL;
    request->node = NULL;
}

static inline void idem_redis_request_move(redis_request *request, redis_queue *queue,
                                           redis_node *node)
{
    idem_redis_request_hold(request);
    TAILQ_INSERT_TAIL(queue, request, place);
    request->queue = queue;
    request->node = node;
}

/* Have its next command go to the primary of its slot. */
static inline void idem_redis_request_send(redis_request *request)
{
    idem_redis_request_move(request, &request->requests->unrouted, NULL);
}

/* Try it afresh: at once, or after a pause for this cause. */
void idem_redis_request_restart(redis_request *request);
void idem_redis_request_delay(redis_request *request, const idem_error *cause);

void idem_redis_note_trouble(redis_requests *requests, const idem_error *cause, int64_t now_ms);

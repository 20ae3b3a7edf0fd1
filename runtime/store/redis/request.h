/* An operation on its way through a connection, from its admission to its answer. */
#pragma once

#include "store/redis/link.h"

/* What a request asks of the server next. The first five are the script's; see commands.c. */
typedef enum redis_action {
    REDIS_READ,
    REDIS_CLAIM, /* create the record, unless the server is full */
    REDIS_WRITE,
    REDIS_DELETE,
    REDIS_TOUCH,  /* a write that changes nothing, for WAIT to count from */
    REDIS_ERASE,  /* delete what is not a record */
    REDIS_GLANCE, /* read just enough to pass over a done record */
    REDIS_AWAIT_AOF,
    REDIS_AWAIT_REPLICAS,
    REDIS_ERRAND,
} redis_action;

typedef struct redis_step {
    redis_action action;
    redis_value value;
    uint64_t expiry_ms;
    bool observed;        /* planned from a read, not a guess; `expiry_ms` is then absolute */
    redis_value expected; /* the action applies only to a value that starts with... */
    size_t expected_size; /* ...this much of its head; 0: only to no value at all */
} redis_step;

typedef enum redis_form {
    REDIS_PLAIN,    /* an ordinary command */
    REDIS_SCRIPTED, /* an item of a script call */
    REDIS_STAGED,   /* the same, with its value sent ahead under another key */
} redis_form;

/* Work for the store itself: a glance at each operation's record, or a command for one primary. */
typedef struct redis_errand {
    const char *const *words; /* NULL for a glance */
    unsigned slot;            /* one of that primary's */
    redis_reply_handler *handle;
} redis_errand;

struct redis_request {
    idem_op *op;
    const redis_errand *errand;
    bool submitted;
    int64_t admitted_ms, deadline_ms;

    TAILQ_ENTRY(redis_request) by_age;
    TAILQ_ENTRY(redis_request) place;
    redis_queue *queue; /* NULL while it waits for an earlier request on its record */
    redis_link *link;   /* whose queue that is, or NULL */

    /* The open requests on one record. Only the latest is in the table. */
    redis_request *earlier, *later, *next_in_bucket;

    bool doubtful; /* some copy of it may have been applied */
    bool scripted; /* the cheaper forms did not work */
    bool looked;   /* its claim was turned down, and it has read the record instead */
    bool asking;   /* it follows an ASK */
    unsigned delays, redirects;
    uint64_t forgotten_owner;

    /* How it was sent. The first of the requests that share a command holds their number. */
    redis_form form;
    size_t sharers;
    bool follows_greeting;
    size_t replies_to_skip;

    unsigned slot;
    redis_key key;
    redis_step step;
};

enum { REDIS_BUCKETS = 4096 };

/* A connection's requests. It must not move. */
typedef struct redis_requests {
    redis_queue open; /* by age */
    redis_queue unrouted, delayed, answered, spare;
    size_t executing;      /* open requests that a blocking call waits for */
    int64_t earliest_ms;   /* no deadline comes sooner */
    int64_t delayed_to_ms; /* when the delayed ones try again */
    idem_op *unadmitted;   /* submitted operations that got no memory */
    redis_request *buckets[REDIS_BUCKETS];
} redis_requests;

void idem_redis_requests_init(redis_requests *requests);
void idem_redis_requests_free(redis_requests *requests);

/* What the operations of one call have in common. */
typedef struct redis_admission {
    const redis_config *config;
    const redis_errand *errand;
    bool submitted;
    int64_t now_ms, deadline_ms;
} redis_admission;

void idem_redis_admit(redis_requests *requests, idem_op *op, const redis_admission *admission);

/* Put it at the end of `queue`, which belongs to `link` if that is not NULL. */
void idem_redis_request_move(redis_request *request, redis_queue *queue, redis_link *link);

/* Its operation has its answer. */
void idem_redis_request_finish(redis_requests *requests, redis_request *request);

/* Have it start over once the earlier requests on its record are answered. */
void idem_redis_request_hold_back(redis_request *request);

/* Answer it with a fault. */
void idem_redis_request_fail(redis_requests *requests, redis_request *request, const char *cause);

/* The next answered operation that was submitted, or NULL. */
idem_op *idem_redis_requests_collect(redis_requests *requests);

static inline bool idem_redis_request_awaits(const redis_request *request)
{
    return request->step.action == REDIS_AWAIT_AOF || request->step.action == REDIS_AWAIT_REPLICAS;
}

static inline bool idem_redis_request_writes(const redis_request *request)
{
    return request->step.action >= REDIS_CLAIM && request->step.action <= REDIS_ERASE;
}

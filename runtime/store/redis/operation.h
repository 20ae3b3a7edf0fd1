/* An idem_op on its way through a session. Those on one record keep their order. */
#pragma once

#include "base/common.h"
#include "store/redis/store.h"

/* What an operation asks of the server next. Those before GET are the script's; see commands.c. */
typedef enum redis_action {
    REDIS_READ,
    REDIS_CLAIM, /* create the record, unless the server is full */
    REDIS_WRITE,
    REDIS_DELETE,
    REDIS_CONFIRM, /* mark a done record as one that the replicas have */
    REDIS_GET,
    REDIS_ERASE, /* delete what is not a record */
} redis_action;

typedef struct redis_step {
    redis_action action;
    bool indexes; /* it also adds the record to the index, or takes it out */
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

typedef struct redis_operation {
    redis_request request;
    idem_op *op;
    const redis_store *store;
    redis_session *session;
    struct redis_operation *earlier, *later; /* open ones on the same record */
    bool submitted;
    bool scripted;    /* the cheaper forms did not work */
    bool turned_down; /* its claim was, and it has read the record instead */
    uint64_t forgotten_owner;
    redis_form form; /* in which it was sent */

    redis_key key;
    redis_step step;
} redis_operation;

static inline redis_operation *idem_redis_operation_of(redis_request *request)
{
    return (redis_operation *)request;
}

/* `model` gives its methods and times. Its first step is planned by the `restart` method. */
void idem_redis_operation_open(redis_session *session, idem_op *op, const redis_request *model,
                               bool submitted);

/* Its idem_op has its answer. */
void idem_redis_operation_finish(redis_operation *operation);

/* The next answered one that was submitted, or NULL. */
idem_op *idem_redis_operations_collect(redis_session *session);

void idem_redis_operations_free(redis_session *session);

/* Blocking commands, for work that is not urgent. */
#pragma once

#include "store/redis/client/client.h"

typedef struct redis_call {
    const char *const *words;
    const char *key;   /* if it is given, it picks the slot */
    redisReply *reply; /* which may be an error */
    redis_node *node;  /* that gave it */

    redis_request request;
    struct redis_caller *caller;
} redis_call;

typedef struct redis_caller {
    redis_client *client;
    unsigned slot;       /* calls go to its primary */
    int64_t deadline_ms; /* for all calls together; 0: each has the options' timeout */
    idem_error failure;  /* once it is set, no more calls are made */
    size_t open;
} redis_caller;

/* Send the calls together. Returns whether all have replies. Free those either way. */
bool idem_redis_call(redis_caller *caller, redis_call *calls, size_t count);
void idem_redis_calls_free(redis_call *calls, size_t count);

/* The slot's primary, with facts from just now; or NULL. */
redis_node *idem_redis_call_probe(redis_caller *caller);

/* Call `visit` with the slot set to one of each primary's, until it fails or returns false. */
void idem_redis_call_primaries(redis_caller *caller, bool (*visit)(redis_caller *caller));

/* Fail the caller with the reply that a call got, and return false. */
bool idem_redis_call_blame(const redis_call *call);

idem_status idem_redis_caller_status(const redis_caller *caller, idem_error *error);

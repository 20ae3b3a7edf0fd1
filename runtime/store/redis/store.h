/* The Redis store, and its connections. */
#pragma once

#include "base/hashtable.h"
#include "store/redis/client/client.h"
#include "store/redis/layout.h"

/* It does not change once it is open. */
typedef struct redis_store {
    idem_store base;
    idem_store_methods methods;
    char *url; /* cut up; `config` points into it */
    size_t url_size;
    redis_config config;
    redis_shared shared;
    bool inspect;
    unsigned refused_flaws; /* a server that has one of these gets no claims */
    bool shares_scripts;    /* one script call may have the keys of several records */
    char script_digest[41];
    uint32_t *slot_tags; /* in a cluster; see index.h */
} redis_store;

/* What the bus calls a connection. It has a socket for each server that it uses. */
typedef struct redis_session {
    idem_connection base;
    const redis_store *store;
    redis_client client;
    idem_hashtable latest; /* of the open operations on each record */
    size_t executing;      /* open operations that a blocking call waits for */
    redis_queue answered, spare;
    idem_op *unopened; /* submitted operations that got no memory */
} redis_session;

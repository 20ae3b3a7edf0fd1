/* Turning an address into socket addresses without blocking, through c-ares. */
#pragma once

#include "store/redis/client/address.h"

#include <sys/socket.h>
#include <sys/un.h>

enum { REDIS_ENDPOINTS_MAX = 16 };

typedef struct redis_endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_un local; /* the largest kind */
    };
    socklen_t size;
} redis_endpoint;

/* It must not move during a lookup. */
typedef struct redis_resolver {
    struct ares_channeldata *channel;
    int epoll_fd;        /* readable when the lookup can go on; -1 between lookups */
    bool done;           /* the latest lookup has ended */
    const char *failure; /* why it found nothing */
    bool lacks_descriptors;
    redis_endpoint endpoints[REDIS_ENDPOINTS_MAX]; /* of the last lookup that found any */
    size_t count;
} redis_resolver;

/* A path, a numeric address or a name in the hosts file is done at once. */
void idem_redis_resolver_start(redis_resolver *resolver, const redis_address *address,
                               int64_t timeout_ms);

/* Read what has come, and ask again where that is due. */
void idem_redis_resolver_process(redis_resolver *resolver);

/* End the lookup, done or not. It may be one that a parent process started. */
void idem_redis_resolver_stop(redis_resolver *resolver);

/* Resolving a host's name on a thread, since getaddrinfo() blocks and takes no timeout. */
#pragma once

#include "store/redis/config.h"

#include <netdb.h>

/* Resolve a numeric address at once. NULL if it is a name. */
struct addrinfo *idem_redis_lookup_numeric(const redis_address *address);

typedef struct redis_lookup redis_lookup;

/* NULL if memory, threads or descriptors have run out. */
redis_lookup *idem_redis_lookup_start(const redis_address *address);

/* Becomes readable when the lookup is done. */
int idem_redis_lookup_descriptor(const redis_lookup *lookup);

/* Free a lookup that is done. Returns getaddrinfo()'s status, and its list in `*found`. */
int idem_redis_lookup_finish(redis_lookup *lookup, struct addrinfo **found);

/* Lookups that nobody waits for any more. It takes no lock, which a fork could leave held. */
typedef _Atomic(redis_lookup *) redis_strays;

/* Give up a lookup without waiting. It may be one that a parent process started. */
void idem_redis_lookup_abandon(redis_lookup *lookup, redis_strays *strays);

/* Wait for their threads. Any that takes longer is left to end by itself. */
void idem_redis_strays_free(redis_strays *strays, int patience_s);

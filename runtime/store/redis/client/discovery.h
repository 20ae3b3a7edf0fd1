/* When to ask the Sentinels or a cluster's nodes where the primaries are, and whom to ask. */
#pragma once

#include "store/redis/client/routes.h"
#include "store/redis/client/sentinel.h"

typedef struct redis_seed redis_seed;

/* It must not move. */
typedef struct redis_discovery {
    redis_routes *routes;
    redis_addresses addresses;
    redis_seed *seeds[REDIS_ADDRESSES_MAX]; /* one for each address, made when it is first asked */
    size_t seed_count;
    size_t turn;
    redis_seed *deposed; /* an old primary, which is asked whether it still takes itself for one */
    int64_t round_ms;    /* when seeds were last asked */
    int64_t answered_ms; /* when the latest question that has had an answer was asked */
    int64_t tried_ms;    /* the same, counting failures too */
    int64_t hold_until_ms; /* requests wait for a Sentinel's answer until then */

    int64_t failing_since_ms; /* 0 unless every seed has failed since the last answer */
    idem_error failure;
    bool refused;
} redis_discovery;

void idem_redis_discovery_free(redis_discovery *discovery, bool inherited);

/* Returns whether a seed has just failed, and no other works. `first` is the most urgent request.
 */
bool idem_redis_discovery_process(redis_discovery *discovery, const redis_request *first,
                                  int64_t now_ms);

/* When that is next due, apart from what the poller knows. */
int64_t idem_redis_discovery_due_ms(const redis_discovery *discovery, const redis_request *first);

/* Say why the routes are not known. */
void idem_redis_discovery_explain(const redis_discovery *discovery, idem_error *error);

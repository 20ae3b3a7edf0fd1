/* What each Sentinel says about the service, and what they agree on. */
#pragma once

#include "store/redis/client/replicas.h"

typedef struct redis_opinion {
    int64_t asked_ms; /* 0: it has given none */
    redis_address primary;
    redis_info_value id; /* the Sentinel's own, since one may have two addresses */
    size_t sentinels;    /* how many it knows of, counting itself */
    redis_roster roster;
} redis_opinion;

void idem_redis_sentinel_ask(redis_connection *connection);

/*
 * Add the next reply to `opinion`, or break the connection. Returns whether it is now whole.
 * Sentinels that it names, and that the options may lack, are added to `sentinels`.
 */
bool idem_redis_sentinel_read(redis_connection *connection, const redisReply *reply,
                              redis_opinion *opinion, redis_addresses *sentinels);

/* The primary that most of the opinions name. In a tie it is `current`, which may be NULL. */
const redis_address *idem_redis_sentinels_primary(const redis_opinion *const opinions[],
                                                  size_t count, const redis_address *current);

/* Every replica that they know that primary to have, with the excuses that a majority grants. */
void idem_redis_sentinels_roster(const redis_opinion *const opinions[], size_t count,
                                 const redis_address *primary, redis_roster *roster);

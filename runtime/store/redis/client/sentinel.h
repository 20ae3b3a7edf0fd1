/* What each Sentinel says about the service, and what they agree on. */
#pragma once

#include "store/redis/client/replicas.h"

typedef struct redis_opinion {
    int64_t asked_ms; /* 0: it has given none */
    redis_address primary;
} redis_opinion;

void idem_redis_sentinel_ask(redis_connection *connection);

/*
 * Add the next reply to `opinion`, or break the connection. Returns whether it is now whole.
 */
bool idem_redis_sentinel_read(redis_connection *connection, const redisReply *reply,
                              redis_opinion *opinion);

/* The primary that most of the opinions name. In a tie it is `current`, which may be NULL. */
const redis_address *idem_redis_sentinels_primary(const redis_opinion *const opinions[],
                                                  size_t count, const redis_address *current);

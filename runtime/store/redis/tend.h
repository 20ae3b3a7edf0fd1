/* All that a connection does between waits: routing, dialing, sending, resending and giving up. */
#pragma once

#include "store/redis/engine.h"

void idem_redis_tend(redis_connection *connection, int64_t now_ms);

/* When that is next due if no server says anything; INT64_MAX if no request is open. */
int64_t idem_redis_tend_due_ms(const redis_connection *connection);

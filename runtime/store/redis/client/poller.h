/* Waiting on all of a client's connections at once. */
#pragma once

#include "store/redis/client/connection.h"

/* Take what the servers have sent, waiting up to `wait_ms` for it. */
void idem_redis_poller_wait(redis_poller *poller, int wait_ms, bool idle_ones_too);

/* Deal with the connections that have waited too long; and say when the next one will have. */
void idem_redis_poller_expire(redis_poller *poller, int64_t now_ms);
int64_t idem_redis_poller_due_ms(const redis_poller *poller);

/* A descriptor that is readable when a wait would return, or -1. Keep it so with the next call. */
int idem_redis_poller_descriptor(redis_poller *poller);
void idem_redis_poller_register(redis_poller *poller);

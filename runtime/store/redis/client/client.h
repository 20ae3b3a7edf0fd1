/*
 * A Redis client for one thread at a time, which never blocks unless it is asked to. It follows
 * Sentinel and Cluster failovers, and retries each request until its deadline. Every node has its
 * own queues and connections, so one that is down or hung delays no other.
 */
#pragma once

#include "store/redis/client/discovery.h"

/* It must not move. */
typedef struct redis_client {
    redis_poller poller;
    redis_requests requests;
    redis_routes routes;
    redis_discovery discovery;
    int64_t polled_ms;
} redis_client;

/* `client` is zeroed. False if out of memory; it must be freed either way. */
bool idem_redis_client_init(redis_client *client, redis_shared *shared);

/* Open requests stay their owners'. No server is told if it is `inherited` across a fork. */
void idem_redis_client_free(redis_client *client, bool inherited);

/* Call this before opening requests. Returns the time. */
int64_t idem_redis_client_wake(redis_client *client);

/* Route, dial, send, resend and give up, as far as that is possible without waiting. */
void idem_redis_client_process(redis_client *client, int64_t now_ms);

/* Process and wait in turn, until the owner's count of its open requests is 0. */
void idem_redis_client_run(redis_client *client, const size_t *open, int64_t now_ms);

/* For an event loop: take what has come, and process. It is due on the poller's descriptor... */
void idem_redis_client_poll(redis_client *client);

/* ...and after this long; -1 if no request is open. */
int idem_redis_client_timeout_ms(const redis_client *client, int64_t now_ms);

/* Whether every open request has been written to its server. */
bool idem_redis_client_has_sent(const redis_client *client);

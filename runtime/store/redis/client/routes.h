/* Which node has a key: the one server, the one that the Sentinels name, or its slot's. */
#pragma once

#include "store/redis/client/node.h"

enum { REDIS_SLOTS = 16384, REDIS_NODES_MAX = 4096 };

typedef struct redis_routes {
    redis_poller *poller;
    redis_reply_handler *handle; /* for the nodes' connections */
    redis_node **nodes;
    size_t node_count;
    uint16_t *slots;   /* the index of each slot's node */
    size_t slot_count; /* 1, outside a cluster */
    bool known;
    bool suspect; /* a node has failed or redirected since they were last asked for */
} redis_routes;

/* A cluster's slot for a key that has no braces. */
unsigned idem_redis_slot(idem_bytes key);

bool idem_redis_routes_init(redis_routes *routes, redis_poller *poller,
                            redis_reply_handler *handle);
void idem_redis_routes_free(redis_routes *routes, bool inherited);

/* Only when the routes are known. */
static inline redis_node *idem_redis_routes_node(const redis_routes *routes, unsigned slot)
{
    return routes->nodes[routes->slots[slot]];
}

/* Route every slot to this primary. NULL if out of memory. */
redis_node *idem_redis_routes_set_primary(redis_routes *routes, const redis_address *address);

/* Take the answer to CLUSTER SLOTS, and add every node in it to `nodes`. Returns what is wrong. */
const char *idem_redis_routes_read_slots(redis_routes *routes, const redis_address *from,
                                         const redisReply *reply, redis_addresses *nodes);

/* The node that a MOVED or ASK error names; NULL if it names none. */
redis_node *idem_redis_routes_follow(redis_routes *routes, const redis_address *from,
                                     const redisReply *error, unsigned slot);

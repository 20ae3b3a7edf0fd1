/* Redis nodes that sync every write and have replicas, under Sentinels or as a cluster. */
#pragma once

#include "relay.h"
#include "support/redis/server.h"

#define DURABLE "appendonly yes\nappendfsync always"

enum { NODES_MAX = 6, SENTINELS = 3 };

/* Everyone knows it by its relay's port. */
typedef struct node {
    test_redis server;
    relay *relay;
} node;

/* A node's index, divided by `shards`, leaves its shard. */
typedef struct replication {
    bool is_cluster;
    uint32_t shards;
    uint32_t count;
    node nodes[NODES_MAX];
    test_redis sentinels[SENTINELS];
    char url[192];
} replication;

/* Three primaries with a replica each; or else one with two, and three Sentinels. */
void replication_start(replication *set, bool is_cluster);
void replication_stop(replication *set);

/* A node of the shard that takes itself for a primary, or NULL. `but` is not asked. */
node *replication_primary(replication *set, uint32_t shard, const node *but);

/* Whether each shard has one primary and all its replicas, and everyone knows it. */
bool replication_is_settled(replication *set);

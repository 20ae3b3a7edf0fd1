/* A real store that keeps what it acknowledges, with a proxy or a relay in front of each of its
 * servers. */
#pragma once

#include "replication.h"
#include "standbys.h"
#include "support/redis/proxy.h"
#include "support/redis/topology.h"

#include <idem/idem.h>

typedef enum backend {
    BACKEND_REDIS,
    BACKEND_CLUSTER,
    BACKEND_POSTGRESQL,
    BACKEND_SENTINEL, /* from here on, they have replicas, and their faults are failovers */
    BACKEND_REPLICATED_CLUSTER,
    BACKEND_REPLICATED_POSTGRESQL,
    BACKENDS
} backend;

static inline bool has_replicas(backend kind)
{
    return kind >= BACKEND_SENTINEL;
}

typedef struct servers {
    backend kind;
    char url[256];
    uint32_t count;
    test_proxy *proxies[TEST_CLUSTER_PRIMARIES];
    test_cluster redis; /* a plain server is its first node */
    test_postgresql postgresql;
    replication replication;
    standbys standbys;
    bool slot_moved[TEST_CLUSTER_SLOTS];
} servers;

/* With replicas, the URL has no parameters, unless it is to be `relaxed`. */
void servers_start(servers *store, backend kind, bool relaxed);
void servers_stop(servers *store);

/* SIGKILL a server, start it again, and wait until it serves. */
void servers_restart(servers *store, uint32_t which);

void servers_freeze(const servers *store, uint32_t which, bool frozen);

/* Which of a cluster's shards had this record at the start; otherwise 0. */
uint32_t servers_shard_of(const servers *store, const idem_digest *id);

/* A slot on its way to another node of a cluster. */
typedef struct slot_move {
    int slot;
    const test_redis *from; /* NULL: the slot is not to be moved */
    const test_redis *to;
} slot_move;

/* Plan the move of the slot that holds this key's record. */
slot_move servers_plan_move(servers *store, uint32_t key);

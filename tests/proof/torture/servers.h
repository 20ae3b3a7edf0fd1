/* A real store that keeps what it acknowledges, with a proxy in front of each of its servers. */
#pragma once

#include "support/postgresql/cluster.h"
#include "support/redis/proxy.h"
#include "support/redis/topology.h"

#include <stdint.h>

typedef enum backend { BACKEND_REDIS, BACKEND_CLUSTER, BACKEND_POSTGRESQL, BACKENDS } backend;

typedef struct servers {
    backend kind;
    char url[256];
    uint32_t count;
    test_proxy *proxies[TEST_CLUSTER_PRIMARIES];
    test_cluster redis; /* a plain server is its first node */
    test_postgresql postgresql;
    bool slot_moved[TEST_CLUSTER_SLOTS];
} servers;

void servers_start(servers *store, backend kind);
void servers_stop(servers *store);

/* SIGKILL a server, start it again, and wait until it serves. */
void servers_restart(servers *store, uint32_t which);

void servers_freeze(const servers *store, uint32_t which, bool frozen);

/* A slot on its way to another node of a cluster. */
typedef struct slot_move {
    int slot;
    const test_redis *from; /* NULL: the slot is not to be moved */
    const test_redis *to;
} slot_move;

/* Plan the move of the slot that holds this key's record. */
slot_move servers_plan_move(servers *store, uint32_t key);

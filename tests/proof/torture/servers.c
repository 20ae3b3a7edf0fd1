#include "servers.h"

#include "../client/client.h"
#include "store/redis/layout.h"

#include <signal.h>

#define PREFIX "idem:"

static void await_cluster(const servers *store)
{
    for (uint32_t i = 0; i < store->count; i++)
        AWAIT(test_redis_says(&store->redis.nodes[i], "cluster_state:ok", "CLUSTER INFO"));
}

static bool names_every_proxy(const servers *store, const test_redis *node)
{
    bool named = true;
    for (uint32_t i = 0; i < store->count; i++) {
        char address[32];
        snprintf(address, sizeof address, ":%d@", store->proxies[i]->port);
        named = named && test_redis_says(node, address, "CLUSTER NODES");
    }
    return named;
}

/* Nodes give out their proxies' ports, so that a redirected client cannot slip past them. */
static void start_cluster(servers *store)
{
    store->redis = test_cluster_start(DURABLE, NULL);
    store->count = TEST_CLUSTER_PRIMARIES;
    for (uint32_t i = 0; i < store->count; i++) {
        test_redis *const node = &store->redis.nodes[i];
        store->proxies[i] = test_proxy_start(node->port);
        test_redis_configure(node, "cluster-announce-port %d", store->proxies[i]->port);
        test_redis_restart(node);
    }
    for (uint32_t i = 0; i < store->count; i++)
        AWAIT(names_every_proxy(store, &store->redis.nodes[i]));
    await_cluster(store);
}

void servers_start(servers *store, backend kind, bool relaxed)
{
    *store = (servers){ .kind = kind, .count = !has_replicas(kind) };
    if (kind == BACKEND_REPLICATED_POSTGRESQL) {
        standbys_start(&store->standbys, !relaxed);
        snprintf(store->url, sizeof store->url, "%s", store->standbys.url);
        return;
    }
    if (has_replicas(kind)) {
        replication_start(&store->replication, kind == BACKEND_REPLICATED_CLUSTER);
        snprintf(store->url, sizeof store->url, "%s%s", store->replication.url,
                 relaxed ? "?durability=relaxed" : "");
        return;
    }
    if (kind == BACKEND_POSTGRESQL) {
        store->postgresql = test_postgresql_start(true);
        PGconn *const session = test_postgresql_connect(store->postgresql.url);
        test_postgresql_run(session, "CREATE TABLE ledger (run bigint)");
        PQfinish(session);
        store->proxies[0] = test_proxy_start(store->postgresql.port);
        snprintf(store->url, sizeof store->url, "postgresql://postgres@127.0.0.1:%d/postgres",
                 store->proxies[0]->port);
        return;
    }
    if (kind == BACKEND_CLUSTER) {
        start_cluster(store);
    } else {
        store->redis.nodes[store->redis.count++] = test_redis_start(DURABLE);
        store->proxies[0] = test_proxy_start(store->redis.nodes[0].port);
    }
    snprintf(store->url, sizeof store->url, "redis%s://127.0.0.1:%d",
             kind == BACKEND_CLUSTER ? "+cluster" : "", store->proxies[0]->port);
}

void servers_stop(servers *store)
{
    for (uint32_t i = 0; i < store->count; i++)
        test_proxy_stop(store->proxies[i]);
    if (store->kind == BACKEND_REPLICATED_POSTGRESQL)
        standbys_stop(&store->standbys);
    else if (has_replicas(store->kind))
        replication_stop(&store->replication);
    else if (store->kind == BACKEND_POSTGRESQL)
        test_postgresql_stop(&store->postgresql);
    else
        test_cluster_stop(&store->redis);
}

void servers_restart(servers *store, uint32_t which)
{
    if (store->kind == BACKEND_POSTGRESQL)
        test_postgresql_restart(&store->postgresql);
    else
        test_redis_restart(&store->redis.nodes[which]);
    if (store->kind == BACKEND_CLUSTER)
        await_cluster(store);
}

void servers_freeze(const servers *store, uint32_t which, bool frozen)
{
    if (store->kind == BACKEND_POSTGRESQL)
        test_postgresql_freeze(&store->postgresql, frozen);
    else
        REQUIRE(kill(store->redis.nodes[which].pid, frozen ? SIGSTOP : SIGCONT) == 0);
}

static int slot_of(const idem_digest *id)
{
    redis_key name;
    idem_redis_key_write(&name, PREFIX, id);
    return (int)idem_redis_key_slot(&name);
}

uint32_t servers_shard_of(const servers *store, const idem_digest *id)
{
    const bool sharded =
        store->kind == BACKEND_CLUSTER || store->kind == BACKEND_REPLICATED_CLUSTER;
    uint32_t shard = 0;
    for (int i = 1; sharded && i < TEST_CLUSTER_PRIMARIES; i++)
        shard += slot_of(id) >= i * TEST_CLUSTER_SLOTS / TEST_CLUSTER_PRIMARIES;
    return shard;
}

/*
 * Slots only go to the node with the highest epoch. Quick moves in both directions can make Redis
 * itself drop a slot's keys, when stale gossip wins against a new owner.
 */
slot_move servers_plan_move(servers *store, uint32_t key)
{
    const test_redis *const nodes = store->redis.nodes;
    const idem_digest id = record_id_of(MEDIUM_COMMAND, key);
    slot_move move = { .slot = slot_of(&id),
                       .from = &nodes[servers_shard_of(store, &id)],
                       .to = &nodes[store->count - 1] };
    if (move.from == move.to || store->slot_moved[move.slot])
        move.from = NULL;
    store->slot_moved[move.slot] = true;
    return move;
}

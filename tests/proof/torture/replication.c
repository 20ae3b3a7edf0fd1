#include "replication.h"

#include "support/redis/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Far below Redis's defaults, so that a failover takes a second or two. */
enum { DOWN_AFTER_MS = 500, FAILOVER_TIMEOUT_MS = 2500, PERIOD_MS = 250 };

/* Whether its INFO holds `text`. A Sentinel that changes a node's role cuts off its clients. */
static bool reports(const node *asked, const char *text)
{
    redisReply *info = NULL;
    for (int tries = 0; !info; tries++) {
        redisContext *const context = redisConnect("127.0.0.1", asked->server.port);
        REQUIRE(context && tries < 10);
        info = context->err ? NULL : redisCommand(context, "INFO");
        redisFree(context);
    }
    const bool found = strstr(info->str, text);
    freeReplyObject(info);
    return found;
}

node *replication_primary(replication *set, uint32_t shard, const node *but)
{
    for (node *each = &set->nodes[shard]; each < set->nodes + set->count; each += set->shards)
        if (each != but && reports(each, "role:master"))
            return each;
    return NULL;
}

static bool follows(const node *replica, const node *primary)
{
    char link[64];
    snprintf(link, sizeof link, "master_port:%d\r\nmaster_link_status:up", primary->relay->port);
    return reports(replica, link);
}

/* The value of a field in one of a Sentinel's flat maps. */
static const char *field(const redisReply *map, const char *name)
{
    for (size_t i = 0; i + 1 < map->elements; i += 2)
        if (strcmp(map->element[i]->str, name) == 0)
            return map->element[i + 1]->str;
    return "";
}

static bool sentinel_knows(const test_redis *sentinel, const replication *set, const node *primary)
{
    redisReply *const service = test_redis_command(sentinel, "SENTINEL master main");
    redisReply *const replicas = test_redis_command(sentinel, "SENTINEL replicas main");
    bool knows = strcmp(field(service, "flags"), "master") == 0 &&
                 strtol(field(service, "port"), NULL, 10) == primary->relay->port &&
                 strtol(field(service, "num-other-sentinels"), NULL, 10) == SENTINELS - 1 &&
                 replicas->elements == set->count - 1;
    for (size_t i = 0; i < replicas->elements; i++)
        knows = knows && strcmp(field(replicas->element[i], "flags"), "slave") == 0 &&
                strcmp(field(replicas->element[i], "master-link-status"), "ok") == 0;
    freeReplyObject(service);
    freeReplyObject(replicas);
    return knows;
}

static bool node_knows(const node *asked, const replication *set, const node *primary)
{
    char line[32];
    snprintf(line, sizeof line, "@%d %smaster", primary->server.port + 10000,
             asked == primary ? "myself," : "");
    redisReply *const view = test_redis_command(&asked->server, "CLUSTER NODES");
    uint32_t replicas = 0;
    for (const char *at = view->str; (at = strstr(at, "slave")); at++)
        replicas++;
    const bool knows = strstr(view->str, line) && !strstr(view->str, "fail") &&
                       replicas == set->count - set->shards;
    freeReplyObject(view);
    return knows && test_redis_says(&asked->server, "cluster_state:ok", "CLUSTER INFO");
}

static bool shard_is_settled(replication *set, uint32_t shard)
{
    const node *const primary = replication_primary(set, shard, NULL);
    bool settled = primary;
    for (const node *each = &set->nodes[shard]; each < set->nodes + set->count; each += set->shards)
        settled = settled && (each == primary || follows(each, primary)) &&
                  reports(each, "aof_rewrite_in_progress:0");
    for (uint32_t i = 0; i < (set->is_cluster ? set->count : SENTINELS); i++)
        settled = settled && (set->is_cluster ? node_knows(&set->nodes[i], set, primary)
                                              : sentinel_knows(&set->sentinels[i], set, primary));
    return settled;
}

bool replication_is_settled(replication *set)
{
    bool settled = true;
    for (uint32_t shard = 0; shard < set->shards; shard++)
        settled = settled && shard_is_settled(set, shard);
    return settled;
}

static void start_node(replication *set, node *added)
{
    added->server = test_redis_reserve();
    added->relay = relay_start(added->server.port);
    test_redis_configure(&added->server,
                         DURABLE "\nrepl-diskless-sync no\nreplica-announce-port %d",
                         added->relay->port);
    if (set->is_cluster)
        test_redis_configure(&added->server,
                             "cluster-enabled yes\ncluster-announce-port %d\n"
                             "cluster-node-timeout %d\ncluster-allow-replica-migration no\n"
                             "cluster-replica-validity-factor 0",
                             added->relay->port, DOWN_AFTER_MS);
    else if (added != set->nodes)
        test_redis_configure(&added->server, "replicaof 127.0.0.1 %d", set->nodes->relay->port);
    test_redis_restart(&added->server);
}

static void start_sentinels(replication *set)
{
    for (test_redis *each = set->sentinels; each < set->sentinels + SENTINELS; each++) {
        /* Three that stand for election at once would each keep their own vote. */
        const int down_after_ms = each == set->sentinels ? 2 * DOWN_AFTER_MS : DOWN_AFTER_MS;
        *each = test_redis_reserve();
        each->sentinel = true;
        test_redis_configure(each,
                             "sentinel monitor main 127.0.0.1 %d 2\n"
                             "sentinel down-after-milliseconds main %d\n"
                             "sentinel failover-timeout main %d\nsentinel parallel-syncs main 2",
                             set->nodes->relay->port, down_after_ms, FAILOVER_TIMEOUT_MS);
        test_redis_restart(each);
        /* It takes a replica's INFO, which comes each second, for stale after five pings. */
        test_redis_run(each,
                       "SENTINEL DEBUG info-period %d ping-period %d publish-period %d "
                       "ask-period 100 tilt-trigger 60000 min-link-reconnect-period 1000",
                       PERIOD_MS, PERIOD_MS, PERIOD_MS);
    }
    snprintf(set->url, sizeof set->url,
             "redis+sentinel://127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/main", set->sentinels[0].port,
             set->sentinels[1].port, set->sentinels[2].port);
}

static void form_cluster(replication *set)
{
    const node *const nodes = set->nodes;
    for (uint32_t i = 0; i < set->count; i++) {
        if (i < set->shards)
            test_redis_run(&nodes[i].server, "CLUSTER ADDSLOTSRANGE %u %u",
                           i * TEST_CLUSTER_SLOTS / set->shards,
                           (i + 1) * TEST_CLUSTER_SLOTS / set->shards - 1);
        test_redis_run(&nodes[i].server, "CLUSTER SET-CONFIG-EPOCH %u", i + 1);
        for (const node *other = nodes; other < nodes + i; other++)
            test_redis_run(&nodes[i].server, "CLUSTER MEET 127.0.0.1 %d", other->server.port);
    }
    for (uint32_t i = set->shards; i < set->count; i++) {
        redisReply *const id = test_redis_command(&nodes[i % set->shards].server, "CLUSTER MYID");
        AWAIT(test_redis_says(&nodes[i].server, "OK", "CLUSTER REPLICATE %s", id->str));
        freeReplyObject(id);
    }
    snprintf(set->url, sizeof set->url, "redis+cluster://127.0.0.1:%d", nodes->relay->port);
}

void replication_start(replication *set, bool is_cluster)
{
    *set = (replication){
        .is_cluster = is_cluster,
        .shards = is_cluster ? TEST_CLUSTER_PRIMARIES : 1,
        .count = is_cluster ? NODES_MAX : 3,
    };
    for (uint32_t i = 0; i < set->count; i++)
        start_node(set, &set->nodes[i]);
    (is_cluster ? form_cluster : start_sentinels)(set);
    AWAIT_FOR(60000, replication_is_settled(set), test_sleep_ms(50));
}

void replication_stop(replication *set)
{
    for (uint32_t i = 0; !set->is_cluster && i < SENTINELS; i++)
        test_redis_stop(&set->sentinels[i]);
    for (node *each = set->nodes; each < set->nodes + set->count; each++) {
        relay_stop(each->relay);
        test_redis_stop(&each->server);
    }
}

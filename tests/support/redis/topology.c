#include "support/redis/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

test_folder test_certificates_make(void)
{
    static const char script[] =
        "set -e; cd \"$0\"\n"
        "make() { name=$1; shift\n"
        "  openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        "    -keyout $name.key -out $name.crt -subj /CN=$name \"$@\"; }\n"
        "make ca; make other-ca\n"
        "leaf='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'\n"
        "make server $leaf -addext subjectAltName=DNS:localhost,IP:127.0.0.1\n"
        "make client $leaf\n";
    const test_folder folder = test_folder_make();
    const char *const argv[] = { "sh", "-c", script, folder.path, NULL };
    REQUIRE(test_wait(test_spawn(argv, "/dev/null")) == 0);
    return folder;
}

void test_redis_use_tls(test_redis *server, const test_folder *certificates)
{
    const char *const path = certificates->path;
    test_redis_configure(server,
                         "port 0\ntls-port %d\ntls-cert-file %s/server.crt\n"
                         "tls-key-file %s/server.key\ntls-ca-cert-file %s/ca.crt\n"
                         "tls-auth-clients optional\ntls-replication yes\ntls-cluster yes",
                         server->port, path, path, path);
    snprintf(server->default_url, sizeof server->default_url,
             "rediss://127.0.0.1:%d?ca_file=%s/ca.crt", server->port, path);
    test_redis_relax(server->url, sizeof server->url, server->default_url);
}

static test_redis reserve(const char *settings, const test_folder *certificates)
{
    test_redis server = test_redis_reserve();
    if (certificates)
        test_redis_use_tls(&server, certificates);
    test_redis_configure(&server, "%s", settings ? settings : "");
    return server;
}

/* The member's default URL with another scheme suffix and a path. */
static void write_url(char url[256], const test_redis *member, const char *kind, const char *path)
{
    const char *const query = strchr(member->default_url, '?');
    snprintf(url, 256, "%s+%s://127.0.0.1:%d%s%s", query ? "rediss" : "redis", kind, member->port,
             path, query ? query : "");
}

void test_redis_await_replica(const test_redis *primary, const test_redis *replica)
{
    AWAIT(test_redis_says(replica, "master_link_status:up", "INFO replication"));
    AWAIT(test_redis_says(primary, "state=online", "INFO replication"));
    const long long offset = test_redis_info(primary, "master_repl_offset:");
    AWAIT(test_redis_info(replica, "slave_repl_offset:") >= offset);
}

static test_redis reserve_member(const char *settings, const test_folder *certificates)
{
    const test_redis server = reserve(settings, certificates);
    test_redis_configure(&server, "repl-diskless-sync no\nmasteruser tests\nmasterauth tests");
    return server;
}

test_redis test_redis_start_replica(const test_redis *primary, const char *settings,
                                    const test_folder *certificates)
{
    test_redis replica = reserve_member(settings, certificates);
    test_redis_configure(&replica, "replicaof 127.0.0.1 %d", primary->port);
    test_redis_restart(&replica);
    test_redis_await_replica(primary, &replica);
    return replica;
}

test_redis test_redis_start_sentinel(const test_redis *primary, const test_folder *certificates)
{
    test_redis sentinel = reserve(NULL, certificates);
    sentinel.sentinel = true;
    test_redis_configure(&sentinel,
                         "sentinel monitor main 127.0.0.1 %d 1\nsentinel auth-user main tests\n"
                         "sentinel auth-pass main tests",
                         primary->port);
    test_redis_restart(&sentinel);
    return sentinel;
}

test_sentinel test_sentinel_start(const char *settings, const test_folder *certificates)
{
    test_sentinel group;
    group.servers[0] = reserve_member(settings, certificates);
    test_redis_restart(&group.servers[0]);
    group.servers[1] = test_redis_start_replica(&group.servers[0], settings, certificates);
    group.sentinel = test_redis_start_sentinel(&group.servers[0], certificates);
    write_url(group.default_url, &group.sentinel, "sentinel", "/main");
    test_redis_relax(group.url, sizeof group.url, group.default_url);
    return group;
}

void test_sentinel_stop(test_sentinel *group)
{
    test_redis_stop(&group->sentinel);
    test_redis_stop(&group->servers[1]);
    test_redis_stop(&group->servers[0]);
}

test_redis *test_sentinel_primary(test_sentinel *group)
{
    redisReply *reply =
        test_redis_command(&group->sentinel, "SENTINEL get-master-addr-by-name main");
    REQUIRE(reply->type == REDIS_REPLY_ARRAY && reply->elements == 2);
    const long port = strtol(reply->element[1]->str, NULL, 10);
    freeReplyObject(reply);
    return &group->servers[port == group->servers[1].port];
}

void test_sentinel_fail_over(test_sentinel *group)
{
    const test_redis *const old = test_sentinel_primary(group);
    AWAIT(test_redis_says(&group->sentinel, "OK", "SENTINEL failover main"));
    AWAIT(test_sentinel_primary(group) != old);
}

typedef struct node_id {
    char text[41];
} node_id;

static node_id id_of(const test_redis *node)
{
    node_id id;
    redisReply *reply = test_redis_command(node, "CLUSTER MYID");
    snprintf(id.text, sizeof id.text, "%s", reply->str);
    freeReplyObject(reply);
    return id;
}

static test_redis *add_node(test_cluster *cluster)
{
    REQUIRE(cluster->count < sizeof cluster->nodes / sizeof *cluster->nodes);
    test_redis *const node = &cluster->nodes[cluster->count++];
    *node = reserve_member(cluster->settings, cluster->certificates);
    test_redis_configure(node, "cluster-enabled yes\ncluster-allow-replica-migration no");
    test_redis_restart(node);
    return node;
}

static void introduce(const test_cluster *cluster, const test_redis *node)
{
    for (const test_redis *other = cluster->nodes; other != node; other++)
        test_redis_run(node, "CLUSTER MEET 127.0.0.1 %d", other->port);
}

static void add_slots(const test_redis *node, int first, int end)
{
    char *const command = malloc(32 + (size_t)(end - first) * 6);
    REQUIRE(command);
    char *at = stpcpy(command, "CLUSTER ADDSLOTS");
    for (int slot = first; slot < end; slot++)
        at += sprintf(at, " %d", slot);
    test_redis_run(node, command);
    free(command);
}

test_cluster test_cluster_start(const char *settings, const test_folder *certificates)
{
    test_cluster cluster = { .settings = settings, .certificates = certificates };
    for (int i = 0; i < TEST_CLUSTER_PRIMARIES; i++) {
        const test_redis *const node = add_node(&cluster);
        add_slots(node, i * TEST_CLUSTER_SLOTS / TEST_CLUSTER_PRIMARIES,
                  (i + 1) * TEST_CLUSTER_SLOTS / TEST_CLUSTER_PRIMARIES);
        test_redis_run(node, "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
        introduce(&cluster, node);
    }
    for (size_t i = 0; i < cluster.count; i++)
        AWAIT(test_redis_says(&cluster.nodes[i], "cluster_state:ok", "CLUSTER INFO"));
    write_url(cluster.default_url, &cluster.nodes[0], "cluster", "");
    test_redis_relax(cluster.url, sizeof cluster.url, cluster.default_url);
    return cluster;
}

void test_cluster_stop(test_cluster *cluster)
{
    while (cluster->count > 0)
        test_redis_stop(&cluster->nodes[--cluster->count]);
}

test_redis *test_cluster_add_replica(test_cluster *cluster, const test_redis *primary)
{
    test_redis *const replica = add_node(cluster);
    introduce(cluster, replica);
    AWAIT(test_redis_says(replica, "OK", "CLUSTER REPLICATE %s", id_of(primary).text));
    test_redis_await_replica(primary, replica);
    char listing[sizeof "slave " + sizeof(node_id)];
    snprintf(listing, sizeof listing, "slave %s", id_of(primary).text);
    for (size_t i = 0; i < cluster->count; i++)
        AWAIT(test_redis_says(&cluster->nodes[i], listing, "CLUSTER NODES"));
    AWAIT(test_redis_says(replica, "cluster_state:ok", "CLUSTER INFO"));
    return replica;
}

void test_cluster_begin_move(const test_redis *from, const test_redis *to, int slot)
{
    test_redis_run(to, "CLUSTER SETSLOT %d IMPORTING %s", slot, id_of(from).text);
    test_redis_run(from, "CLUSTER SETSLOT %d MIGRATING %s", slot, id_of(to).text);
}

void test_cluster_move_keys(const test_redis *from, const test_redis *to, int slot, int limit)
{
    redisReply *keys = test_redis_command(from, "CLUSTER GETKEYSINSLOT %d %d", slot, limit);
    REQUIRE(keys->type == REDIS_REPLY_ARRAY);
    for (size_t i = 0; i < keys->elements; i++)
        test_redis_run(from, "MIGRATE 127.0.0.1 %d %b 0 30000 AUTH2 tests tests", to->port,
                       keys->element[i]->str, (size_t)keys->element[i]->len);
    freeReplyObject(keys);
}

void test_cluster_end_move(const test_redis *from, const test_redis *to, int slot)
{
    while (test_redis_run(from, "CLUSTER COUNTKEYSINSLOT %d", slot) > 0)
        test_cluster_move_keys(from, to, slot, 1000);
    const node_id owner = id_of(to);
    test_redis_run(to, "CLUSTER SETSLOT %d NODE %s", slot, owner.text);
    test_redis_run(from, "CLUSTER SETSLOT %d NODE %s", slot, owner.text);
}

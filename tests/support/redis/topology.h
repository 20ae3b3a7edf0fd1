/* Redis set-ups beyond one plain server. Every failure aborts. */
#pragma once

#include "support/redis/server.h"

/*
 * A folder with ca.crt; server.crt and server.key, for localhost and 127.0.0.1; client.crt and
 * client.key; and other-ca.crt, which signed none of them. Remove it with test_folder_remove().
 */
test_folder test_certificates_make(void);

/* Make a reserved server speak only TLS on its port, and set its `url` to match. */
void test_redis_use_tls(test_redis *server, const test_folder *certificates);

/* Wait until `replica` has caught up with `primary`. */
void test_redis_await_replica(const test_redis *primary, const test_redis *replica);

/* A replica that has caught up, and a Sentinel that watches the service "main". */
test_redis test_redis_start_replica(const test_redis *primary, const char *settings,
                                    const test_folder *certificates);
test_redis test_redis_start_sentinel(const test_redis *primary, const test_folder *certificates);

/* A primary and a replica, which one Sentinel watches as the service "main". */
typedef struct test_sentinel {
    char url[256], default_url[256]; /* as for test_redis */
    test_redis servers[2];
    test_redis sentinel;
} test_sentinel;

/* `settings` are for both servers. With `certificates`, all speak TLS. Either may be NULL. */
test_sentinel test_sentinel_start(const char *settings, const test_folder *certificates);
void test_sentinel_stop(test_sentinel *group);

/* The server that the Sentinel now names. */
test_redis *test_sentinel_primary(test_sentinel *group);

/* Have the Sentinel promote the replica, whether or not the primary is up, and wait for that. */
void test_sentinel_fail_over(test_sentinel *group);

enum { TEST_CLUSTER_PRIMARIES = 3, TEST_CLUSTER_SLOTS = 16384 };

/* Three primaries with a third of the slots each, in order, and any replica that was added. */
typedef struct test_cluster {
    char url[256], default_url[256]; /* as for test_redis */
    test_redis nodes[TEST_CLUSTER_PRIMARIES + 1];
    size_t count;
    const char *settings;
    const test_folder *certificates;
} test_cluster;

/* As for test_sentinel_start(). It takes two seconds, which Redis waits before it serves. */
test_cluster test_cluster_start(const char *settings, const test_folder *certificates);
void test_cluster_stop(test_cluster *cluster);

/* Add a replica of `primary`, once. Promote it with CLUSTER FAILOVER. */
test_redis *test_cluster_add_replica(test_cluster *cluster, const test_redis *primary);

/* Moving a slot in its steps. Between them, `from` answers ASK for the keys that it lacks. */
void test_cluster_begin_move(const test_redis *from, const test_redis *to, int slot);
void test_cluster_move_keys(const test_redis *from, const test_redis *to, int slot, int limit);
void test_cluster_end_move(const test_redis *from, const test_redis *to, int slot);

/* with-store KIND PROGRAM [ARG...]: run a program with a fresh store's URL in IDEM_TEST_URL. */
#include "support/process.h"

#ifdef IDEM_WITH_POSTGRESQL
#include "support/postgresql/pooler.h"
#endif
#ifdef IDEM_WITH_REDIS
#include "support/redis/topology.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(const char *url, char **command)
{
    REQUIRE(setenv("IDEM_TEST_URL", url, 1) == 0);
    return test_wait(test_spawn((const char *const *)command, NULL));
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    const char *kind = argv[1];
    char **command = argv + 2;
    int status = -1;

    if (strcmp(kind, "memory") == 0)
        status = run("memory:", command);
    if (strcmp(kind, "sqlite") == 0) {
        test_folder folder = test_folder_make();
        char url[96];
        snprintf(url, sizeof url, "sqlite:%s/idem.db", folder.path);
        status = run(url, command);
        test_folder_remove(&folder);
    }
#ifdef IDEM_WITH_REDIS
    if (strcmp(kind, "redis") == 0) {
        test_redis server = test_redis_start(NULL);
        status = run(server.url, command);
        test_redis_stop(&server);
    }
    if (strcmp(kind, "cluster") == 0) {
        test_cluster cluster = test_cluster_start(NULL, NULL);
        status = run(cluster.url, command);
        test_cluster_stop(&cluster);
    }
#endif
#ifdef IDEM_WITH_POSTGRESQL
    if (strcmp(kind, "postgresql") == 0) {
        test_postgresql cluster = test_postgresql_start(false);
        status = run(cluster.url, command);
        test_postgresql_stop(&cluster);
    }
    if (strcmp(kind, "pgbouncer") == 0) {
        test_postgresql cluster = test_postgresql_start(false);
        test_pooler pooler = test_pooler_start(cluster.port, "postgres", 3);
        status = run(pooler.url, command);
        test_pooler_stop(&pooler);
        test_postgresql_stop(&cluster);
    }
#endif
    REQUIRE(status >= 0);
    return status;
}

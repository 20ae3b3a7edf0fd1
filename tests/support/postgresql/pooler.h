/* A PgBouncer in transaction mode, with its other settings as they come. */
#pragma once

#include "support/postgresql/cluster.h"

typedef struct test_pooler {
    test_folder folder;
    int port;
    pid_t pid;
    char url[128];
} test_pooler;

/* It shares `sessions` of the server among each user's clients, and ends with the calling thread.
 */
test_pooler test_pooler_start(int server_port, const char *user, int sessions);
void test_pooler_stop(test_pooler *pooler);

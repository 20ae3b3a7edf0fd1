#include "support/postgresql/pooler.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool launch(test_pooler *pooler, int server_port, const char *user, int sessions)
{
    pooler->port = test_free_port();
    char text[512];
    snprintf(text, sizeof text, "\"%s\" \"\"\n", user);
    test_postgresql_write(&pooler->folder, "users", text);
    snprintf(text, sizeof text,
             "[databases]\n* = host=127.0.0.1 port=%d\n"
             "[pgbouncer]\npool_mode = transaction\ndefault_pool_size = %d\n"
             "listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"
             "auth_type = trust\nauth_file = users\n",
             server_port, sessions, pooler->port);
    test_postgresql_write(&pooler->folder, "pgbouncer.ini", text);
    pooler->pid = test_postgresql_spawn(&pooler->folder, true,
                                        (const char *[]){ "pgbouncer", "pgbouncer.ini", NULL });
    int client;
    AWAIT((client = test_connect(pooler->port)) >= 0 || waitpid(pooler->pid, NULL, WNOHANG) > 0);
    return client >= 0 && close(client) == 0;
}

test_pooler test_pooler_start(int server_port, const char *user, int sessions)
{
    test_pooler pooler = { .folder = test_folder_make() };
    for (int tries = 1; !launch(&pooler, server_port, user, sessions); tries++)
        if (tries == 10)
            test_die(__FILE__, __LINE__, "PgBouncer does not start; is it installed?");
    snprintf(pooler.url, sizeof pooler.url, "postgresql://%s@127.0.0.1:%d/postgres", user,
             pooler.port);
    return pooler;
}

void test_pooler_stop(test_pooler *pooler)
{
    test_kill(pooler->pid);
    test_folder_remove(&pooler->folder);
}

/* The example programs, started on ports of their own. */
#pragma once

#include "support/http/client.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct program {
    pid_t pid;
    int port;
} program;

/* An entry of `argv` that is "PORT" stands for the port. */
static inline program program_start(const char *const *argv)
{
    for (int attempt = 0;; attempt++) {
        REQUIRE(attempt < 5); /* another test may have taken the port meanwhile */
        program started = { .port = test_free_port() };
        char port[8];
        snprintf(port, sizeof port, "%d", started.port);
        const char *filled[16] = { 0 };
        for (size_t i = 0; argv[i]; i++)
            filled[i] = strcmp(argv[i], "PORT") == 0 ? port : argv[i];
        started.pid = test_spawn(filled, NULL);

        int fd;
        AWAIT((fd = test_connect(started.port)) >= 0 || waitpid(started.pid, NULL, WNOHANG));
        if (fd >= 0 && close(fd) == 0)
            return started;
    }
}

#define PROGRAM(...) program_start((const char *[]){ __VA_ARGS__, NULL })

/* It must exit cleanly, which under a sanitizer also means without a leak. */
static inline void program_stop(program running)
{
    REQUIRE(kill(running.pid, SIGTERM) == 0 && test_wait(running.pid) == 0);
}

/* The number after `"name":` in what GET /stats gives. */
static inline long program_stat(program running, const char *name)
{
    const answer got = client_ask(running.port, "GET /stats", "", "");
    const char *const found = strstr(got.text, name);
    REQUIRE(got.status == 200 && found);
    return strtol(found + strlen(name) + 2, NULL, 10);
}

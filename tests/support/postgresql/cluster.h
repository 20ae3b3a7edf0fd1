/* A throwaway PostgreSQL cluster on a free loopback port. Every failure aborts with its cause. */
#pragma once

#include "support/process.h"

#include <libpq-fe.h>

typedef struct test_postgresql {
    test_folder folder;
    int port;
    pid_t pid;     /* 0 while it is down */
    bool durable;  /* whether fsync() waits; it survives a kill either way */
    char url[128]; /* the superuser "postgres", who needs no password, and its database */
} test_postgresql;

/* It takes about a second, so share one among tests. The server ends with the calling thread. */
test_postgresql test_postgresql_start(bool durable);

/* End it and remove its files. */
void test_postgresql_stop(test_postgresql *cluster);

/* SIGKILL every process of the server. */
void test_postgresql_kill(test_postgresql *cluster);

/* Start it again on the same port and files, killing it first if it is up. */
void test_postgresql_restart(test_postgresql *cluster);

/* Stop every process of the server in its tracks, or let them go on. */
void test_postgresql_freeze(const test_postgresql *cluster, bool frozen);

PGconn *test_postgresql_connect(const char *url);

/* Run SQL, and return the first value of its last result as a number, or 0 if there is none. */
long long test_postgresql_run(PGconn *connection, const char *sql);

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

/* A copy of its files, and starting that as the standby of whatever answers at `port`. */
test_postgresql test_postgresql_copy(const test_postgresql *primary);
void test_postgresql_follow(test_postgresql *standby, int port);
void test_postgresql_promote(const test_postgresql *standby);

/* Change a setting, and wait until that is in force. */
void test_postgresql_set(const test_postgresql *cluster, const char *setting, const char *value);

/* Start one of the server's programs in `folder`, from TEST_POSTGRESQL_BIN if that is set. */
pid_t test_postgresql_spawn(const test_folder *folder, bool durable, const char *argv[]);
void test_postgresql_write(const test_folder *folder, const char *name, const char *text);

PGconn *test_postgresql_connect(const char *url);

/* Run SQL, and return the first value of its last result as a number, or 0 if there is none. */
long long test_postgresql_run(PGconn *connection, const char *sql);

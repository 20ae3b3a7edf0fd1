/* Child processes, ports and scratch folders for tests. Every failure aborts with its cause. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Unlike an assertion, this works outside Criterion: in forked children and race tests. */
#define REQUIRE(condition) ((condition) ? (void)0 : test_die(__FILE__, __LINE__, #condition))
_Noreturn void test_die(const char *file, int line, const char *what);

void test_sleep_ms(long ms);
int64_t test_now_ms(void);

/* Take `step` until `condition` holds, and abort after `limit_ms`. */
#define AWAIT_FOR(limit_ms, condition, step) \
    for (const int64_t until_ms = test_now_ms() + (limit_ms); !(condition); step) \
    test_now_ms() < until_ms ? (void)0 : test_die(__FILE__, __LINE__, #condition)

#define AWAIT(condition) AWAIT_FOR(30000, condition, test_sleep_ms(2))

/* A listening socket on a free loopback port. */
int test_listen(int *port);

/* A loopback port that was free a moment ago. */
int test_free_port(void);

/* A socket connected to a loopback port, or -1. */
int test_connect(int port);

/*
 * Wait for the other threads to sleep. If one is inside ASan's allocator at a fork, the child
 * inherits a lock that nobody will open.
 */
void test_await_calm(int looks_max);

/* fork(), with a child that is killed when the forking thread dies. */
pid_t test_fork(void);

/* Start a program from PATH in a test_fork() child. Its output goes to `log`, if that is given. */
pid_t test_spawn(const char *const argv[], const char *log);

/* Wait for a child: its exit code, or 128 plus its signal. */
int test_wait(pid_t child);

/* SIGKILL a child and reap it. */
void test_kill(pid_t child);

/* Zeroed memory that forked children share. */
void *test_shared_memory(size_t size);

/* The same for programs that map one file, which is made if need be. */
void *test_shared_file(const char *path, size_t size);

typedef struct test_folder {
    char path[64];
} test_folder;

test_folder test_folder_make(void);
void test_folder_remove(const test_folder *folder);

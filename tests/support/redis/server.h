/*
 * Real Redis servers for tests, on loopback ports that stay theirs across restarts.
 * IDEM_TEST_REDIS_SERVER names the binary (default: redis-server). Every failure aborts.
 */
#pragma once

#include "support/process.h"

#include <hiredis.h>

#define TEST_REDIS_DURABLE "appendonly yes\nappendfsync always"

typedef struct test_redis {
    char url[160];         /* it accepts lost records, since most test servers save nothing */
    char default_url[128]; /* it needs TEST_REDIS_DURABLE */
    int port;
    pid_t pid;          /* 0 while it is down; it dies with the thread that started it */
    test_folder folder; /* holds redis.conf, redis.log, redis.sock and its data */
    int reservations[2];
    bool sentinel;
} test_redis;

/* `settings` is lines for redis.conf, or NULL. Unless they say so, nothing is saved to disk. */
test_redis test_redis_start(const char *settings);

/* Write `default_url` with durability=relaxed added. */
void test_redis_relax(char *url, size_t size, const char *default_url);

/* Kill it if it is up, and remove its folder. */
void test_redis_stop(test_redis *server);

/* SIGKILL. Its port refuses connections until it is restarted. */
void test_redis_kill(test_redis *server);

/* SIGSTOP and SIGCONT. While it is frozen, its port accepts connections and answers nothing. */
void test_redis_freeze(const test_redis *server);
void test_redis_thaw(const test_redis *server);

/* Kill it if it is up, and start it again on the same port, settings and folder. */
void test_redis_restart(test_redis *server);

/* Send a command in hiredis's format, as a user who may do anything. Free with freeReplyObject().
 */
redisReply *test_redis_command(const test_redis *server, const char *format, ...);

/* The same for a command that must not fail. Returns its reply if that is an integer, else 0. */
long long test_redis_run(const test_redis *server, const char *format, ...);

/* Whether the command's reply is a string or an error that holds `text`. */
bool test_redis_says(const test_redis *server, const char *text, const char *format, ...);

/* The number after `label` in INFO, such as "connected_clients:" or "cmdstat_set:calls="; else 0.
 */
long long test_redis_info(const test_redis *server, const char *label);

/* For set-ups that write their own settings: reserve, configure, then test_redis_restart(). */
test_redis test_redis_reserve(void);
void test_redis_configure(const test_redis *server, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

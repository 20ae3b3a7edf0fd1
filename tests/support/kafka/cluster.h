/*
 * Apache's own brokers: three, and a controller, on loopback ports. with-kafka runs them, and the
 * programs under it share them. Every failure aborts.
 */
#pragma once

#include "support/process.h"

#include <stdatomic.h>

enum { TEST_KAFKA_CONTROLLER = 0, TEST_KAFKA_BROKERS = 3 }; /* the brokers are nodes 1 to 3 */

/* Both TLS listeners show the certificate.pem in the folder, and one also wants SASL. */
typedef enum test_listener { TEST_PLAINTEXT, TEST_TLS, TEST_SASL, TEST_LISTENERS } test_listener;

#define TEST_KAFKA_USER "shop"
#define TEST_KAFKA_PASSWORD "open-sesame"

typedef struct test_kafka {
    test_folder folder;
    char addresses[TEST_LISTENERS][64];
    struct {
        _Atomic pid_t pid; /* 0 while it is down */
        atomic_bool wanted;
    } nodes[1 + TEST_KAFKA_BROKERS];
} test_kafka;

/* The cluster of the with-kafka above this process, or NULL. */
test_kafka *test_kafka_find(void);

/* SIGKILL a node, which stays down until it is restarted. */
void test_kafka_kill(test_kafka *cluster, int node);

/* It returns at once. */
void test_kafka_restart(test_kafka *cluster, int node);

/* Stop a node in its tracks, or let it go on. */
void test_kafka_freeze(const test_kafka *cluster, int node, bool frozen);

/* Whether every broker is up, and every partition's replicas are in sync. */
bool test_kafka_is_whole(const test_kafka *cluster);
#define TEST_KAFKA_AWAIT_WHOLE(cluster) \
    AWAIT_FOR(300000, test_kafka_is_whole(cluster), test_sleep_ms(500))

/* Start a class from the jars in IDEM_TEST_KAFKA_JARS. `arguments` is for the shell. */
pid_t test_kafka_java(const char *arguments, const char *log);

/* Stands in for services that speak Redis's protocol: a proxy in front of real servers. */
#pragma once

#include "support/redis/server.h"

typedef struct mock_service {
    const test_redis *shards[2]; /* with two, each command goes where its first key is */
    bool refuses_spread_keys;    /* with CROSSSLOT */
    const char *full_error;      /* the answer to any SET that has NX */
    const char *role;            /* in INFO, in place of "master" */
} mock_service;

/* Returns its URL. It ends with the test. */
const char *mock_start(mock_service service);

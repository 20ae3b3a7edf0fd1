/* What a Redis URL says. */
#pragma once

#include "store/redis/client/options.h"

enum { REDIS_PREFIX_MAX = 64 };

typedef struct redis_config {
    redis_options client;
    const char *prefix;
    bool relaxed;
    bool allow_eviction, wait_aof;
    bool has_parameters;
} redis_config;

/* Cuts up `url`, whose scheme is in lower case; `config` points into it. No message quotes it. */
idem_status idem_redis_config_parse(redis_config *config, char *url, idem_error *error);

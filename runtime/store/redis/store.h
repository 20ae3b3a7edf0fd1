/* What a Redis store's connections share. It does not change once the store is open. */
#pragma once

#include "store/open.h"
#include "store/redis/config.h"
#include "store/redis/lookup.h"
#include "store/redis/stream.h"

#include <stdatomic.h>

typedef struct redis_store {
    idem_store base;
    idem_store_settings settings;
    char *url; /* cut up; `config` points into it */
    size_t url_size;
    redis_config config;
    redis_tls tls;
    char script_digest[41];
    bool opening;              /* an unreachable server is reported at once, not waited for */
    redis_addresses guides;    /* the Sentinels, or the cluster's nodes as they were at first */
    atomic_size_t *good_guide; /* where a new connection asks first; points to the next field */
    atomic_size_t good_guide_index;
    redis_strays *strays; /* points to the next field */
    redis_strays stray_lookups;
} redis_store;

/*
 * The index of recoverable records: a set of their keys, which changes in the same script call as
 * they do. A cluster has one in each slot, so that it moves and fails over with its records.
 */
#pragma once

#include "store/redis/store.h"

typedef struct redis_index_key {
    char text[REDIS_PREFIX_MAX + sizeof "recoverable{4294967295}"];
} redis_index_key;

/* For a cluster: fill `store->slot_tags`. False if out of memory. */
bool idem_redis_index_prepare(redis_store *store);

redis_index_key idem_redis_index_key(const redis_store *store, unsigned slot);

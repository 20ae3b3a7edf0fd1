#include "store/redis/index.h"

#include <stdio.h>
#include <stdlib.h>

/* A slot's tag is the least number above 0 whose digits hash to it. */
bool idem_redis_index_prepare(redis_store *store)
{
    store->slot_tags = calloc(REDIS_SLOTS, sizeof *store->slot_tags);
    for (uint32_t tag = 1, found = 0; store->slot_tags && found < REDIS_SLOTS; tag++) {
        unsigned char digits[10];
        size_t start = sizeof digits;
        for (uint32_t rest = tag; rest > 0; rest /= 10)
            digits[--start] = (unsigned char)('0' + rest % 10);
        uint32_t *const place = &store->slot_tags[idem_redis_slot(
            (idem_bytes){ digits + start, sizeof digits - start })];
        if (*place == 0) {
            *place = tag;
            found++;
        }
    }
    return store->slot_tags != NULL;
}

redis_index_key idem_redis_index_key(const redis_store *store, unsigned slot)
{
    redis_index_key key;
    if (store->slot_tags)
        snprintf(key.text, sizeof key.text, "%srecoverable{%u}", store->config.prefix,
                 (unsigned)store->slot_tags[slot]);
    else
        snprintf(key.text, sizeof key.text, "%srecoverable", store->config.prefix);
    return key;
}

#include "base/table.h"

#include "base/memory.h"

typedef struct entry {
    const char *key;
    void *value;
} entry;

static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash * 131 + (unsigned char)*text;
    return idem_hashtable_mix(hash, IDEM_HASHTABLE_SEED);
}

static bool has_key(const void *item, const void *key)
{
    return strcmp(((const entry *)item)->key, key) == 0;
}

void *table_find(const table *in, const char *key)
{
    const idem_hashtable_slot *const slot = idem_hashtable_find(in, hash_text(key), key, has_key);
    return slot ? ((const entry *)slot->item)->value : NULL;
}

void table_add_item(table *to, uint64_t hash, void *item)
{
    to->arena = &heap;
    if (!idem_hashtable_add(to, hash, item))
        out_of_memory();
}

void *table_add(table *to, const char *key, void *value)
{
    void *const earlier = table_find(to, key);
    if (!earlier)
        table_add_item(to, hash_text(key), NEW(entry, key, value));
    return earlier;
}

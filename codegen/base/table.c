#include "base/table.h"

#include "base/diagnostics.h"
#include "base/memory.h"

typedef struct entry {
    const void *key;
    void *value;
} entry;

typedef struct search {
    const void *key;
    idem_hashtable_match *same;
} search;

static bool has_key(const void *item, const void *wanted)
{
    const search *const by = wanted;
    return by->same(((const entry *)item)->key, by->key);
}

void *table_find(const table *in, size_t hash, const void *key, idem_hashtable_match *same)
{
    const idem_hashtable_slot *const slot = idem_hashtable_find(
        in, idem_hashtable_mix(hash, IDEM_HASHTABLE_SEED), &(search){ key, same }, has_key);
    return slot ? ((const entry *)slot->item)->value : NULL;
}

void table_add(table *to, size_t hash, const void *key, void *value)
{
    entry *const added = NEW(entry);
    *added = (entry){ key, value };
    to->arena = &heap;
    if (!idem_hashtable_add(to, idem_hashtable_mix(hash, IDEM_HASHTABLE_SEED), added))
        fail("out of memory");
}

static size_t hash_text(const char *text)
{
    size_t hash = 0;
    for (; *text; text++)
        hash = hash * 131 + (unsigned char)*text;
    return hash;
}

static bool same_text(const void *key, const void *other)
{
    return strcmp(key, other) == 0;
}

void *table_find_text(const table *in, const char *key)
{
    return table_find(in, hash_text(key), key, same_text);
}

void table_add_text(table *to, const char *key, void *value)
{
    table_add(to, hash_text(key), key, value);
}

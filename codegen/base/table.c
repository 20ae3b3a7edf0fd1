#include "base/table.h"

#include "base/memory.h"

#include <string.h>

typedef struct table_entry {
    size_t hash;
    const void *key;
    void *value;
} table_entry;

static size_t first_slot(const table *in, size_t hash)
{
    return (size_t)((hash * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (in->capacity - 1);
}

void *table_find(const table *in, size_t hash, const void *key, table_same *same)
{
    if (in->count == 0)
        return NULL;
    for (size_t at = first_slot(in, hash); in->entries[at].key; at = (at + 1) & (in->capacity - 1))
        if (in->entries[at].hash == hash && same(key, in->entries[at].key))
            return in->entries[at].value;
    return NULL;
}

static void insert(table *to, table_entry entry)
{
    size_t at = first_slot(to, entry.hash);
    while (to->entries[at].key)
        at = (at + 1) & (to->capacity - 1);
    to->entries[at] = entry;
    to->count++;
}

void table_add(table *to, size_t hash, const void *key, void *value)
{
    if (2 * to->count >= to->capacity) {
        const table old = *to;
        *to = (table){ .capacity = old.capacity ? 4 * old.capacity : 16 };
        to->entries = allocate(to->capacity * sizeof *to->entries);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].key)
                insert(to, old.entries[i]);
    }
    insert(to, (table_entry){ hash, key, value });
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

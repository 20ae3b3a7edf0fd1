#include "base/hashtable.h"

#include <stdlib.h>

enum { CAPACITY_MIN = 16 };

static void insert(idem_hashtable *table, idem_hashtable_slot slot)
{
    const size_t mask = table->capacity - 1;
    size_t i = (size_t)slot.hash;
    while (table->slots[i & mask].item)
        i++;
    table->slots[i & mask] = slot;
    table->count++;
}

/* Move to the smallest capacity that `count` items fill by half at most. */
static bool resize(idem_hashtable *table, size_t count)
{
    idem_hashtable resized = { .capacity = CAPACITY_MIN, .arena = table->arena };
    if (count > PTRDIFF_MAX / 4 / sizeof *resized.slots)
        return false;
    while (resized.capacity < 2 * count)
        resized.capacity *= 2;
    resized.slots = table->arena
                        ? idem_arena_alloc(table->arena, resized.capacity * sizeof *resized.slots)
                        : calloc(resized.capacity, sizeof *resized.slots);
    if (!resized.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].item)
            insert(&resized, table->slots[i]);
    idem_hashtable_free(table);
    *table = resized;
    return true;
}

bool idem_hashtable_reserve(idem_hashtable *table, size_t count)
{
    return count <= table->capacity / 2 || resize(table, count);
}

bool idem_hashtable_add(idem_hashtable *table, uint64_t hash, void *item)
{
    if (table->count >= table->capacity / 2 && !resize(table, table->count + 1))
        return false;
    insert(table, (idem_hashtable_slot){ hash, item });
    return true;
}

void idem_hashtable_remove(idem_hashtable *table, idem_hashtable_slot *slot)
{
    /* Pull back each follower that the hole would cut off from its home slot. */
    const size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t i = (hole + 1) & mask; table->slots[i].item; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole].item = NULL;
    table->count--;
}

void idem_hashtable_clear(idem_hashtable *table)
{
    if (table->count > 0)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

void idem_hashtable_shrink(idem_hashtable *table)
{
    if (table->count == 0)
        idem_hashtable_free(table);
    else if (table->capacity > CAPACITY_MIN && table->count < table->capacity / 8)
        resize(table, 2 * table->count);
}

void idem_hashtable_free(idem_hashtable *table)
{
    if (!table->arena)
        free(table->slots);
    *table = (idem_hashtable){ .arena = table->arena };
}

/*
 * A hash table of pointers to items that hold their own keys. It allocates its slots and nothing
 * else. A zeroed one is empty. Any change to it invalidates the slots that were found before.
 */
#pragma once

#include <idem/idem.h>

#include <string.h>

/* The hash sits beside the pointer, so that probing and resizing touch no item. */
typedef struct idem_hashtable_slot {
    uint64_t hash;
    void *item; /* NULL: free. It may be replaced by another item with the same key. */
} idem_hashtable_slot;

typedef struct idem_hashtable {
    idem_hashtable_slot *slots;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
    idem_arena *arena; /* where it grows; NULL: on the heap, until idem_hashtable_free() */
} idem_hashtable;

typedef bool idem_hashtable_match(const void *item, const void *key);

/* A hash must be evenly spread. This makes one of any number, with a `seed` that is odd. */
static inline uint64_t idem_hashtable_mix(uint64_t number, uint64_t seed)
{
    const uint64_t mixed = number * seed;
    return mixed ^ (mixed >> 32);
}

/* For a table that stays small. Where callers could fill one with collisions, use a secret. */
#define IDEM_HASHTABLE_SEED UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t idem_hashtable_hash_digest(const idem_digest *digest, uint64_t seed)
{
    uint64_t halves[2];
    memcpy(halves, digest->bytes, sizeof halves);
    return idem_hashtable_mix(halves[0] ^ (halves[1] * seed), seed);
}

/* The slot whose item has `key`, or NULL. */
static inline idem_hashtable_slot *idem_hashtable_find(const idem_hashtable *table, uint64_t hash,
                                                       const void *key, idem_hashtable_match *has)
{
    for (size_t i = (size_t)hash; table->count > 0; i++) {
        idem_hashtable_slot *const slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->item)
            break;
        if (slot->hash == hash && has(slot->item, key))
            return slot;
    }
    return NULL;
}

/* Make room for `count` items in all, so that adding them cannot fail. */
bool idem_hashtable_reserve(idem_hashtable *table, size_t count);

/* Add an item whose key is not there yet. False if out of memory. */
bool idem_hashtable_add(idem_hashtable *table, uint64_t hash, void *item);

/* A later item may move into `slot`, so a walk over the slots must look at it again. */
void idem_hashtable_remove(idem_hashtable *table, idem_hashtable_slot *slot);

/* Remove every item, and keep the room. */
void idem_hashtable_clear(idem_hashtable *table);

/* Give back the room of a table that is mostly empty. */
void idem_hashtable_shrink(idem_hashtable *table);

void idem_hashtable_free(idem_hashtable *table);

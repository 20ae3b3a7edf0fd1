/* Records by id, in a hash table whose memory follows its contents. Not thread-safe. */
#pragma once

#include <idem/store.h>

typedef struct idem_memory_entry {
    idem_digest id;
    idem_digest fingerprint;
    uint64_t owner;
    int64_t expires_at_ms;
    int64_t claimed_at_ms;
    int64_t lease_until_ms;
    uint32_t attempt;
    uint32_t size;     /* of the text in use */
    uint32_t capacity; /* of `text` */
    unsigned char state;
    char text[]; /* the outcome when done; else the name, with its NUL */
} idem_memory_entry;

/* The hash sits beside the pointer, so that probing and resizing touch no entry. */
typedef struct idem_memory_slot {
    uint64_t hash;
    idem_memory_entry *entry;
} idem_memory_slot;

typedef struct idem_memory_table {
    idem_memory_slot *slots;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
    size_t bytes;           /* of its entries */
    int64_t next_expiry_ms; /* no entry expires before this */
} idem_memory_table;

/* `hash` is the same for every call with one id, and evenly spread. */
idem_memory_slot *idem_memory_find(const idem_memory_table *table, uint64_t hash,
                                   const idem_digest *id);

idem_record idem_memory_record(const idem_memory_entry *entry);

/* Store `record` in `slot`, as found, or in a new one if that is NULL. False if out of memory. */
bool idem_memory_put(idem_memory_table *table, idem_memory_slot *slot, uint64_t hash,
                     const idem_digest *id, const idem_record *record);

void idem_memory_remove(idem_memory_table *table, idem_memory_slot *slot);

/* Remove the entries that have expired by `now_ms`, and say how many there were. */
size_t idem_memory_sweep(idem_memory_table *table, int64_t now_ms);

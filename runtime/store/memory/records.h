/* Records by id and by expiry, in memory that follows their number. Not thread-safe. */
#pragma once

#include "base/hashtable.h"
#include "store/listing.h"

#include <idem/store.h>

typedef struct idem_memory_entry idem_memory_entry;

typedef struct idem_memory_records {
    idem_hashtable table;
    struct idem_memory_queue *queues;
    size_t entry_bytes; /* with the allocator's share */
} idem_memory_records;

idem_hashtable_slot *idem_memory_find(const idem_memory_records *records, uint64_t hash,
                                      const idem_digest *id);
idem_record idem_memory_record(const idem_memory_entry *entry);

/* Store `record` in `slot`, as found, or in a new one if that is NULL. False if out of memory. */
bool idem_memory_put(idem_memory_records *records, idem_hashtable_slot *slot, uint64_t hash,
                     const idem_op *op, const idem_record *record);
void idem_memory_remove(idem_memory_records *records, idem_hashtable_slot *slot);

void idem_memory_copy_unfinished(const idem_memory_records *records, idem_listing *listing);

/* Remove a few of the entries that have expired by `now_ms`, and say how many. */
size_t idem_memory_sweep(idem_memory_records *records, uint64_t hash_key, int64_t now_ms);

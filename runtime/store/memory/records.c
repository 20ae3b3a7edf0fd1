#include "store/memory/records.h"

#include "base/common.h"

#include <stdlib.h>

/* A claim leaves room for a small outcome, so that its completion need not allocate. */
enum { TEXT_BYTES_MIN = 56 };

struct idem_memory_entry {
    idem_digest id;
    idem_digest fingerprint;
    uint64_t owner;
    int64_t expires_at_ms;
    int64_t claimed_at_ms;
    int64_t lease_until_ms;
    uint32_t attempt;
    uint32_t size; /* of the text in use */
    unsigned char state;
    char text[]; /* the outcome when done; else the name, with its NUL */
};

static size_t entry_bytes(size_t size)
{
    return offsetof(idem_memory_entry, text) + (size > TEXT_BYTES_MIN ? size : TEXT_BYTES_MIN);
}

static bool has_id(const void *entry, const void *id)
{
    return idem_digest_equal(&((const idem_memory_entry *)entry)->id, id);
}

idem_hashtable_slot *idem_memory_find(const idem_memory_records *records, uint64_t hash,
                                      const idem_digest *id)
{
    return idem_hashtable_find(&records->table, hash, id, has_id);
}

idem_record idem_memory_record(const idem_memory_entry *entry)
{
    const bool done = entry->state == IDEM_RECORD_DONE;
    return (idem_record){
        .format = IDEM_RECORD_FORMAT,
        .state = (idem_record_state)entry->state,
        .attempt = entry->attempt,
        .owner = entry->owner,
        .fingerprint = entry->fingerprint,
        .expires_at_ms = entry->expires_at_ms,
        .claimed_at_ms = entry->claimed_at_ms,
        .lease_until_ms = entry->lease_until_ms,
        .name = done ? "" : entry->text,
        .outcome = { (const unsigned char *)entry->text, done ? entry->size : 0 },
    };
}

bool idem_memory_put(idem_memory_records *records, idem_hashtable_slot *slot, uint64_t hash,
                     const idem_digest *id, const idem_record *record)
{
    const idem_bytes text =
        record->state == IDEM_RECORD_DONE
            ? record->outcome
            : (idem_bytes){ (const unsigned char *)record->name, strlen(record->name) + 1 };
    idem_memory_entry *entry = slot ? slot->item : NULL;
    const size_t old_bytes = entry ? entry_bytes(entry->size) : 0, bytes = entry_bytes(text.size);
    if (!slot && !idem_hashtable_reserve(&records->table, records->table.count + 1))
        return false;
    entry = entry && bytes == old_bytes ? entry : realloc(entry, bytes);
    if (!entry)
        return false;
    records->bytes += bytes - old_bytes;
    if (slot)
        slot->item = entry;
    else
        idem_hashtable_add(&records->table, hash, entry);

    entry->id = *id;
    entry->fingerprint = record->fingerprint;
    entry->owner = record->owner;
    entry->expires_at_ms = record->expires_at_ms;
    entry->claimed_at_ms = record->claimed_at_ms;
    entry->lease_until_ms = record->lease_until_ms;
    entry->attempt = record->attempt;
    entry->state = (unsigned char)record->state;
    entry->size = (uint32_t)text.size;
    if (text.size > 0)
        memcpy(entry->text, text.data, text.size);
    if (records->table.count == 1 || record->expires_at_ms < records->next_expiry_ms)
        records->next_expiry_ms = record->expires_at_ms;
    return true;
}

void idem_memory_remove(idem_memory_records *records, idem_hashtable_slot *slot)
{
    records->bytes -= entry_bytes(((const idem_memory_entry *)slot->item)->size);
    free(slot->item);
    idem_hashtable_remove(&records->table, slot);
}

size_t idem_memory_sweep(idem_memory_records *records, int64_t now_ms)
{
    if (now_ms < records->next_expiry_ms)
        return 0;
    const size_t count_before = records->table.count;
    records->next_expiry_ms = INT64_MAX;
    for (size_t i = 0; i < records->table.capacity; i++) {
        const idem_memory_entry *entry;
        while ((entry = records->table.slots[i].item) && entry->expires_at_ms <= now_ms)
            idem_memory_remove(records, &records->table.slots[i]);
        if (entry)
            records->next_expiry_ms = idem_min(records->next_expiry_ms, entry->expires_at_ms);
    }
    idem_hashtable_shrink(&records->table);
    return count_before - records->table.count;
}

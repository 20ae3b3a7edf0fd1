#include "store/memory/table.h"

#include <stdlib.h>
#include <string.h>

/* A claim leaves room for a small outcome, so that its completion need not allocate. */
enum { CAPACITY_MIN = 16, CLAIM_TEXT_BYTES = 56 };

static size_t entry_bytes(size_t text_capacity)
{
    return offsetof(idem_memory_entry, text) + text_capacity;
}

idem_memory_slot *idem_memory_find(const idem_memory_table *table, uint64_t hash,
                                   const idem_digest *id)
{
    if (table->count == 0)
        return NULL;
    for (size_t i = (size_t)hash;; i++) {
        idem_memory_slot *const slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->entry)
            return NULL;
        if (slot->hash == hash && memcmp(&slot->entry->id, id, sizeof *id) == 0)
            return slot;
    }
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

static idem_memory_slot *first_free(idem_memory_slot *slots, size_t capacity, uint64_t hash)
{
    size_t i = (size_t)hash;
    while (slots[i & (capacity - 1)].entry)
        i++;
    return &slots[i & (capacity - 1)];
}

static bool resize(idem_memory_table *table, size_t capacity)
{
    idem_memory_slot *const slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].entry)
            *first_free(slots, capacity, table->slots[i].hash) = table->slots[i];
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

static idem_memory_slot *free_slot(idem_memory_table *table, uint64_t hash)
{
    if (2 * table->count >= table->capacity &&
        !resize(table, table->capacity ? 2 * table->capacity : CAPACITY_MIN))
        return NULL;
    return first_free(table->slots, table->capacity, hash);
}

/* Give the slot an entry that holds `size` bytes of text without wasting many. */
static bool fit_entry(idem_memory_table *table, idem_memory_slot *slot, size_t size)
{
    const size_t capacity = size > CLAIM_TEXT_BYTES ? size : CLAIM_TEXT_BYTES;
    const size_t old_bytes = slot->entry ? entry_bytes(slot->entry->capacity) : 0;
    if (old_bytes == entry_bytes(capacity))
        return true;
    idem_memory_entry *const entry = realloc(slot->entry, entry_bytes(capacity));
    if (!entry)
        return false;
    entry->capacity = (uint32_t)capacity;
    slot->entry = entry;
    table->count += old_bytes == 0;
    table->bytes += entry_bytes(capacity) - old_bytes;
    return true;
}

bool idem_memory_put(idem_memory_table *table, idem_memory_slot *slot, uint64_t hash,
                     const idem_digest *id, const idem_record *record)
{
    const idem_bytes text =
        record->state == IDEM_RECORD_DONE
            ? record->outcome
            : (idem_bytes){ (const unsigned char *)record->name, strlen(record->name) + 1 };
    if (!slot)
        slot = free_slot(table, hash);
    if (!slot || !fit_entry(table, slot, text.size))
        return false;

    slot->hash = hash;
    idem_memory_entry *const entry = slot->entry;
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
    if (table->count == 1 || record->expires_at_ms < table->next_expiry_ms)
        table->next_expiry_ms = record->expires_at_ms;
    return true;
}

void idem_memory_remove(idem_memory_table *table, idem_memory_slot *slot)
{
    table->count--;
    table->bytes -= entry_bytes(slot->entry->capacity);
    free(slot->entry);

    /* Pull back each follower that the hole would cut off from its home slot. */
    const size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t i = (hole + 1) & mask; table->slots[i].entry; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole].entry = NULL;
}

static void shrink(idem_memory_table *table)
{
    if (table->count == 0) {
        free(table->slots);
        *table = (idem_memory_table){ 0 };
        return;
    }
    size_t capacity = table->capacity;
    while (capacity > CAPACITY_MIN && 8 * table->count < capacity)
        capacity /= 2;
    if (capacity < table->capacity)
        resize(table, capacity);
}

size_t idem_memory_sweep(idem_memory_table *table, int64_t now_ms)
{
    if (now_ms < table->next_expiry_ms)
        return 0;
    const size_t count_before = table->count;
    table->next_expiry_ms = INT64_MAX;
    for (size_t i = 0; i < table->capacity; i++) {
        idem_memory_slot *const slot = &table->slots[i];
        while (slot->entry && slot->entry->expires_at_ms <= now_ms)
            idem_memory_remove(table, slot);
        if (slot->entry && slot->entry->expires_at_ms < table->next_expiry_ms)
            table->next_expiry_ms = slot->entry->expires_at_ms;
    }
    shrink(table);
    return count_before - table->count;
}

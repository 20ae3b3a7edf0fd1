#include "store/memory/records.h"

#include "base/common.h"

#include <stdlib.h>
#include <sys/queue.h>

/* A claim leaves room for a small outcome, so that its completion need not allocate. */
enum { DATA_BYTES_MIN = 63, SWEEP_MAX = 64 };

typedef struct lease {
    int64_t claimed_at_ms, until_ms;
} lease;

struct idem_memory_entry {
    LIST_ENTRY(idem_memory_entry) link;
    idem_digest id, fingerprint;
    uint64_t owner;
    int64_t expires_at_ms;
    uint32_t attempt, size;
    unsigned char state;
    unsigned char data[]; /* the outcome when done; else a lease, the name and the details */
};

/* Entries that were written with one lifetime expire in the order of their writing. */
typedef struct idem_memory_queue {
    struct idem_memory_queue *next;
    int64_t lifetime_ms;
    bool done; /* kept apart, so that a listing passes over none of them */
    LIST_HEAD(, idem_memory_entry) oldest;
    idem_memory_entry *end; /* no record: it follows the newest */
} queue;

/* An allocator adds a word to each block, and rounds it up to two. */
static size_t block_bytes(size_t size)
{
    const size_t data = size > DATA_BYTES_MIN ? size : DATA_BYTES_MIN;
    return (offsetof(idem_memory_entry, data) + data + 8 + 15) / 16 * 16;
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
    lease times = { 0 };
    if (!done)
        memcpy(&times, entry->data, sizeof times);
    const char *const name = done ? "" : (const char *)entry->data + sizeof times;
    const size_t head = done ? 0 : sizeof times + strlen(name) + 1;
    return (idem_record){
        .format = IDEM_RECORD_FORMAT,
        .state = (idem_record_state)entry->state,
        .attempt = entry->attempt,
        .owner = entry->owner,
        .fingerprint = entry->fingerprint,
        .expires_at_ms = entry->expires_at_ms,
        .claimed_at_ms = times.claimed_at_ms,
        .lease_until_ms = times.until_ms,
        .name = name,
        .outcome = { entry->data + head, entry->size - head },
    };
}

/* There are few: each TTL in use has one for claims, and one for what they become. */
static queue *queue_for(idem_memory_records *records, int64_t lifetime_ms, bool done)
{
    queue **at = &records->queues;
    while (*at && ((*at)->lifetime_ms != lifetime_ms || (*at)->done != done))
        at = &(*at)->next;
    if (*at || !(*at = malloc(sizeof **at + sizeof(idem_memory_entry))))
        return *at;
    **at =
        (queue){ .lifetime_ms = lifetime_ms, .done = done, .end = (idem_memory_entry *)(*at + 1) };
    LIST_INSERT_HEAD(&(*at)->oldest, (*at)->end, link);
    return *at;
}

static void discard(idem_memory_records *records, idem_memory_entry *entry)
{
    LIST_REMOVE(entry, link);
    records->entry_bytes -= block_bytes(entry->size);
    free(entry);
}

bool idem_memory_put(idem_memory_records *records, idem_hashtable_slot *slot, uint64_t hash,
                     const idem_op *op, const idem_record *record)
{
    const bool done = record->state == IDEM_RECORD_DONE;
    const size_t head = done ? 0 : sizeof(lease) + strlen(record->name) + 1;
    const size_t size = head + record->outcome.size;
    queue *const order = queue_for(records, record->expires_at_ms - op->now_ms, done);
    idem_memory_entry *const old = slot ? slot->item : NULL, *entry = old;
    if (order && old && block_bytes(old->size) == block_bytes(size)) {
        LIST_REMOVE(old, link);
    } else {
        entry = order ? malloc(block_bytes(size) - 8) : NULL;
        if (!entry || (!slot && !idem_hashtable_add(&records->table, hash, entry))) {
            free(entry);
            return false;
        }
        records->entry_bytes += block_bytes(size);
        if (old) {
            slot->item = entry;
            discard(records, old);
        }
    }
    LIST_INSERT_BEFORE(order->end, entry, link);
    entry->id = op->id;
    entry->fingerprint = record->fingerprint;
    entry->owner = record->owner;
    entry->expires_at_ms = record->expires_at_ms;
    entry->attempt = record->attempt;
    entry->state = (unsigned char)record->state;
    entry->size = (uint32_t)size;
    if (!done) {
        memcpy(entry->data, &(lease){ record->claimed_at_ms, record->lease_until_ms },
               sizeof(lease));
        memcpy(entry->data + sizeof(lease), record->name, head - sizeof(lease));
    }
    if (record->outcome.size > 0)
        memcpy(entry->data + head, record->outcome.data, record->outcome.size);
    return true;
}

void idem_memory_remove(idem_memory_records *records, idem_hashtable_slot *slot)
{
    discard(records, slot->item);
    idem_hashtable_remove(&records->table, slot);
}

void idem_memory_copy_unfinished(const idem_memory_records *records, idem_listing *listing)
{
    for (const queue *each = records->queues; each; each = each->next) {
        for (const idem_memory_entry *entry = LIST_FIRST(&each->oldest);
             !each->done && entry != each->end; entry = LIST_NEXT(entry, link)) {
            const idem_record record = idem_memory_record(entry);
            idem_listing_add(listing, &entry->id, &record);
        }
    }
}

size_t idem_memory_sweep(idem_memory_records *records, uint64_t hash_key, int64_t now_ms)
{
    size_t removed = 0;
    for (queue **at = &records->queues, *each; (each = *at);) {
        const idem_memory_entry *const oldest = LIST_FIRST(&each->oldest);
        if (oldest == each->end) {
            *at = each->next;
            free(each);
        } else if (oldest->expires_at_ms <= now_ms && removed < SWEEP_MAX) {
            const uint64_t hash = idem_hashtable_hash_digest(&oldest->id, hash_key);
            idem_memory_remove(records, idem_memory_find(records, hash, &oldest->id));
            removed++;
        } else {
            at = &each->next;
        }
    }
    idem_hashtable_shrink(&records->table);
    return removed;
}

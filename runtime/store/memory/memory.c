/* The memory: store: one process's records, in shards that lock apart. */
#include "store/memory/memory.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "store/memory/records.h"
#include "store/open.h"
#include "store/url.h"

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* Few enough for ThreadSanitizer, which follows 64 locks on one thread, to see a fork through. */
enum { SHARD_BITS = 5, SHARD_COUNT = 1 << SHARD_BITS };

enum { PORTION_BYTES_MAX = 64 << 10, TRIM_BYTES_MIN = 1 << 20 };

#define DEFAULT_CAPACITY_MIB UINT64_C(1024)

typedef struct memory_shard {
    alignas(128) pthread_mutex_t lock;
    idem_memory_records records;
    int64_t drawn_bytes;
    /* Copies from the table, for prefetch() to read without the lock. Stale ones do no harm. */
    _Atomic uintptr_t slots, slot_mask;
} memory_shard;

typedef struct memory_store {
    idem_store base;
    idem_memory_controls controls;
    uint64_t hash_key; /* secret, so that callers cannot choose keys that collide */
    uint64_t capacity_mib;
    memory_shard shards[SHARD_COUNT];
    alignas(128) _Atomic int64_t free_bytes;
} memory_store;

static int64_t now_ms(const memory_store *store)
{
    return idem_rough_now_ms() + store->controls.clock_offset_ms;
}

/*
 * Shards draw on the capacity in portions, so that they seldom write to a shared counter. Portions
 * shrink as the store fills, so that the last of its room serves any key.
 */
static void rebalance(memory_store *store, memory_shard *shard)
{
    const size_t table_bytes = shard->records.table.capacity * sizeof(idem_hashtable_slot);
    const int64_t spare = shard->drawn_bytes - (int64_t)(table_bytes + shard->records.entry_bytes);
    const int64_t portion =
        idem_min(idem_max(store->free_bytes, 0) / SHARD_COUNT / 4, PORTION_BYTES_MAX);
    if (spare >= 0 && spare <= 2 * portion)
        return;
    shard->drawn_bytes += portion - spare;
    store->free_bytes -= portion - spare;
}

/* A large table's slot is seldom in the cache. It arrives while the payload is being hashed. */
static void prefetch(idem_store *base, const idem_digest *id)
{
    const memory_store *const store = (memory_store *)base;
    const uint64_t hash = idem_hashtable_hash_digest(id, store->hash_key);
    const memory_shard *const shard = &store->shards[hash >> (64 - SHARD_BITS)];
    const uintptr_t slot = shard->slots + (hash & shard->slot_mask) * sizeof(idem_hashtable_slot);
    __builtin_prefetch((const void *)slot);
}

static void unlock(memory_store *store, memory_shard *shard)
{
    const idem_hashtable *const table = &shard->records.table;
    rebalance(store, shard);
    atomic_store_explicit(&shard->slots, (uintptr_t)table->slots, memory_order_relaxed);
    atomic_store_explicit(&shard->slot_mask, table->capacity - 1, memory_order_relaxed);
    pthread_mutex_unlock(&shard->lock);
}

static bool inject_fault(memory_store *store, idem_op *op)
{
    idem_memory_controls *const controls = &store->controls;
    if (controls->failing)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "the memory store was told to fail");
    else if (controls->crashed_owner && controls->crashed_owner == op->owner)
        idem_op_answer(op, IDEM_VERDICT_NOT_OWNER, NULL, 0);
    else
        return false;
    return true;
}

/* False, with no change, if the operation needs room for a new key and there is none. */
static bool apply(memory_store *store, idem_op *op)
{
    const uint64_t hash = idem_hashtable_hash_digest(&op->id, store->hash_key);
    memory_shard *const shard = &store->shards[hash >> (64 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);

    idem_hashtable_slot *const slot = idem_memory_find(&shard->records, hash, &op->id);
    idem_record found;
    if (slot)
        found = idem_memory_record(slot->item);
    idem_record next;
    const idem_change change = idem_op_decide(op, slot ? &found : NULL, now_ms(store), &next);
    const bool fits = slot || op->kind != IDEM_OP_CLAIM || store->free_bytes > 0;

    if (change == IDEM_CHANGE_DELETE && slot) {
        idem_memory_remove(&shard->records, slot);
    } else if (change == IDEM_CHANGE_WRITE && fits &&
               !idem_memory_put(&shard->records, slot, hash, op, &next)) {
        op->verdict = IDEM_VERDICT_NOT_APPLIED;
        idem_error_no_memory(op->error);
    }
    unlock(store, shard);
    return fits;
}

/* Each shard is locked only for a moment, so it takes many calls to remove a great many. */
static size_t sweep(memory_store *store, int64_t time_ms)
{
    size_t removed = 0;
    for (memory_shard *shard = store->shards; shard < store->shards + SHARD_COUNT; shard++) {
        pthread_mutex_lock(&shard->lock);
        removed += idem_memory_sweep(&shard->records, store->hash_key, time_ms);
        unlock(store, shard);
    }
    return removed;
}

static void execute_one(memory_store *store, idem_op *op)
{
    if (inject_fault(store, op))
        return;
    bool fits = apply(store, op);
    while (!fits && sweep(store, now_ms(store)) > 0)
        fits = apply(store, op);
    if (!fits)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the memory store is full at %" PRIu64 " MiB of live records; raise "
                     "capacity_mib in its URL, or shorten the TTL",
                     store->capacity_mib);
    if (store->controls.crash_next && op->kind == IDEM_OP_CLAIM &&
        op->verdict == IDEM_VERDICT_GRANTED && atomic_exchange(&store->controls.crash_next, false))
        store->controls.crashed_owner = op->owner;
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    (void)timeout_ms;
    for (size_t i = 0; i < count; i++)
        execute_one((memory_store *)connection->store, ops[i]);
}

/* glibc keeps the pages of small freed blocks unless it is asked. */
static void return_pages_to_system(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static idem_status purge(idem_connection *connection, size_t limit, size_t *removed,
                         idem_error *error)
{
    (void)limit, (void)error;
    memory_store *const store = (memory_store *)connection->store;
    const int64_t free_before = store->free_bytes;
    const int64_t time_ms = now_ms(store);
    *removed = 0;
    for (size_t some; (some = sweep(store, time_ms)) > 0;)
        *removed += some;
    const int64_t in_use = (int64_t)(store->capacity_mib << 20) - store->free_bytes;
    if (store->free_bytes - free_before > in_use + TRIM_BYTES_MIN)
        return_pages_to_system();
    return IDEM_OK;
}

static idem_status list_some(memory_store *store, bool recoverable_only, idem_record_visitor *visit,
                             void *context, idem_error *error)
{
    if (store->controls.failing)
        return idem_error_set(error, IDEM_ERR_STORE, "the memory store was told to fail");
    for (memory_shard *shard = store->shards; shard < store->shards + SHARD_COUNT; shard++) {
        idem_listing listing = { .recoverable_only = recoverable_only, .now_ms = now_ms(store) };
        pthread_mutex_lock(&shard->lock);
        idem_memory_copy_unfinished(&shard->records, &listing);
        pthread_mutex_unlock(&shard->lock);
        if (!idem_listing_visit(&listing, visit, context))
            return listing.failed ? idem_error_no_memory(error) : IDEM_OK;
    }
    return IDEM_OK;
}

static idem_status list(idem_connection *connection, idem_record_visitor *visit, void *context,
                        idem_error *error)
{
    return list_some((memory_store *)connection->store, false, visit, context, error);
}

static idem_status list_recoverable(idem_connection *connection, idem_record_visitor *visit,
                                    void *context, idem_error *error)
{
    return list_some((memory_store *)connection->store, true, visit, context, error);
}

static idem_status check(idem_connection *connection, idem_finding_visitor *visit, void *context,
                         idem_error *error)
{
    (void)connection, (void)error;
    visit(context, &(const idem_finding){
                       .setting = "persistence",
                       .value = "none",
                       .risk = "every record is lost when the process ends; use a sqlite: store",
                   });
    return IDEM_OK;
}

static void forking(idem_store *base, idem_fork_phase phase)
{
    memory_store *const store = (memory_store *)base;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        if (phase == IDEM_FORK_BEFORE)
            pthread_mutex_lock(&store->shards[i].lock);
        else
            pthread_mutex_unlock(&store->shards[i].lock);
    }
}

static void close_store(idem_store *base)
{
    memory_store *const store = (memory_store *)base;
    while (sweep(store, INT64_MAX) > 0)
        continue;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        pthread_mutex_destroy(&store->shards[i].lock);
    free(store);
}

static const idem_store_methods methods = {
    .size = sizeof methods,
    .execute = execute,
    .close = close_store,
    .forking = forking,
    .purge = purge,
    .list = list,
    .list_recoverable = list_recoverable,
    .check = check,
    .immediate = 1,
    .prefetch = prefetch,
};

idem_memory_controls *idem_memory_controls_of(idem_store *store)
{
    return store->methods == &methods ? &((memory_store *)store)->controls : NULL;
}

static idem_status read_capacity(char *url, uint64_t *capacity_mib, idem_error *error)
{
    char *query = url;
    const char *const address = strsep(&query, "?");
    if (strcmp(address, "memory:") != 0 && strcmp(address, "memory://") != 0)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a memory store has no name or address; write \"memory:\"");
    idem_url_parameter capacity = { .name = "capacity_mib" };
    const idem_status status = idem_url_parameters(query, &capacity, 1, error);
    if (status == IDEM_OK && capacity.value &&
        (!idem_url_number(capacity.value, UINT32_MAX, capacity_mib) || *capacity_mib == 0))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "capacity_mib must be a whole number from 1 to %" PRIu32, UINT32_MAX);
    return status;
}

idem_status idem_memory_open(idem_store **store, const char *url,
                             const idem_store_settings *settings, idem_error *error)
{
    (void)settings;
    char *const copy = strdup(url);
    if (!copy)
        return idem_error_no_memory(error);
    uint64_t capacity_mib = DEFAULT_CAPACITY_MIB;
    const idem_status status = read_capacity(copy, &capacity_mib, error);
    free(copy);
    if (status != IDEM_OK)
        return status;

    uint64_t hash_key;
    if (getentropy(&hash_key, sizeof hash_key) != 0)
        return idem_error_set(error, IDEM_ERR_STORE, "the system gives no random numbers");
    memory_store *const memory = aligned_alloc(alignof(memory_store), sizeof *memory);
    if (!memory)
        return idem_error_no_memory(error);

    *memory = (memory_store){
        .base.methods = &methods,
        .hash_key = hash_key | 1,
        .capacity_mib = capacity_mib,
        .free_bytes = (int64_t)(capacity_mib << 20),
    };
    for (size_t i = 0; i < SHARD_COUNT; i++)
        pthread_mutex_init(&memory->shards[i].lock, NULL);
    *store = &memory->base;
    return IDEM_OK;
}

IDEM_DEFINE_STORE_OPEN(memory, IDEM_STORE_MEMORY)

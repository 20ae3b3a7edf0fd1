#include "store/redis/list.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "store/redis/client/call.h"
#include "store/redis/index.h"

#include <stdio.h>

typedef struct listing {
    redis_caller caller;
    redis_session *session;
    idem_record_visitor *visit;
    void *context;
    bool from_index;
    idem_arena memory, page_memory;
    idem_hashtable visited; /* their ids, since SCAN may give a key twice */
    idem_error unreadable;
} listing;

/* A key that may be a record to list. */
typedef struct candidate {
    const char *words[6];
    const char *key;
    redis_index_key index;
    idem_op peek;
    idem_error error;
} candidate;

static bool is_id(const void *item, const void *id)
{
    return idem_digest_equal(item, id);
}

static bool visit_once(listing *list, const idem_op *op)
{
    const uint64_t hash = idem_hashtable_hash_digest(&op->id, IDEM_HASHTABLE_SEED);
    if (op->verdict <= IDEM_VERDICT_NOT_APPLIED)
        list->unreadable = *op->error;
    if (op->verdict != IDEM_VERDICT_PENDING ||
        (list->from_index && !idem_record_is_recoverable(&op->record)) ||
        idem_hashtable_find(&list->visited, hash, &op->id, is_id))
        return true;
    char *const id = idem_arena_copy(&list->memory, &op->id, sizeof op->id);
    if (id && idem_hashtable_add(&list->visited, hash, id))
        return list->visit(list->context, &op->id, &op->record, op->now_ms);
    return !idem_error_no_memory(&list->caller.failure);
}

/*
 * Take keys out of the index whose records expired, or ended while their slot was moving. It can
 * wait for the next listing, so a failure does not count.
 */
static void tidy(const listing *list, redis_call *calls, size_t count)
{
    enum { LIMIT_MS = 500 };
    redis_caller caller = { list->caller.client, .deadline_ms = idem_now_ms() + LIMIT_MS };
    idem_redis_call(&caller, calls, count);
    idem_redis_calls_free(calls, count);
}

static redis_call removal(const listing *list, candidate *stale)
{
    static const char script[] = "if redis.pcall('GETRANGE', KEYS[1], 0, 0) ~= '\\2' then "
                                 "redis.call('SREM', KEYS[2], KEYS[1]) end";
    const idem_bytes key = { (const unsigned char *)stale->key, strlen(stale->key) };
    stale->index = idem_redis_index_key(list->session->store, idem_redis_slot(key));
    memcpy(stale->words, REDIS_WORDS("EVAL", script, "2", stale->key, stale->index.text),
           sizeof stale->words);
    return (redis_call){ .words = stale->words, .key = stale->key };
}

/* Most records are done, and may be large, so each one's first two bytes are read first. */
static bool list_page(listing *list, redisReply *const *keys, size_t key_count)
{
    idem_arena *const memory = &list->page_memory;
    idem_arena_reset(memory);
    candidate *const found = idem_arena_take(memory, key_count * sizeof *found);
    redis_call *const calls = idem_arena_take(memory, key_count * sizeof *calls);
    idem_op **const peeks = idem_arena_take(memory, key_count * sizeof *peeks);
    if (!found || !calls || !peeks)
        return !idem_error_no_memory(&list->caller.failure);
    size_t count = 0;
    for (size_t i = 0; i < key_count; i++) {
        const redisReply *const key = keys[i];
        candidate *const next = &found[count];
        idem_digest id;
        if (key->type != REDIS_REPLY_STRING ||
            !idem_redis_key_read(list->session->store->config.prefix, idem_redis_reply_bytes(key),
                                 &id))
            continue;
        next->key = key->str;
        memcpy(next->words, REDIS_WORDS("GETRANGE", key->str, "0", "1", NULL), sizeof next->words);
        next->peek =
            (idem_op){ .kind = IDEM_OP_PEEK, .id = id, .memory = memory, .error = &next->error };
        calls[count++] = (redis_call){ .words = next->words, .key = key->str };
    }

    bool goes_on = idem_redis_call(&list->caller, calls, count);
    size_t unfinished = 0;
    size_t stale = 0;
    for (size_t i = 0; i < count; i++) {
        redisReply *const reply = calls[i].reply;
        if (goes_on && idem_redis_reply_is_error(reply, "NOPERM"))
            goes_on = idem_redis_call_blame(&calls[i]);
        const idem_bytes start = goes_on ? idem_redis_reply_bytes(reply) : (idem_bytes){ 0 };
        if (goes_on && list->from_index && !idem_redis_value_has_details(start))
            calls[stale++] = removal(list, &found[i]);
        else if (goes_on && !idem_redis_value_is_done(start))
            peeks[unfinished++] = &found[i].peek;
        freeReplyObject(reply);
    }
    tidy(list, calls, stale);
    const redis_store *const store = list->session->store;
    store->base.methods->execute(&list->session->base, peeks, unfinished,
                                 (uint64_t)store->shared.options.timeout_ms);
    for (size_t i = 0; goes_on && i < unfinished; i++)
        goes_on = visit_once(list, peeks[i]);
    return goes_on;
}

static bool list_primary(redis_caller *caller)
{
    listing *const list = (listing *)caller;
    char pattern[REDIS_PREFIX_MAX + REDIS_ID_LENGTH + 1] = "";
    memset(stpcpy(pattern, list->session->store->config.prefix), '?', REDIS_ID_LENGTH);
    char cursor[24] = "0";
    const redis_node *scanned =
        NULL; /* a cursor means nothing to another server, or after a restart */
    uint64_t closures = 0;
    bool goes_on;
    do {
        redis_call scan = { .words =
                                REDIS_WORDS("SCAN", cursor, "MATCH", pattern, "COUNT", "500") };
        if (!idem_redis_call(caller, &scan, 1))
            return false;
        const redisReply *const next = idem_redis_reply_at(scan.reply, 0, REDIS_REPLY_STRING);
        const redisReply *const keys = idem_redis_reply_at(scan.reply, 1, REDIS_REPLY_ARRAY);
        if (scanned && (scanned != scan.node || closures != scanned->connection.closures)) {
            idem_redis_connection_blame(&scan.node->connection, &caller->failure,
                                        "the connection was lost during the listing");
            goes_on = false;
        } else if (next && keys) {
            scanned = scan.node;
            closures = scanned->connection.closures;
            snprintf(cursor, sizeof cursor, "%s", next->str);
            goes_on = list_page(list, keys->element, keys->elements);
        } else {
            goes_on = idem_redis_call_blame(&scan);
        }
        idem_redis_calls_free(&scan, 1);
    } while (goes_on && strcmp(cursor, "0") != 0);
    return goes_on;
}

typedef struct index_read {
    const char *words[3];
    redis_index_key index;
} index_read;

/* A shard that is out of reach must not hide the records of the others. */
static void list_indexes(listing *list, redis_call *calls, index_read *reads, size_t count)
{
    enum { PAGE = 500 };
    for (unsigned slot = 0; slot < count; slot++) {
        index_read *const each = &reads[slot];
        each->index = idem_redis_index_key(list->session->store, slot);
        memcpy(each->words, REDIS_WORDS("SMEMBERS", each->index.text), sizeof each->words);
        calls[slot] = (redis_call){ .words = each->words, .key = each->index.text };
    }
    idem_redis_call(&list->caller, calls, count);
    idem_buffer keys = { .arena = &list->memory };
    for (size_t i = 0; i < count; i++) {
        const redisReply *const members = calls[i].reply;
        if (members && members->type == REDIS_REPLY_ARRAY)
            idem_buffer_append(&keys, members->element,
                               members->elements * sizeof *members->element);
        else if (members)
            idem_redis_call_blame(&calls[i]);
    }
    list->unreadable = list->caller.failure;
    idem_error_clear(&list->caller.failure);
    bool goes_on = !keys.failed || !idem_error_no_memory(&list->caller.failure);
    redisReply *const *const all = (redisReply *const *)keys.data;
    const size_t total = keys.size / sizeof *all;
    for (size_t first = 0; goes_on && first < total; first += PAGE)
        goes_on = list_page(list, all + first, total - first < PAGE ? total - first : PAGE);
    idem_redis_calls_free(calls, count);
}

static idem_status run_listing(idem_connection *connection, listing list, idem_error *error)
{
    list.session = (redis_session *)connection;
    list.caller.client = &list.session->client;
    if (list.from_index) {
        const size_t count = list.caller.client->routes.slot_count;
        redis_call *const calls = idem_arena_take(&list.memory, count * sizeof *calls);
        index_read *const reads = idem_arena_take(&list.memory, count * sizeof *reads);
        if (calls && reads)
            list_indexes(&list, calls, reads, count);
        else
            idem_error_no_memory(&list.caller.failure);
    } else {
        idem_redis_call_primaries(&list.caller, list_primary);
    }
    idem_hashtable_free(&list.visited);
    idem_arena_free(&list.page_memory);
    idem_arena_free(&list.memory);
    /* One bad value must not hide the other records, nor go unmentioned. */
    if (list.caller.failure.code == IDEM_OK && list.unreadable.code != IDEM_OK)
        return idem_error_set(error, IDEM_ERR_STORE, "the list is incomplete: %s",
                              list.unreadable.message);
    return idem_redis_caller_status(&list.caller, error);
}

idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error)
{
    return run_listing(connection, (listing){ .visit = visit, .context = context }, error);
}

idem_status idem_redis_list_recoverable(idem_connection *connection, idem_record_visitor *visit,
                                        void *context, idem_error *error)
{
    return run_listing(connection,
                       (listing){ .visit = visit, .context = context, .from_index = true }, error);
}

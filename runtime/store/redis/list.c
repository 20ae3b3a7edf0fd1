#include "store/redis/list.h"

#include "base/arena.h"
#include "base/common.h"
#include "base/error.h"
#include "store/redis/client/call.h"
#include "store/redis/store.h"

#include <stdio.h>

typedef struct listing {
    redis_caller caller;
    redis_session *session;
    idem_record_visitor *visit;
    void *context;
    idem_arena memory, page_memory;
    idem_hashtable visited; /* their ids, since SCAN may give a key twice */
    idem_error unreadable;
} listing;

/* A key that SCAN gave. */
typedef struct candidate {
    const char *words[5];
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
        idem_hashtable_find(&list->visited, hash, &op->id, is_id))
        return true;
    char *const id = idem_arena_copy(&list->memory, &op->id, sizeof op->id);
    if (id && idem_hashtable_add(&list->visited, hash, id))
        return list->visit(list->context, &op->id, &op->record, op->now_ms);
    return !idem_error_no_memory(&list->caller.failure);
}

/* Most records are done, and may be large, so each one's first two bytes are read first. */
static bool list_page(listing *list, const redisReply *keys)
{
    idem_arena *const memory = &list->page_memory;
    idem_arena_reset(memory);
    candidate *const found = idem_arena_take(memory, keys->elements * sizeof *found);
    redis_call *const calls = idem_arena_take(memory, keys->elements * sizeof *calls);
    idem_op **const peeks = idem_arena_take(memory, keys->elements * sizeof *peeks);
    if (!found || !calls || !peeks)
        return !idem_error_no_memory(&list->caller.failure);
    size_t count = 0;
    for (size_t i = 0; i < keys->elements; i++) {
        const redisReply *const key = idem_redis_reply_at(keys, i, REDIS_REPLY_STRING);
        candidate *const next = &found[count];
        idem_digest id;
        if (!key || !idem_redis_key_read(list->session->store->config.prefix,
                                         idem_redis_reply_bytes(key), &id))
            continue;
        memcpy(next->words, REDIS_WORDS("GETRANGE", key->str, "0", "1"), sizeof next->words);
        next->peek =
            (idem_op){ .kind = IDEM_OP_PEEK, .id = id, .memory = memory, .error = &next->error };
        calls[count++] = (redis_call){ .words = next->words, .key = key->str };
    }

    bool goes_on = idem_redis_call(&list->caller, calls, count);
    size_t unfinished = 0;
    for (size_t i = 0; goes_on && i < count; i++) {
        if (idem_redis_reply_is_error(calls[i].reply, "NOPERM"))
            goes_on = idem_redis_call_blame(&calls[i]);
        else if (!idem_redis_value_is_done(idem_redis_reply_bytes(calls[i].reply)))
            peeks[unfinished++] = &found[i].peek;
    }
    idem_redis_calls_free(calls, count);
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
            goes_on = list_page(list, keys);
        } else {
            goes_on = idem_redis_call_blame(&scan);
        }
        idem_redis_calls_free(&scan, 1);
    } while (goes_on && strcmp(cursor, "0") != 0);
    return goes_on;
}

idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error)
{
    redis_session *const session = (redis_session *)connection;
    listing list = {
        .caller.client = &session->client, .session = session, .visit = visit, .context = context
    };
    idem_redis_call_primaries(&list.caller, list_primary);
    idem_hashtable_free(&list.visited);
    idem_arena_free(&list.page_memory);
    idem_arena_free(&list.memory);
    /* One bad value must not hide the other records, nor go unmentioned. */
    if (list.caller.failure.code == IDEM_OK && list.unreadable.code != IDEM_OK)
        return idem_error_set(error, IDEM_ERR_STORE, "the list is incomplete: %s",
                              list.unreadable.message);
    return idem_redis_caller_status(&list.caller, error);
}

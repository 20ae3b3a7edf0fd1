/* Listing the unfinished records with SCAN, a page at a time. */
#include "base/arena.h"
#include "base/error.h"
#include "store/redis/tour.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct listing {
    redis_tour tour;
    idem_record_visitor *visit;
    void *context;
    char pattern[REDIS_PREFIX_MAX + REDIS_ID_LENGTH + 1];

    char cursor[24];
    const redis_link *scanned; /* a cursor means nothing to another server, or after a restart */
    uint64_t scanned_closures;

    idem_arena page_memory;
    idem_op **ops;
    size_t op_count;

    void *visited; /* a tsearch() tree of ids, since SCAN may give a key twice */
    idem_error unreadable;
} listing;

static void add_key(listing *list, const redisReply *key)
{
    idem_digest id;
    if (!key || !idem_redis_key_read(list->tour.connection->store->config.prefix,
                                     idem_redis_reply_bytes(key), &id))
        return;
    idem_op *const op = idem_arena_take(&list->page_memory, sizeof *op);
    idem_error *const error = idem_arena_take(&list->page_memory, sizeof *error);
    if (!op || !error) {
        idem_error_no_memory(&list->tour.failure);
        return;
    }
    *op = (idem_op){ .kind = IDEM_OP_PEEK, .id = id, .memory = &list->page_memory, .error = error };
    list->ops[list->op_count++] = op;
}

static void take_page(redis_link *link, const redisReply *reply)
{
    listing *const list = (listing *)idem_redis_tour_of(link);
    idem_error *const failure = &list->tour.failure;
    const redisReply *const cursor = idem_redis_reply_at(reply, 0, REDIS_REPLY_STRING);
    const redisReply *const keys = idem_redis_reply_at(reply, 1, REDIS_REPLY_ARRAY);
    if (reply->type == REDIS_REPLY_ERROR)
        idem_error_set(failure, IDEM_ERR_STORE, "%.*s", idem_redis_error_length(reply), reply->str);
    else if (!cursor || !keys)
        idem_error_set(failure, IDEM_ERR_STORE, "its answer to SCAN makes no sense");
    else if (list->scanned && (list->scanned != link || list->scanned_closures != link->closures))
        idem_error_set(failure, IDEM_ERR_STORE, "the connection was lost during the listing");
    if (!cursor || !keys || failure->code != IDEM_OK) {
        idem_redis_link_blame(link, failure);
        return;
    }
    list->scanned = link;
    list->scanned_closures = link->closures;
    snprintf(list->cursor, sizeof list->cursor, "%s", cursor->str);
    list->ops = idem_arena_take(&list->page_memory, keys->elements * sizeof *list->ops);
    if (!list->ops)
        idem_error_no_memory(failure);
    for (size_t i = 0; list->ops && i < keys->elements; i++)
        add_key(list, idem_redis_reply_at(keys, i, REDIS_REPLY_STRING));
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(idem_digest));
}

static void visit_once(listing *list, const idem_op *op)
{
    if (tfind(&op->id, &list->visited, compare_ids))
        return;
    idem_digest *const id = malloc(sizeof *id);
    if (id)
        *id = op->id;
    if (!id || !tsearch(id, &list->visited, compare_ids)) {
        free(id);
        idem_error_no_memory(&list->tour.failure);
        return;
    }
    list->tour.stopped = !list->visit(list->context, id, &op->record, op->now_ms);
}

static void list_primary(redis_tour *tour)
{
    listing *const list = (listing *)tour;
    const char *const scan[] = {
        "SCAN", list->cursor, "MATCH", list->pattern, "COUNT", "500", NULL
    };
    list->scanned = NULL;
    snprintf(list->cursor, sizeof list->cursor, "0");
    do {
        idem_arena_reset(&list->page_memory);
        list->op_count = 0;
        if (!idem_redis_tour_ask(tour, scan, take_page))
            return;
        idem_redis_tour_run(tour, &(redis_errand){ 0 }, list->ops, list->op_count);
        for (size_t i = 0; i < list->op_count && idem_redis_tour_goes_on(tour); i++) {
            const idem_op *const op = list->ops[i];
            if (op->verdict == IDEM_VERDICT_PENDING)
                visit_once(list, op);
            else if (op->verdict <= IDEM_VERDICT_NOT_APPLIED)
                list->unreadable = *op->error;
        }
    } while (idem_redis_tour_goes_on(tour) && strcmp(list->cursor, "0") != 0);
}

idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error)
{
    listing list = { .tour.connection = (redis_connection *)connection,
                     .visit = visit,
                     .context = context };
    memset(stpcpy(list.pattern, list.tour.connection->store->config.prefix), '?', REDIS_ID_LENGTH);
    const idem_status status = idem_redis_tour_take(&list.tour, list_primary, error);
    idem_arena_free(&list.page_memory);
    tdestroy(list.visited, free);
    /* One bad value must not hide the other records, nor go unmentioned. */
    if (status == IDEM_OK && list.unreadable.code != IDEM_OK)
        return idem_error_set(error, IDEM_ERR_STORE, "the list is incomplete: %s",
                              list.unreadable.message);
    return status;
}

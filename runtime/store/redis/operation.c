#include "store/redis/operation.h"

#include "base/error.h"

#include <stdlib.h>

static uint64_t hash_of(const idem_op *op)
{
    return idem_hashtable_hash_digest(&op->id, IDEM_HASHTABLE_SEED);
}

static bool is_on(const void *item, const void *id)
{
    const redis_operation *const operation = item;
    return idem_digest_equal(&operation->op->id, id);
}

/*
 * An operation may take several round trips, so it holds back the later ones on its record. But
 * duplicates that ask the same thing keep in step, and a popular key must not make them queue.
 */
static bool may_travel_together(const idem_op *a, const idem_op *b)
{
    return a->kind == b->kind &&
           (a->kind == IDEM_OP_PEEK || (a->kind == IDEM_OP_CLAIM && a->take_over == b->take_over));
}

static redis_operation *allocate(redis_session *session)
{
    if (!idem_hashtable_reserve(&session->latest, session->latest.count + 1))
        return NULL;
    redis_request *const spare = TAILQ_LAST(&session->spare, redis_queue); /* likely in the cache */
    if (!spare)
        return malloc(sizeof(redis_operation));
    idem_redis_request_hold(spare);
    return idem_redis_operation_of(spare);
}

/* With nothing to hold it, the idem_op is chained through the record that it will not get. */
static void turn_away(redis_session *session, idem_op *op, bool submitted)
{
    op->verdict = IDEM_VERDICT_NOT_APPLIED;
    idem_error_no_memory(op->error);
    if (submitted) {
        memcpy(&op->record, &session->unopened, sizeof session->unopened);
        session->unopened = op;
    }
}

void idem_redis_operation_open(redis_session *session, idem_op *op, const redis_request *model,
                               bool submitted)
{
    redis_operation *const operation = allocate(session);
    if (!operation) {
        turn_away(session, op, submitted);
        return;
    }
    memset(operation, 0, offsetof(redis_operation, key));
    operation->op = op;
    operation->store = session->store;
    operation->session = session;
    operation->submitted = submitted;
    session->executing += !submitted;

    redis_request *const request = &operation->request;
    *request = *model;
    idem_redis_key_write(&operation->key, session->store->config.prefix, &op->id);
    request->key = (idem_bytes){ (const unsigned char *)operation->key.text, operation->key.size };
    if (session->client.routes.slot_count > 1)
        request->slot = idem_redis_slot(request->key);
    idem_redis_request_open(&session->client.requests, request);
    request->methods->restart(request);

    idem_hashtable_slot *const slot =
        idem_hashtable_find(&session->latest, hash_of(op), &op->id, is_on);
    redis_operation *const earlier = slot ? slot->item : NULL;
    if (earlier) {
        slot->item = earlier->later = operation;
        operation->earlier = earlier;
    } else {
        idem_hashtable_add(&session->latest, hash_of(op), operation);
    }
    if (!earlier || (earlier->request.queue && may_travel_together(earlier->op, op)))
        idem_redis_request_send(request);
}

static void let_later_ones_go(const redis_operation *operation)
{
    redis_operation *const earlier = operation->earlier;
    redis_operation *const later = operation->later;
    if (earlier)
        earlier->later = later;
    if (!later) {
        idem_hashtable *const latest = &operation->session->latest;
        idem_hashtable_slot *const slot =
            idem_hashtable_find(latest, hash_of(operation->op), &operation->op->id, is_on);
        if (earlier)
            slot->item = earlier;
        else
            idem_hashtable_remove(latest, slot);
        return;
    }
    later->earlier = earlier;
    for (redis_operation *next = later; !earlier && next && !next->request.queue &&
                                        (next == later || may_travel_together(later->op, next->op));
         next = next->later)
        idem_redis_request_send(&next->request);
}

void idem_redis_operation_finish(redis_operation *operation)
{
    redis_session *const session = operation->session;
    if (operation->request.doubtful && operation->op->verdict == IDEM_VERDICT_NOT_APPLIED)
        operation->op->verdict = IDEM_VERDICT_UNKNOWN;
    let_later_ones_go(operation);
    idem_redis_request_close(&operation->request);
    session->executing -= !operation->submitted;
    idem_redis_request_move(&operation->request,
                            operation->submitted ? &session->answered : &session->spare, NULL);
}

idem_op *idem_redis_operations_collect(redis_session *session)
{
    redis_request *const request = TAILQ_FIRST(&session->answered);
    if (request) {
        idem_redis_request_move(request, &session->spare, NULL);
        return idem_redis_operation_of(request)->op;
    }
    idem_op *const op = session->unopened;
    if (op) {
        memcpy(&session->unopened, &op->record, sizeof session->unopened);
        op->record = (idem_record){ 0 };
    }
    return op;
}

static void free_queue(const redis_queue *queue, bool by_deadline)
{
    for (redis_request *request = TAILQ_FIRST(queue), *next; request; request = next) {
        next = by_deadline ? TAILQ_NEXT(request, by_deadline) : TAILQ_NEXT(request, place);
        free(request);
    }
}

void idem_redis_operations_free(redis_session *session)
{
    free_queue(&session->client.requests.open, true);
    free_queue(&session->answered, false);
    free_queue(&session->spare, false);
    idem_hashtable_free(&session->latest);
}

#include "store/redis/request.h"

#include "base/common.h"
#include "base/error.h"
#include "store/redis/plan.h"

#include <stdlib.h>

void idem_redis_requests_init(redis_requests *requests)
{
    TAILQ_INIT(&requests->open);
    TAILQ_INIT(&requests->unrouted);
    TAILQ_INIT(&requests->delayed);
    TAILQ_INIT(&requests->answered);
    TAILQ_INIT(&requests->spare);
}

static void free_queue(const redis_queue *queue, bool by_age)
{
    for (redis_request *request = TAILQ_FIRST(queue), *next; request; request = next) {
        next = by_age ? TAILQ_NEXT(request, by_age) : TAILQ_NEXT(request, place);
        free(request);
    }
}

void idem_redis_requests_free(redis_requests *requests)
{
    free_queue(&requests->open, true);
    free_queue(&requests->answered, false);
    free_queue(&requests->spare, false);
}

void idem_redis_request_move(redis_request *request, redis_queue *queue, redis_link *link)
{
    if (request->queue)
        TAILQ_REMOVE(request->queue, request, place);
    TAILQ_INSERT_TAIL(queue, request, place);
    request->queue = queue;
    request->link = link;
}

/* Where the table points to the latest request on the record, or would. */
static redis_request **entry_for(redis_requests *requests, const idem_digest *id)
{
    uint64_t halves[2];
    memcpy(halves, id, sizeof halves);
    const uint64_t hash = (halves[0] ^ halves[1] * 31) * UINT64_C(0x9e3779b97f4a7c15);
    redis_request **entry = &requests->buckets[hash / (UINT64_MAX / REDIS_BUCKETS + 1)];
    while (*entry && !idem_digest_equal(&(*entry)->op->id, id))
        entry = &(*entry)->next_in_bucket;
    return entry;
}

/*
 * A request may take several round trips, so it holds back the later ones on its record. But
 * duplicates that ask the same thing keep in step, and a popular key must not make them queue.
 */
static bool may_travel_together(const idem_op *a, const idem_op *b)
{
    return a->kind == b->kind &&
           (a->kind == IDEM_OP_PEEK || (a->kind == IDEM_OP_CLAIM && a->take_over == b->take_over));
}

/* With no request to hold it, the operation is chained through the record that it will not get. */
static void turn_away(redis_requests *requests, idem_op *op, bool submitted)
{
    op->verdict = IDEM_VERDICT_NOT_APPLIED;
    idem_error_no_memory(op->error);
    if (submitted) {
        memcpy(&op->record, &requests->unadmitted, sizeof requests->unadmitted);
        requests->unadmitted = op;
    }
}

void idem_redis_admit(redis_requests *requests, idem_op *op, const redis_admission *admission)
{
    redis_request *request = TAILQ_LAST(&requests->spare, redis_queue); /* likeliest in the cache */
    if (request)
        TAILQ_REMOVE(&requests->spare, request, place);
    else
        request = malloc(sizeof *request);
    if (!request) {
        turn_away(requests, op, admission->submitted);
        return;
    }

    memset(request, 0, offsetof(redis_request, key));
    request->op = op;
    request->errand = admission->errand;
    request->submitted = admission->submitted;
    request->admitted_ms = admission->now_ms;
    request->deadline_ms = admission->deadline_ms;
    idem_redis_key_write(&request->key, admission->config->prefix, &op->id);
    if (request->errand && request->errand->words)
        request->slot = request->errand->slot;
    else if (admission->config->topology == REDIS_CLUSTER)
        request->slot = idem_redis_key_slot(&request->key);
    idem_redis_plan_start(request);

    if (TAILQ_EMPTY(&requests->open) || request->deadline_ms < requests->earliest_ms)
        requests->earliest_ms = request->deadline_ms;
    TAILQ_INSERT_TAIL(&requests->open, request, by_age);
    requests->executing += !request->submitted;

    redis_request **const entry = entry_for(requests, &op->id);
    redis_request *const earlier = *entry;
    *entry = request;
    if (earlier) {
        earlier->later = request;
        request->earlier = earlier;
        request->next_in_bucket = earlier->next_in_bucket;
    }
    if (!earlier || (earlier->queue && may_travel_together(earlier->op, op)))
        idem_redis_request_move(request, &requests->unrouted, NULL);
}

static void let_later_ones_go(redis_requests *requests, redis_request *request)
{
    redis_request *const earlier = request->earlier;
    redis_request *const later = request->later;
    if (earlier)
        earlier->later = later;
    if (later) {
        later->earlier = earlier;
    } else {
        if (earlier)
            earlier->next_in_bucket = request->next_in_bucket;
        *entry_for(requests, &request->op->id) = earlier ? earlier : request->next_in_bucket;
    }
    if (earlier || !later || later->queue)
        return;
    redis_request *next = later;
    do {
        idem_redis_request_move(next, &requests->unrouted, NULL);
        next = next->later;
    } while (next && !next->queue && may_travel_together(later->op, next->op));
}

void idem_redis_request_finish(redis_requests *requests, redis_request *request)
{
    if (request->doubtful && request->op->verdict == IDEM_VERDICT_NOT_APPLIED)
        request->op->verdict = IDEM_VERDICT_UNKNOWN;
    let_later_ones_go(requests, request);
    TAILQ_REMOVE(&requests->open, request, by_age);
    requests->executing -= !request->submitted;
    idem_redis_request_move(request, request->submitted ? &requests->answered : &requests->spare,
                            NULL);
}

void idem_redis_request_hold_back(redis_request *request)
{
    TAILQ_REMOVE(request->queue, request, place);
    request->queue = NULL;
    request->link = NULL;
    idem_redis_plan_start(request);
}

void idem_redis_request_fail(redis_requests *requests, redis_request *request, const char *cause)
{
    idem_op_fail(request->op, IDEM_VERDICT_NOT_APPLIED, "%s", cause);
    idem_redis_request_finish(requests, request);
}

idem_op *idem_redis_requests_collect(redis_requests *requests)
{
    redis_request *const request = TAILQ_FIRST(&requests->answered);
    if (request) {
        idem_redis_request_move(request, &requests->spare, NULL);
        return request->op;
    }
    idem_op *const op = requests->unadmitted;
    if (op) {
        memcpy(&requests->unadmitted, &op->record, sizeof requests->unadmitted);
        op->record = (idem_record){ 0 };
    }
    return op;
}

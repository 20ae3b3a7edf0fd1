#include "store/redis/plan.h"

enum { PTTL_NO_KEY = -2 };

static void plan(redis_request *request, redis_action action)
{
    redis_step *const step = &request->step;
    step->action = action;
    step->expiry_ms = 0;
    step->observed = false;
    step->expected_size = 0;
    step->value.head_size = step->value.tail.size = 0;
}

void idem_redis_plan_read(redis_request *request)
{
    plan(request, REDIS_READ);
}

/* Answer the operation as if `found` is stored, and plan the change that makes the answer true. */
static bool plan_change(redis_request *request, const idem_record *found, int64_t now_ms)
{
    idem_record next;
    const idem_change change = idem_op_decide(request->op, found, now_ms, &next);
    if (change == IDEM_CHANGE_NONE)
        return false;
    if (change == IDEM_CHANGE_DELETE) {
        plan(request, REDIS_DELETE);
        return true;
    }
    plan(request, !found && request->op->kind == IDEM_OP_CLAIM ? REDIS_CLAIM : REDIS_WRITE);
    idem_redis_value_write(&request->step.value, &next);
    request->step.expiry_ms = (uint64_t)next.expires_at_ms;
    return true;
}

/* Guess that the operation's claim is as it was granted. Renewals leave its start alone. */
static bool plan_on_own_claim(redis_request *request)
{
    const idem_op *const op = request->op;
    const idem_record claim = {
        .format = IDEM_RECORD_FORMAT,
        .state = IDEM_RECORD_PENDING,
        .attempt = op->kind == IDEM_OP_COMPLETE && op->attempt > 0 ? op->attempt : 1,
        .owner = op->owner,
        .fingerprint = op->fingerprint,
        .expires_at_ms = (int64_t)(op->lease_ms + op->ttl_ms),
        .lease_until_ms = (int64_t)op->lease_ms,
        .name = op->name,
    };
    if (!plan_change(request, &claim, 0))
        return false;
    idem_redis_value_write(&request->step.expected, &claim);
    request->step.expected_size = REDIS_OWNER_BYTES;
    return true;
}

void idem_redis_plan_start(redis_request *request)
{
    const idem_op *const op = request->op;
    request->asking = request->looked = false;
    if (request->errand)
        plan(request, request->errand->words ? REDIS_ERRAND : REDIS_GLANCE);
    else if (op->kind == IDEM_OP_CLAIM)
        plan_change(request, NULL, 0);
    else if ((op->kind != IDEM_OP_COMPLETE && op->kind != IDEM_OP_RELEASE) ||
             !plan_on_own_claim(request))
        plan(request, REDIS_READ);
}

static bool is_promise(const idem_op *op)
{
    return op->verdict == IDEM_VERDICT_GRANTED &&
           (op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_COMPLETE);
}

bool idem_redis_plan_applied(redis_request *request, const redis_link *link)
{
    const redis_config *const config = &link->store->config;
    const redis_action done = request->step.action;
    if (!is_promise(request->op))
        return false;
    if (done < REDIS_AWAIT_AOF && config->wait_aof && link->facts.waitaof)
        plan(request, REDIS_AWAIT_AOF);
    else if (done < REDIS_AWAIT_REPLICAS && config->wait_replicas > 0)
        plan(request, REDIS_AWAIT_REPLICAS);
    else
        return false;
    request->doubtful = true;
    return true;
}

static bool refuse_value(redis_request *request, const char *problem)
{
    const idem_op *const op = request->op;
    if (op->kind == IDEM_OP_FORGET && op->force && op->owner == 0) {
        plan(request, REDIS_ERASE);
        return true;
    }
    idem_op_fail(request->op, IDEM_VERDICT_NOT_APPLIED, "the Redis key %.*s %s",
                 (int)request->key.size, request->key.text, problem);
    return false;
}

/* A forget that names no owner must not, when resent, delete the record of the key's next use. */
static bool is_a_successor(redis_request *request, const idem_record *found)
{
    if (request->op->kind != IDEM_OP_FORGET)
        return false;
    if (!request->doubtful)
        request->forgotten_owner = found->owner;
    return found->owner != request->forgotten_owner;
}

bool idem_redis_plan_seen(redis_request *request, const redis_link *link,
                          const redis_sighting *sighting)
{
    const idem_bytes value = sighting->value;
    if (!value.data && sighting->left_ms != PTTL_NO_KEY)
        return refuse_value(request, "is not a string, so idem did not write it");
    idem_record found;
    const char *const problem =
        value.data ? idem_redis_value_read(&found, value, sighting->left_ms, sighting->now_ms)
                   : NULL;
    if (problem)
        return refuse_value(request, problem);

    if (value.data && is_a_successor(request, &found)) {
        request->op->verdict = IDEM_VERDICT_NOT_OWNER;
        return false;
    }

    redis_step *const step = &request->step;
    if (!plan_change(request, value.data ? &found : NULL, sighting->now_ms)) {
        /* An earlier copy was applied, but WAIT covers only this connection's own writes. */
        const redis_config *const config = &link->store->config;
        if (!value.data || !is_promise(request->op) ||
            !(config->wait_aof || config->wait_replicas > 0))
            return false;
        plan(request, REDIS_TOUCH);
        step->expiry_ms = (uint64_t)found.expires_at_ms;
    }
    step->observed = true;
    if (value.data) {
        step->expected_size = value.size < REDIS_HEAD_MAX ? value.size : REDIS_HEAD_MAX;
        memcpy(step->expected.head, value.data, step->expected_size);
    }
    return true;
}

#include "store/redis/plan.h"

#include "base/clock.h"
#include "store/redis/client/barrier.h"
#include "store/redis/commands.h"
#include "store/redis/safety.h"

enum {
    PTTL_NO_KEY = -2,
    REPLAY_WAIT_MS = 1000, /* for the replicas; then a duplicate is told that it is in progress */
};

static void plan(redis_operation *operation, redis_action action)
{
    redis_step *const step = &operation->step;
    step->action = action;
    step->expiry_ms = 0;
    step->observed = step->indexes = false;
    step->expected_size = 0;
    step->value.head_size = step->value.tail.size = step->value.details.size = 0;
    operation->request.writes = action != REDIS_READ && action != REDIS_GET;
}

static void go_on_to(redis_operation *operation, redis_action action)
{
    plan(operation, action);
    idem_redis_request_send(&operation->request);
}

/* Answer the operation as if `found` is stored, and plan the change that makes the answer true. */
static bool plan_change(redis_operation *operation, const idem_record *found, int64_t now_ms)
{
    idem_record next = { 0 };
    const idem_change change = idem_op_decide(operation->op, found, now_ms, &next);
    if (change == IDEM_CHANGE_DELETE) {
        plan(operation, REDIS_DELETE);
    } else if (change == IDEM_CHANGE_WRITE) {
        plan(operation, !found && operation->op->kind == IDEM_OP_CLAIM ? REDIS_CLAIM : REDIS_WRITE);
        idem_redis_value_write(&operation->step.value, &next);
        operation->step.expiry_ms = (uint64_t)next.expires_at_ms;
    }
    if (change == IDEM_CHANGE_NONE)
        return false;
    /* In a slot that is moving, a script with two keys must wait. A listing can tidy up later. */
    const bool had_details = found && found->state != IDEM_RECORD_DONE && found->outcome.size > 0;
    operation->step.indexes = operation->step.value.details.size > 0
                                  ? !had_details && idem_record_is_recoverable(&next)
                                  : had_details && operation->request.delays == 0;
    return true;
}

/* Guess that the operation's claim is as it was granted. Renewals leave its start alone. */
static bool plan_on_own_claim(redis_operation *operation)
{
    const idem_op *const op = operation->op;
    idem_record claim = {
        .format = IDEM_RECORD_FORMAT,
        .state = IDEM_RECORD_PENDING,
        .attempt = op->kind == IDEM_OP_COMPLETE && op->attempt > 0 ? op->attempt : 1,
        .owner = op->owner,
        .fingerprint = op->fingerprint,
        .expires_at_ms = (int64_t)(op->lease_ms + op->ttl_ms),
        .lease_until_ms = (int64_t)op->lease_ms,
        .name = op->name,
    };
    /* The claim's answer, if it is still there, knows better. What it points to may be gone. */
    const idem_record *const granted = &op->record;
    if (granted->state == IDEM_RECORD_PENDING && granted->owner == op->owner &&
        granted->expires_at_ms > granted->claimed_at_ms) {
        claim.expires_at_ms = granted->expires_at_ms - granted->claimed_at_ms;
        claim.lease_until_ms = granted->lease_until_ms - granted->claimed_at_ms;
        claim.outcome = (idem_bytes){ (const unsigned char *)"", granted->outcome.size > 0 };
    }
    if (!plan_change(operation, &claim, 0))
        return false;
    idem_redis_value_write(&operation->step.expected, &claim);
    operation->step.expected_size = REDIS_OWNER_BYTES;
    return true;
}

static void plan_start(redis_request *request)
{
    redis_operation *const operation = idem_redis_operation_of(request);
    const idem_op *const op = operation->op;
    operation->turned_down = false;
    operation->scripted |= operation->form == REDIS_STAGED; /* its slot may be moving */
    if (op->kind == IDEM_OP_CLAIM && !op->resumes)
        plan_change(operation, NULL, 0);
    else if ((op->kind != IDEM_OP_COMPLETE && op->kind != IDEM_OP_RELEASE) ||
             !plan_on_own_claim(operation))
        plan(operation, op->kind == IDEM_OP_PEEK && op->done_only ? REDIS_GET : REDIS_READ);
}

static void fail(redis_request *request, const char *cause)
{
    redis_operation *const operation = idem_redis_operation_of(request);
    if (operation->step.action != REDIS_CONFIRM) /* which only spares later replays a wait */
        idem_op_fail(operation->op, IDEM_VERDICT_NOT_APPLIED, "%s", cause);
    idem_redis_operation_finish(operation);
}

/* The server will not take this claim. A duplicate's is still answered, by reading the record. */
static void turn_down(redis_operation *operation, const idem_error *cause, bool will_pass)
{
    if (!operation->turned_down) {
        operation->turned_down = true;
        go_on_to(operation, REDIS_READ);
    } else if (will_pass) {
        idem_redis_request_delay(&operation->request, cause);
    } else {
        fail(&operation->request, cause->message);
    }
}

/* Outcomes are still recorded and replayed on a server that could lose them, but nothing runs. */
static bool admit(redis_request *request, redis_node *node)
{
    redis_operation *const operation = idem_redis_operation_of(request);
    const unsigned flaws = node->facts.flaws & operation->store->refused_flaws;
    if (!flaws || operation->op->kind != IDEM_OP_CLAIM || !request->writes)
        return true;
    idem_error cause;
    idem_redis_explain_flaws(operation->store, node, flaws, &cause);
    node->probe.due_ms = 0;
    turn_down(operation, &cause, flaws == REDIS_AOF_UNWRITTEN);
    if (request->queue == &request->requests->unrouted) /* it has been routed already */
        idem_redis_request_move(request, &node->waiting, node);
    return false;
}

static bool must_replicate(const redis_operation *operation, bool found_unconfirmed)
{
    const idem_op *const op = operation->op;
    if (op->verdict != IDEM_VERDICT_GRANTED)
        return op->verdict == IDEM_VERDICT_DONE && found_unconfirmed && !operation->store->inspect;
    /* A lease that a lagging replica could hold up would lapse under a live handler. */
    return op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_COMPLETE ||
           (op->kind != IDEM_OP_RENEW && !operation->store->config.relaxed);
}

/* The operation's answer is true on this node, whose record now starts with `head`. */
static void conclude(redis_operation *operation, redis_node *node, idem_bytes head)
{
    redis_request *const request = &operation->request;
    const idem_op *const op = operation->op;
    const bool granted = op->verdict == IDEM_VERDICT_GRANTED;
    const bool unconfirmed = head.data && idem_redis_value_is_unconfirmed(head);
    request->doubtful |= granted;
    if (granted && op->kind == IDEM_OP_CLAIM) {
        request->writes = true;
        if (!admit(request, node)) /* by the probe that went ahead of it */
            return;
    }
    if (idem_redis_barrier_is_needed(node) && must_replicate(operation, unconfirmed)) {
        if (unconfirmed)
            memcpy(operation->step.expected.head, head.data, REDIS_OWNER_BYTES);
        operation->step.expected_size = unconfirmed ? REDIS_OWNER_BYTES : 0;
        const bool is_replay = !granted && (op->kind == IDEM_OP_CLAIM || op->done_only);
        idem_redis_barrier_enter(node, request,
                                 is_replay ? idem_now_ms() + REPLAY_WAIT_MS : INT64_MAX);
    } else if (operation->earlier && op->verdict == IDEM_VERDICT_PENDING) {
        /* The duplicate that it travelled with is still at work, and may take the record over. */
        idem_redis_request_hold(request);
        plan_start(request);
    } else {
        idem_redis_operation_finish(operation);
    }
}

static void leave_barrier(redis_request *request, redis_node *node, bool passed)
{
    redis_operation *const operation = idem_redis_operation_of(request);
    idem_op *const op = operation->op;
    if (passed && operation->step.expected_size > 0) {
        plan(operation, REDIS_CONFIRM);
        operation->step.expected_size = REDIS_OWNER_BYTES;
        request->writes = false;
        idem_redis_request_move(request, &node->waiting, node);
        return;
    }
    if (!passed)
        op->verdict = op->kind == IDEM_OP_CLAIM ? IDEM_VERDICT_LOCKED : IDEM_VERDICT_NO_RECORD;
    idem_redis_operation_finish(operation);
}

static void take_applied(redis_operation *operation, redis_node *node)
{
    const redis_value *const value = &operation->step.value;
    conclude(operation, node, (idem_bytes){ value->head, value->head_size });
}

/* A forget that names no owner must not, when resent, delete the record of the key's next use. */
static bool is_a_successor(redis_operation *operation, const idem_record *found)
{
    if (operation->op->kind != IDEM_OP_FORGET)
        return false;
    if (!operation->request.doubtful)
        operation->forgotten_owner = found->owner;
    return found->owner != operation->forgotten_owner;
}

/* The server has this value, with this PTTL. It has no data if it is absent or not a string. */
static void take_seen(redis_operation *operation, redis_node *node, idem_bytes value,
                      int64_t left_ms, int64_t now_ms)
{
    idem_op *const op = operation->op;
    redis_step *const step = &operation->step;
    idem_record found;
    const char *problem =
        left_ms == PTTL_NO_KEY ? NULL : "is not a string, so idem did not write it";
    if (value.data)
        problem = idem_redis_value_read(&found, value, left_ms, now_ms);

    if (problem && op->kind == IDEM_OP_FORGET && op->force && op->owner == 0) {
        go_on_to(operation, REDIS_ERASE);
    } else if (problem) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "the Redis key %.*s %s",
                     (int)operation->key.size, operation->key.text, problem);
        idem_redis_operation_finish(operation);
    } else if (value.data && is_a_successor(operation, &found)) {
        op->verdict = IDEM_VERDICT_NOT_OWNER;
        idem_redis_operation_finish(operation);
    } else if (plan_change(operation, value.data ? &found : NULL, now_ms)) {
        step->observed = true;
        step->expected_size = value.size < REDIS_HEAD_MAX ? value.size : REDIS_HEAD_MAX;
        if (value.data)
            memcpy(step->expected.head, value.data, step->expected_size);
        idem_redis_request_send(&operation->request);
    } else {
        conclude(operation, node, value);
    }
}

static bool read_plain(redis_operation *operation, redis_node *node, const redisReply *reply)
{
    const redis_action action = operation->step.action;
    const int type = reply->type;
    const idem_bytes value = idem_redis_reply_bytes(reply);
    const bool gives_value = action == REDIS_CLAIM || action == REDIS_GET;
    if (gives_value && type == REDIS_REPLY_STRING && idem_redis_value_is_done(value)) {
        take_seen(operation, node, value, -1, 0); /* a done record needs no times */
    } else if (action == REDIS_CLAIM && type == REDIS_REPLY_STRING) {
        go_on_to(operation, REDIS_READ);
    } else if (action == REDIS_GET && (type == REDIS_REPLY_STRING || type == REDIS_REPLY_NIL)) {
        take_seen(operation, node, (idem_bytes){ 0 }, PTTL_NO_KEY, 0);
    } else if ((action == REDIS_CLAIM && type == REDIS_REPLY_NIL) ||
               (action == REDIS_WRITE && type == REDIS_REPLY_STATUS)) {
        take_applied(operation, node);
    } else if (action == REDIS_WRITE && type == REDIS_REPLY_NIL) {
        operation->scripted = true;
        idem_redis_request_send(&operation->request);
    } else if (action == REDIS_ERASE && type == REDIS_REPLY_INTEGER) {
        operation->op->verdict = reply->integer > 0 ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_NO_RECORD;
        take_applied(operation, node);
    } else {
        return false;
    }
    return true;
}

/* An item that the reply leaves out counts as applied, so all of it is checked first. */
static bool is_script_reply(const redisReply *reply, size_t sharers, bool reads)
{
    if (reply->type == REDIS_REPLY_NIL)
        return !reads;
    const redisReply *const time = idem_redis_reply_at(reply, 0, REDIS_REPLY_INTEGER);
    if (!time || time->integer < 0 || time->integer > INT64_C(1) << 60 || reply->elements == 1 ||
        (reads && reply->elements != 1 + 3 * sharers))
        return false;
    long long last = 0;
    for (size_t at = 1; at < reply->elements; at += 3) {
        const redisReply *const number = idem_redis_reply_at(reply, at, REDIS_REPLY_INTEGER);
        if (!number || number->integer <= last || number->integer > (long long)sharers ||
            !idem_redis_reply_at(reply, at + 2, REDIS_REPLY_INTEGER))
            return false;
        last = number->integer;
    }
    return true;
}

static bool read_reply(redis_request *request, redis_node *node, redisReply *reply)
{
    redis_operation *const first = idem_redis_operation_of(request);
    const size_t sharers = request->sharers;
    if (first->form == REDIS_PLAIN)
        return read_plain(first, node, reply);
    if (!is_script_reply(reply, sharers, first->step.action == REDIS_READ))
        return false;
    size_t at = 1;
    for (size_t number = 1; number <= sharers; number++) {
        redis_operation *const operation = idem_redis_operation_of(TAILQ_FIRST(&node->sent));
        if (operation->step.action == REDIS_CONFIRM) {
            idem_redis_operation_finish(operation);
            continue;
        }
        if (at >= reply->elements || reply->element[at]->integer != (long long)number) {
            take_applied(operation, node);
            continue;
        }
        const redisReply *const value = idem_redis_reply_at(reply, at + 1, REDIS_REPLY_STRING);
        take_seen(operation, node, value ? idem_redis_reply_bytes(value) : (idem_bytes){ 0 },
                  reply->element[at + 2]->integer, reply->element[0]->integer);
        at += 3;
    }
    return true;
}

static void read_error(redis_request *request, redis_node *node, redisReply *reply,
                       const idem_error *cause)
{
    redis_operation *const operation = idem_redis_operation_of(request);
    const redis_action action = operation->step.action;
    const bool takes_no_writes =
        idem_redis_reply_is_error(reply, "OOM") || idem_redis_reply_is_error(reply, "MISCONF") ||
        /* Dragonfly's and Upstash's words for it. */
        idem_redis_reply_is_error(reply, "ERR Out of memory") ||
        idem_redis_reply_is_error(reply, "ERR DB capacity quota exceeded") ||
        idem_redis_reply_is_error(reply, "ERR max data size exceeded") ||
        idem_redis_reply_is_error(reply, "NOREPLICAS");
    if (idem_redis_reply_is_error(reply, "NOSCRIPT")) {
        node->has_script = false;
        idem_redis_request_send(request);
        return;
    }
    /* A script can fail halfway. */
    request->doubtful |= request->writes && operation->form != REDIS_PLAIN && !takes_no_writes &&
                         !idem_redis_reply_is_error(reply, "NOPERM");
    if (action == REDIS_WRITE && operation->form != REDIS_SCRIPTED) {
        operation->scripted = true;
        idem_redis_request_send(request);
    } else if (action == REDIS_GET) {
        go_on_to(operation, REDIS_READ);
    } else if (action == REDIS_CLAIM &&
               (takes_no_writes || idem_redis_reply_is_error(reply, "WRONGTYPE"))) {
        turn_down(operation, cause, false);
    } else {
        fail(request, cause->message);
    }
}

const redis_request_methods idem_redis_operation_methods = {
    .admit = admit,
    .write = idem_redis_write_step,
    .read = read_reply,
    .read_error = read_error,
    .restart = plan_start,
    .leave_barrier = leave_barrier,
    .fail = fail,
};

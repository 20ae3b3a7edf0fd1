#include "store/redis/replies.h"

#include "base/clock.h"
#include "store/redis/engine.h"
#include "store/redis/plan.h"

typedef enum remedy {
    GIVE_UP, /* nothing was applied, and trying again would not help */
    GIVE_UP_UNSURE,
    READ_INSTEAD, /* the server takes no writes for now */
    LOAD_SCRIPT,
    REDIRECT,
    WAIT_A_LITTLE,
    FIND_PRIMARY,
} remedy;

static const struct {
    const char *code;
    remedy remedy;
} remedies[] = {
    { "MOVED ", REDIRECT },           { "ASK ", REDIRECT },          { "NOSCRIPT", LOAD_SCRIPT },
    { "OOM", READ_INSTEAD },          { "MISCONF", READ_INSTEAD },   { "NOREPLICAS", READ_INSTEAD },
    { "LOADING", WAIT_A_LITTLE },     { "TRYAGAIN", WAIT_A_LITTLE }, { "BUSY", WAIT_A_LITTLE },
    { "CLUSTERDOWN", WAIT_A_LITTLE }, { "READONLY", FIND_PRIMARY },  { "MASTERDOWN", FIND_PRIMARY },
    { "UNBLOCKED", FIND_PRIMARY },    { "NOPERM", GIVE_UP },
};

static remedy remedy_for(const redisReply *reply, const redis_request *first)
{
    for (size_t i = 0; i < sizeof remedies / sizeof *remedies; i++)
        if (idem_redis_reply_is_error(reply, remedies[i].code))
            return remedies[i].remedy;
    /* The key expired under the script while its slot was moving. */
    if (strstr(reply->str, "non local key"))
        return WAIT_A_LITTLE;
    /* A script can fail halfway. */
    return first->form == REDIS_PLAIN ? GIVE_UP : GIVE_UP_UNSURE;
}

static void resend(redis_link *link, redis_request *request)
{
    idem_redis_request_move(request, &link->connection->requests.unrouted, NULL);
}

static void carry_on(redis_link *link, redis_request *request, bool has_next_step)
{
    /* The duplicate that it travelled with is still at work, and may take the record over. */
    if (!has_next_step && request->earlier && request->op->verdict == IDEM_VERDICT_PENDING)
        idem_redis_request_hold_back(request);
    else if (!has_next_step)
        idem_redis_request_finish(&link->connection->requests, request);
    else if (idem_redis_request_awaits(request))
        idem_redis_request_move(request, &link->waiting, link);
    else
        resend(link, request);
}

void idem_redis_turn_down_claim(redis_link *link, redis_request *request, const char *cause)
{
    if (request->looked) {
        idem_redis_request_fail(&link->connection->requests, request, cause);
        return;
    }
    request->looked = true;
    idem_redis_plan_read(request);
    resend(link, request);
}

static void delay(redis_link *link, redis_request *request, const idem_error *cause)
{
    redis_requests *const requests = &link->connection->requests;
    const int64_t now_ms = idem_now_ms();
    const int64_t due_ms = now_ms + idem_redis_backoff_ms(++request->delays);
    if (TAILQ_EMPTY(&requests->delayed) || due_ms < requests->delayed_to_ms)
        requests->delayed_to_ms = due_ms;
    idem_redis_plan_start(request);
    idem_redis_request_move(request, &requests->delayed, NULL);
    idem_redis_note_trouble(link->connection, cause, now_ms);
}

static void redirect(redis_link *link, redis_request *request, const redisReply *reply,
                     const idem_error *cause)
{
    enum { REDIRECTS_AT_ONCE = 8 }; /* nodes that disagree pass a request back and forth */
    redis_connection *const connection = link->connection;
    if (link->store->config.topology != REDIS_CLUSTER) {
        idem_redis_request_fail(&connection->requests, request,
                                "the Redis server is a cluster's node; use redis+cluster://");
        return;
    }
    const bool for_good = idem_redis_reply_is_error(reply, "MOVED");
    redis_link *const target =
        idem_redis_routes_follow(&connection->routes, link, reply->str, request->slot, for_good);
    if (!target || ++request->redirects % REDIRECTS_AT_ONCE == 0) {
        delay(link, request, cause);
        return;
    }
    request->asking = !for_good;
    idem_redis_request_move(request, &target->waiting, target);
}

static void take_error(redis_link *link, redis_request *request, const redisReply *reply)
{
    redis_requests *const requests = &link->connection->requests;
    idem_error cause;
    idem_error_set(&cause, IDEM_ERR_STORE, "%.*s", idem_redis_error_length(reply), reply->str);
    idem_redis_link_blame(link, &cause);

    const remedy chosen = remedy_for(reply, request);
    const redis_action action = request->step.action;
    if (chosen == GIVE_UP_UNSURE && idem_redis_request_writes(request))
        request->doubtful = true;
    const bool was_shortcut = action == REDIS_WRITE && request->form != REDIS_SCRIPTED;

    if (chosen == LOAD_SCRIPT) {
        link->has_script = false;
        resend(link, request);
    } else if (chosen == REDIRECT) {
        redirect(link, request, reply, &cause);
    } else if (chosen == FIND_PRIMARY) {
        idem_redis_link_fail(link, "it is a read-only replica");
        idem_redis_request_move(request, &link->waiting, link);
    } else if (was_shortcut) {
        request->scripted = true;
        resend(link, request);
    } else if (chosen == WAIT_A_LITTLE) {
        link->connection->routes.suspect = true;
        delay(link, request, &cause);
    } else if (action == REDIS_CLAIM &&
               (chosen == READ_INSTEAD || idem_redis_reply_is_error(reply, "WRONGTYPE"))) {
        idem_redis_turn_down_claim(link, request, cause.message);
    } else if (action == REDIS_GLANCE && idem_redis_reply_is_error(reply, "WRONGTYPE")) {
        idem_redis_plan_read(request);
        resend(link, request);
    } else if (action == REDIS_ERRAND) {
        request->errand->handle(link, reply);
        idem_redis_request_finish(requests, request);
    } else {
        idem_redis_request_fail(requests, request, cause.message);
    }
}

static void take_wait(redis_link *link, redis_request *request, long long count)
{
    const bool aof = request->step.action == REDIS_AWAIT_AOF;
    const long long needed = aof ? 1 : (long long)link->store->config.wait_replicas;
    if (count >= needed) {
        carry_on(link, request, idem_redis_plan_applied(request, link));
        return;
    }
    idem_error cause;
    if (aof)
        idem_error_set(&cause, IDEM_ERR_STORE, "the write was not synced to its file in time");
    else
        idem_error_set(&cause, IDEM_ERR_STORE, "the write reached %lld of %lld replicas in time",
                       count, needed);
    idem_redis_link_blame(link, &cause);
    idem_redis_request_fail(&link->connection->requests, request, cause.message);
}

/* A done record needs no times. Of any other, only the script can tell how long it has left. */
static void take_value(redis_link *link, redis_request *request, idem_bytes value)
{
    if (!idem_redis_value_is_done(value)) {
        idem_redis_plan_read(request);
        resend(link, request);
    } else if (request->step.action == REDIS_GLANCE) {
        request->op->verdict = IDEM_VERDICT_DONE;
        carry_on(link, request, false);
    } else {
        const redis_sighting sighting = { .value = value, .left_ms = -1 };
        carry_on(link, request, idem_redis_plan_seen(request, link, &sighting));
    }
}

/* Returns false if the reply makes no sense for the command. */
static bool take_plain(redis_link *link, redis_request *request, const redisReply *reply)
{
    const redis_action action = request->step.action;
    const int type = reply->type;
    const redisReply *const synced = idem_redis_reply_at(reply, 0, REDIS_REPLY_INTEGER);
    if ((action == REDIS_CLAIM && type == REDIS_REPLY_NIL) ||
        (action == REDIS_WRITE && type == REDIS_REPLY_STATUS)) {
        carry_on(link, request, idem_redis_plan_applied(request, link));
    } else if ((action == REDIS_CLAIM || action == REDIS_GLANCE) && type == REDIS_REPLY_STRING) {
        take_value(link, request, idem_redis_reply_bytes(reply));
    } else if (action == REDIS_WRITE && type == REDIS_REPLY_NIL) {
        request->scripted = true;
        resend(link, request);
    } else if (action == REDIS_ERASE && type == REDIS_REPLY_INTEGER) {
        request->op->verdict = reply->integer > 0 ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_NO_RECORD;
        carry_on(link, request, false);
    } else if (action == REDIS_AWAIT_REPLICAS && type == REDIS_REPLY_INTEGER) {
        take_wait(link, request, reply->integer);
    } else if (action == REDIS_AWAIT_AOF && synced) {
        take_wait(link, request, synced->integer);
    } else if (action == REDIS_ERRAND) {
        request->errand->handle(link, reply);
        carry_on(link, request, false);
    } else {
        return false;
    }
    return true;
}

/* An item that the reply leaves out counts as applied, so all of it is checked first. */
static bool is_script_reply(const redisReply *reply, const redis_request *first)
{
    if (reply->type == REDIS_REPLY_NIL)
        return first->step.action != REDIS_READ;
    if (reply->type != REDIS_REPLY_ARRAY ||
        (first->step.action == REDIS_READ && reply->elements != 1 + 3 * first->sharers))
        return false;
    const redisReply *const time = idem_redis_reply_at(reply, 0, REDIS_REPLY_INTEGER);
    if (!time || time->integer < 0 || time->integer > INT64_C(1) << 60 || reply->elements == 1)
        return false;
    long long last = 0;
    for (size_t at = 1; at < reply->elements; at += 3) {
        const redisReply *const number = idem_redis_reply_at(reply, at, REDIS_REPLY_INTEGER);
        if (!number || number->integer <= last || number->integer > (long long)first->sharers ||
            !idem_redis_reply_at(reply, at + 2, REDIS_REPLY_INTEGER))
            return false;
        last = number->integer;
    }
    return true;
}

static void take_script_reply(redis_link *link, size_t sharers, const redisReply *reply)
{
    size_t at = 1;
    for (size_t number = 1; number <= sharers; number++) {
        redis_request *const request = TAILQ_FIRST(&link->sent);
        if (at >= reply->elements || reply->element[at]->integer != (long long)number) {
            carry_on(link, request, idem_redis_plan_applied(request, link));
            continue;
        }
        const redisReply *const value = idem_redis_reply_at(reply, at + 1, REDIS_REPLY_STRING);
        const redis_sighting sighting = {
            .value = value ? idem_redis_reply_bytes(value) : (idem_bytes){ 0 },
            .left_ms = reply->element[at + 2]->integer,
            .now_ms = reply->element[0]->integer,
        };
        carry_on(link, request, idem_redis_plan_seen(request, link, &sighting));
        at += 3;
    }
}

/* Whether the server is answering the last command before it has all of it. */
static bool is_premature(const redis_link *link, const redis_request *first)
{
    if (idem_redis_output_size(&link->output) == 0)
        return false;
    const redis_request *after = first;
    for (size_t i = 0; i < first->sharers; i++)
        after = TAILQ_NEXT(after, place);
    return !after;
}

static bool take(redis_link *link, const redis_request *first, const redisReply *reply)
{
    if (first->form != REDIS_PLAIN && reply->type != REDIS_REPLY_ERROR) {
        if (!is_script_reply(reply, first))
            return false;
        take_script_reply(link, first->sharers, reply);
        return true;
    }
    for (size_t left = first->sharers; left > 0; left--) {
        if (reply->type == REDIS_REPLY_ERROR)
            take_error(link, TAILQ_FIRST(&link->sent), reply);
        else if (!take_plain(link, TAILQ_FIRST(&link->sent), reply))
            return false;
    }
    return true;
}

void idem_redis_take_reply(redis_link *link, const redisReply *reply)
{
    redis_request *const first = TAILQ_FIRST(&link->sent);
    if (first && first->follows_greeting) {
        first->follows_greeting = idem_redis_greeting_read(link, reply);
    } else if (first && first->replies_to_skip > 0) {
        first->replies_to_skip--;
    } else if (first && !is_premature(link, first) && take(link, first, reply)) {
        if (link->state == REDIS_LINK_READY)
            link->failures = 0;
    } else if (reply->type == REDIS_REPLY_ERROR) {
        idem_redis_link_fail(link, "%.*s", idem_redis_error_length(reply), reply->str);
    } else {
        idem_redis_link_fail(link, "it gave an answer that makes no sense");
    }
}

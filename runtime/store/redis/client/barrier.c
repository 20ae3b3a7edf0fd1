#include "store/redis/client/barrier.h"

#include "base/clock.h"
#include "base/common.h"

#include <stdio.h>

enum { WAIT_MS = 50 };

/* A request's `offset` until it is known. */
enum { OFFSET_UNASKED = -2, OFFSET_ASKED = -1 };

/*
 * A write for WAIT to count from, which leaves nothing and costs the primary no sync. A full server
 * refuses only a script's first write, and never a DEL.
 */
static const char nudge[] = "redis.set_repl(redis.REPL_REPLICA) redis.call('DEL', KEYS[1]) "
                            "redis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])";

bool idem_redis_barrier_is_needed(const redis_node *node)
{
    const redis_facts *const facts = &node->facts;
    return facts->replication.required > 0 ||
           (node->connection.poller->shared->options.all_replicas &&
            (facts->replication.followers > 0 || facts->roster.count > 0));
}

void idem_redis_barrier_enter(redis_node *node, redis_request *request, int64_t leaves_ms)
{
    request->leaves_ms = leaves_ms;
    request->offset = OFFSET_UNASKED;
    idem_redis_request_move(request, &node->barrier.waiting, node);
}

/* Give `to` to the requests at the end of the queue whose offset is `from`. Returns if any was. */
static bool set_offsets(redis_barrier *barrier, int64_t from, int64_t to)
{
    bool any = false;
    for (redis_request *request = TAILQ_LAST(&barrier->waiting, redis_queue);
         request && request->offset <= from; request = TAILQ_PREV(request, redis_queue, place)) {
        if (request->offset == from) {
            request->offset = to;
            any = true;
        }
    }
    return any;
}

/* The braces put the scratch key in the request's slot. */
static void write_nudge(redis_output *output, idem_bytes key)
{
    char scratch[512];
    snprintf(scratch, sizeof scratch, "%.*s{%.*s}", (int)key.size, key.data, (int)key.size,
             key.data);
    idem_redis_put_words(output, REDIS_WORDS("EVAL", nudge, "1", scratch));
}

/* WAIT comes last, because Valkey 9 may overlook what is sent behind it. */
static void start_round(redis_node *node, int64_t now_ms)
{
    redis_barrier *const barrier = &node->barrier;
    redis_output *const output = &barrier->connection.output;
    const redis_replication *const known =
        barrier->connection.established ? &barrier->last : &node->facts.replication;
    const bool has_new = set_offsets(barrier, OFFSET_UNASKED, OFFSET_ASKED);
    barrier->waited = known->required > 0 && (has_new || !barrier->waited);
    if (barrier->waited)
        write_nudge(output, TAILQ_LAST(&barrier->waiting, redis_queue)->key);
    idem_redis_put_words(output, REDIS_WORDS("INFO", "replication"));
    barrier->info_command = output->commands;
    if (barrier->waited) {
        idem_redis_put_command(output, 3);
        idem_redis_put_text(output, "WAIT");
        idem_redis_put_number(output, known->required);
        idem_redis_put_number(output, WAIT_MS);
    }
    idem_redis_connection_ask(&barrier->connection, now_ms);
}

static void let_pass(redis_node *node)
{
    redis_barrier *const barrier = &node->barrier;
    set_offsets(barrier, OFFSET_ASKED, barrier->last.offset);
    barrier->stalls += !barrier->waited;
    const int64_t now_ms = idem_now_ms();
    for (redis_request *request = TAILQ_FIRST(&barrier->waiting), *next; request; request = next) {
        next = TAILQ_NEXT(request, place);
        const bool passed = request->offset >= 0 && request->offset <= barrier->last.reached;
        if (passed)
            barrier->stalls = 0;
        if (passed || now_ms >= request->leaves_ms)
            request->methods->leave_barrier(request, node, passed);
    }
    /* WAIT may return at once, if other replicas answer for those that matter. */
    barrier->due_ms = barrier->waited ? 0 : now_ms + idem_redis_backoff_ms(barrier->stalls);
}

/* The other replies only pass the time: if they are errors, replicas still report each second. */
void idem_redis_barrier_read(redis_connection *connection, redisReply *reply)
{
    redis_node *const node = IDEM_HOLDER(connection, redis_node, barrier.connection);
    redis_replication *const last = &node->barrier.last;
    if (idem_redis_connection_is_rejected(connection, reply) ||
        connection->replies != node->barrier.info_command)
        return;
    const char *const info = reply->type == REDIS_REPLY_STRING ? reply->str : "";
    idem_redis_replication_read(last, info, connection->poller->shared, &node->facts.roster);
    if (!*last->history.text) {
        idem_redis_connection_refuse(connection, "its INFO does not show its replicas");
    } else if (idem_redis_info_is(info, "role", "slave") ||
               strcmp(last->history.text, node->facts.replication.history.text) != 0) {
        idem_redis_connection_fail(connection, "it is no longer the same primary");
        idem_redis_connection_fail(&node->connection, "it is no longer the same primary");
    } else {
        connection->established = true;
        connection->failures = 0;
        let_pass(node);
    }
}

void idem_redis_barrier_process(redis_node *node, int64_t now_ms)
{
    redis_connection *const connection = &node->barrier.connection;
    if (connection->state == REDIS_BROKEN) {
        idem_redis_connection_close(connection, false);
        redis_request *request;
        while (connection->refused && (request = TAILQ_FIRST(&node->barrier.waiting)))
            request->methods->fail(request, connection->cause.message);
    }
    if (now_ms < idem_redis_barrier_due_ms(node))
        return;
    if (connection->state == REDIS_CLOSED)
        idem_redis_connection_dial(connection, now_ms);
    else
        start_round(node, now_ms);
}

int64_t idem_redis_barrier_due_ms(const redis_node *node)
{
    const redis_barrier *const barrier = &node->barrier;
    const redis_connection *const connection = &barrier->connection;
    if (TAILQ_EMPTY(&barrier->waiting))
        return INT64_MAX;
    if (connection->state == REDIS_CLOSED)
        return connection->due_ms;
    return idem_redis_connection_is_idle(connection) ? barrier->due_ms : INT64_MAX;
}

void idem_redis_barrier_explain(const redis_node *node, idem_error *error)
{
    const redis_barrier *const barrier = &node->barrier;
    if (barrier->connection.established && barrier->last.lag.code != IDEM_OK)
        idem_redis_connection_blame(&node->connection, error, "%s", barrier->last.lag.message);
    else
        idem_redis_connection_explain(&barrier->connection, error);
}

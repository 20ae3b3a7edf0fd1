#include "store/redis/client/call.h"

#include "base/common.h"

static void finish(redis_request *request)
{
    idem_redis_request_close(request);
    IDEM_HOLDER(request, redis_call, request)->caller->open--;
}

static void write_call(redis_request *request, redis_node *node)
{
    idem_redis_put_words(&node->connection.output,
                         IDEM_HOLDER(request, redis_call, request)->words);
}

static bool keep_reply(redis_request *request, redis_node *node, redisReply *reply)
{
    redis_call *const call = IDEM_HOLDER(request, redis_call, request);
    node->connection.kept = call->reply = reply;
    call->node = node;
    finish(request);
    return true;
}

static void keep_error(redis_request *request, redis_node *node, redisReply *reply,
                       const idem_error *cause)
{
    (void)cause;
    keep_reply(request, node, reply);
}

static void fail(redis_request *request, const char *cause)
{
    idem_error_set(&IDEM_HOLDER(request, redis_call, request)->caller->failure, IDEM_ERR_STORE,
                   "%s", cause);
    finish(request);
}

/* Of a key with braces, only what is between them counts. */
static unsigned slot_of(const char *key)
{
    const char *const brace = strchr(key, '{');
    const char *const start = brace ? brace + 1 : key;
    return idem_redis_slot((idem_bytes){ (const unsigned char *)start, strcspn(start, "}") });
}

bool idem_redis_call(redis_caller *caller, redis_call *calls, size_t count)
{
    static const redis_request_methods methods = {
        .write = write_call, .read = keep_reply, .read_error = keep_error, .fail = fail
    };
    redis_client *const client = caller->client;
    const int64_t now_ms = idem_redis_client_wake(client);
    const int64_t deadline_ms = caller->deadline_ms
                                    ? caller->deadline_ms
                                    : now_ms + client->poller.shared->options.timeout_ms;
    for (size_t i = 0; i < count && caller->failure.code == IDEM_OK; i++) {
        calls[i].caller = caller;
        calls[i].request = (redis_request){ .methods = &methods,
                                            .slot = caller->slot,
                                            .opened_ms = now_ms,
                                            .deadline_ms = deadline_ms };
        if (calls[i].key && client->routes.slot_count > 1)
            calls[i].request.slot = slot_of(calls[i].key);
        idem_redis_request_open(&client->requests, &calls[i].request);
        idem_redis_request_send(&calls[i].request);
        caller->open++;
    }
    idem_redis_client_run(client, &caller->open, now_ms);
    return caller->failure.code == IDEM_OK;
}

void idem_redis_calls_free(redis_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        freeReplyObject(calls[i].reply);
}

redis_node *idem_redis_call_probe(redis_caller *caller)
{
    const redis_routes *const routes = &caller->client->routes;
    if (routes->known)
        idem_redis_routes_node(routes, caller->slot)->probe.due_ms = 0;
    redis_call ping = { .words = REDIS_WORDS("PING") };
    idem_redis_call(caller, &ping, 1);
    idem_redis_calls_free(&ping, 1);
    return ping.node;
}

void idem_redis_call_primaries(redis_caller *caller, bool (*visit)(redis_caller *caller))
{
    const redis_routes *const routes = &caller->client->routes;
    if (!routes->known)
        idem_redis_call_probe(caller);
    bool seen[REDIS_NODES_MAX] = { false };
    for (unsigned slot = 0; slot < routes->slot_count && caller->failure.code == IDEM_OK; slot++) {
        if (seen[routes->slots[slot]])
            continue;
        seen[routes->slots[slot]] = true;
        caller->slot = slot;
        if (!visit(caller))
            return;
    }
}

bool idem_redis_call_blame(const redis_call *call)
{
    idem_redis_connection_blame(&call->node->connection, &call->caller->failure, "%s",
                                idem_redis_error_text(call->reply).message);
    return false;
}

idem_status idem_redis_caller_status(const redis_caller *caller, idem_error *error)
{
    if (error && caller->failure.code != IDEM_OK)
        *error = caller->failure;
    return (idem_status)caller->failure.code;
}

#include "store/redis/client/client.h"

#include "base/clock.h"
#include "base/common.h"
#include "store/redis/client/barrier.h"
#include "store/redis/client/poller.h"

#include <limits.h>
#include <unistd.h>

static void redirect(redis_client *client, redis_node *node, redis_request *request,
                     const redisReply *reply, const idem_error *cause)
{
    enum { REDIRECTS_AT_ONCE = 8 }; /* nodes that disagree pass a request back and forth */
    if (client->poller.shared->options.topology != REDIS_CLUSTER) {
        request->methods->fail(request,
                               "the Redis server is a cluster's node; use redis+cluster://");
        return;
    }
    redis_node *const target =
        idem_redis_routes_follow(&client->routes, &node->connection.address, reply, request->slot);
    if (!target || ++request->redirects % REDIRECTS_AT_ONCE == 0) {
        idem_redis_request_delay(request, cause);
        return;
    }
    request->asking = idem_redis_reply_is_error(reply, "ASK");
    idem_redis_request_move(request, &target->waiting, target);
}

static bool is_any_error(const redisReply *reply, const char *const codes[])
{
    while (*codes && !idem_redis_reply_is_error(reply, *codes))
        codes++;
    return *codes != NULL;
}

static void take_error(redis_client *client, redis_node *node, redis_request *request,
                       redisReply *reply)
{
    idem_error cause;
    idem_redis_connection_blame(&node->connection, &cause, "%s",
                                idem_redis_error_text(reply).message);
    if (is_any_error(reply, REDIS_WORDS("MOVED ", "ASK "))) {
        redirect(client, node, request, reply, &cause);
    } else if (is_any_error(reply, REDIS_WORDS("READONLY", "MASTERDOWN"))) {
        idem_redis_connection_fail(&node->connection, "it is a read-only replica");
        idem_redis_request_move(request, &node->waiting, node);
    } else if (is_any_error(reply, REDIS_WORDS("LOADING", "TRYAGAIN", "BUSY", "CLUSTERDOWN")) ||
               strstr(reply->str, "non local key")) { /* it expired in a slot that is moving */
        client->routes.suspect = true;
        idem_redis_request_delay(request, &cause);
    } else {
        request->methods->read_error(request, node, reply, &cause);
    }
}

static void take_probe_reply(redis_node *node, const redisReply *reply)
{
    const redis_info_value history = node->facts.replication.history;
    idem_redis_probe_read(&node->probe, &node->connection, &node->facts, reply);
    if (!TAILQ_EMPTY(&node->barrier.waiting) &&
        strcmp(history.text, node->facts.replication.history.text) != 0)
        idem_redis_connection_fail(&node->connection, "it is no longer the same primary");
}

static void take_reply(redis_connection *connection, redisReply *reply)
{
    redis_client *const client = IDEM_HOLDER(connection->poller, redis_client, poller);
    redis_node *const node = IDEM_HOLDER(connection, redis_node, connection);
    redis_request *const first = TAILQ_FIRST(&node->sent);
    if (node->probe.unanswered && connection->replies >= node->probe.first_command) {
        take_probe_reply(node, reply);
        return;
    }
    if (!first || connection->replies < first->command)
        return;
    if (reply->type == REDIS_REPLY_ERROR) {
        for (size_t left = first->sharers; left > 0; left--)
            take_error(client, node, TAILQ_FIRST(&node->sent), reply);
    } else if (!first->methods->read(first, node, reply)) {
        idem_redis_connection_fail(connection, "it gave an answer that makes no sense");
    }
    if (connection->state == REDIS_OPEN)
        connection->failures = 0;
}

/*
 * Callers wait for a server to come back, but only in the first timeout of an outage. After that,
 * each gets one fresh try.
 */
static bool is_hopeless(const redis_request *request, int64_t tried_ms, int64_t down_for_ms)
{
    return tried_ms >= request->opened_ms &&
           down_for_ms >= request->deadline_ms - request->opened_ms;
}

static void close_node(redis_client *client, redis_node *node, int64_t now_ms)
{
    redis_connection *const connection = &node->connection;
    idem_redis_connection_close(connection, false);
    idem_redis_connection_close(&node->barrier.connection, false);
    idem_redis_note_trouble(&client->requests, &connection->cause, now_ms);
    client->routes.suspect |= node->is_primary;
    if (connection->established)
        node->down_since_ms = 0;
    else if (node->down_since_ms == 0)
        node->down_since_ms = now_ms;

    /* With seeds, a fresh try includes asking them for another primary. */
    const bool is_single = client->poller.shared->options.topology == REDIS_SINGLE;
    const int64_t tried_ms =
        idem_min(connection->dialed_ms, is_single ? INT64_MAX : client->discovery.tried_ms);
    const bool gives_up = connection->refused || (client->poller.shared->opening && is_single);
    const bool is_down = !connection->established && (node->is_primary || connection->refused);

    redis_request *request;
    while ((request = TAILQ_FIRST(&node->barrier.waiting)))
        idem_redis_request_restart(request);
    while ((request = TAILQ_FIRST(&node->sent))) {
        request->doubtful |= request->writes;
        idem_redis_request_restart(request);
    }
    while ((request = TAILQ_FIRST(&node->waiting))) {
        if (is_down && (gives_up || is_hopeless(request, tried_ms, now_ms - node->down_since_ms)))
            request->methods->fail(request, connection->cause.message);
        else
            idem_redis_request_restart(request);
    }
}

static void expire(redis_client *client, redis_request *request, int64_t now_ms)
{
    redis_node *const node = request->node;
    /* Whatever follows it on that connection is stuck too. */
    const bool was_sent = node && request->queue == &node->sent;
    if (was_sent)
        idem_redis_connection_time_out(&node->connection);

    idem_error cause = client->requests.trouble;
    if (node && request->queue == &node->barrier.waiting)
        idem_redis_barrier_explain(node, &cause);
    else if (node)
        idem_redis_connection_explain(&node->connection, &cause);
    else if (!client->routes.known)
        idem_redis_discovery_explain(&client->discovery, &cause);
    else if (client->requests.trouble_ms < request->opened_ms)
        idem_error_set(&cause, IDEM_ERR_STORE, "Redis did not answer in time");
    if (was_sent)
        close_node(client, node, now_ms);
    idem_redis_note_trouble(&client->requests, &cause, now_ms);
    request->methods->fail(request, cause.message);
}

static void discover(redis_client *client, int64_t now_ms)
{
    redis_discovery *const discovery = &client->discovery;
    if (!idem_redis_discovery_process(discovery, TAILQ_FIRST(&client->requests.open), now_ms) ||
        client->routes.known)
        return;
    for (redis_request *request = TAILQ_FIRST(&client->requests.unrouted), *next; request;
         request = next) {
        next = TAILQ_NEXT(request, place);
        if (discovery->refused || client->poller.shared->opening ||
            is_hopeless(request, discovery->tried_ms, now_ms - discovery->failing_since_ms))
            request->methods->fail(request, discovery->failure.message);
    }
    discovery->refused = false;
}

static void route(redis_client *client, int64_t now_ms)
{
    redis_requests *const requests = &client->requests;
    redis_request *request;
    while (now_ms >= requests->delayed_to_ms && (request = TAILQ_FIRST(&requests->delayed)))
        idem_redis_request_send(request);
    if (!client->routes.known || now_ms < client->discovery.hold_until_ms)
        return;
    while ((request = TAILQ_FIRST(&requests->unrouted))) {
        redis_node *const node = idem_redis_routes_node(&client->routes, request->slot);
        idem_redis_request_move(request, &node->waiting, node);
    }
}

void idem_redis_client_process(redis_client *client, int64_t now_ms)
{
    const redis_routes *const routes = &client->routes;
    idem_redis_poller_expire(&client->poller, now_ms);
    for (size_t i = 0; i < routes->node_count; i++)
        if (routes->nodes[i]->connection.state == REDIS_BROKEN)
            close_node(client, routes->nodes[i], now_ms);
    redis_request *first;
    while ((first = TAILQ_FIRST(&client->requests.open)) && first->deadline_ms <= now_ms)
        expire(client, first, now_ms);
    if (client->poller.shared->options.topology != REDIS_SINGLE)
        discover(client, now_ms);
    route(client, now_ms);
    for (size_t i = 0; i < routes->node_count; i++) {
        idem_redis_node_process(routes->nodes[i], now_ms);
        idem_redis_barrier_process(routes->nodes[i], now_ms);
    }
    idem_redis_poller_register(&client->poller);
}

int idem_redis_client_timeout_ms(const redis_client *client, int64_t now_ms)
{
    const redis_requests *const requests = &client->requests;
    const redis_routes *const routes = &client->routes;
    const redis_request *const first = TAILQ_FIRST(&requests->open);
    if (!first)
        return -1;
    int64_t due_ms = idem_min(first->deadline_ms, idem_redis_poller_due_ms(&client->poller));
    due_ms = idem_min(due_ms, idem_redis_discovery_due_ms(&client->discovery, first));
    if (!TAILQ_EMPTY(&requests->delayed))
        due_ms = idem_min(due_ms, requests->delayed_to_ms);
    if (!TAILQ_EMPTY(&requests->unrouted) && routes->known)
        due_ms = idem_min(due_ms, client->discovery.hold_until_ms);
    for (size_t i = 0; i < routes->node_count; i++) {
        due_ms = idem_min(due_ms, idem_redis_node_due_ms(routes->nodes[i]));
        due_ms = idem_min(due_ms, idem_redis_barrier_due_ms(routes->nodes[i]));
    }
    return (int)idem_min(idem_max(due_ms - now_ms, 0), INT_MAX);
}

bool idem_redis_client_has_sent(const redis_client *client)
{
    const redis_request *request;
    TAILQ_FOREACH (request, &client->requests.open, by_deadline) {
        const redis_node *const node = request->node;
        if (!node || request->queue == &node->waiting || node->connection.state != REDIS_OPEN ||
            node->connection.output.bytes.size > 0)
            return false;
    }
    return true;
}

static int64_t wait_for(redis_client *client, int wait_ms, bool idle_ones_too)
{
    idem_redis_poller_wait(&client->poller, wait_ms, idle_ones_too);
    client->polled_ms = idem_now_ms();
    return client->polled_ms;
}

/* An answer that has long been waiting to be read is not overdue. */
int64_t idem_redis_client_wake(redis_client *client)
{
    const int64_t now_ms = idem_now_ms();
    return now_ms > client->polled_ms + 1 ? wait_for(client, 0, false) : now_ms;
}

void idem_redis_client_run(redis_client *client, const size_t *open, int64_t now_ms)
{
    idem_redis_client_process(client, now_ms);
    while (*open > 0) {
        now_ms = wait_for(client, idem_redis_client_timeout_ms(client, now_ms), false);
        idem_redis_client_process(client, now_ms);
    }
}

void idem_redis_client_poll(redis_client *client)
{
    idem_redis_client_process(client, wait_for(client, 0, true));
}

bool idem_redis_client_init(redis_client *client, redis_shared *shared)
{
    client->poller = (redis_poller){ .shared = shared, .epoll_fd = -1 };
    TAILQ_INIT(&client->requests.open);
    TAILQ_INIT(&client->requests.unrouted);
    TAILQ_INIT(&client->requests.delayed);
    client->discovery.routes = &client->routes;
    client->discovery.addresses = shared->seeds;
    return idem_redis_routes_init(&client->routes, &client->poller, take_reply);
}

void idem_redis_client_free(redis_client *client, bool inherited)
{
    idem_redis_discovery_free(&client->discovery, inherited);
    idem_redis_routes_free(&client->routes, inherited);
    idem_buffer_free(&client->poller.polled);
    if (client->poller.epoll_fd >= 0)
        close(client->poller.epoll_fd);
}

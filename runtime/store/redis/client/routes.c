#include "store/redis/client/routes.h"

#include "store/redis/client/barrier.h"

#include <stdlib.h>

enum { NO_NODE = UINT16_MAX };

/* CRC-16/XMODEM. */
unsigned idem_redis_slot(idem_bytes key)
{
    unsigned crc = 0;
    for (size_t i = 0; i < key.size; i++) {
        unsigned top = crc >> 8 ^ key.data[i];
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xffff;
    }
    return crc % REDIS_SLOTS;
}

static bool is_unused(const redis_node *node)
{
    return !node->is_primary && node->connection.state == REDIS_CLOSED &&
           node->barrier.connection.state == REDIS_CLOSED && TAILQ_EMPTY(&node->waiting);
}

static uint16_t spare_node(redis_routes *routes)
{
    for (size_t i = 0; i < routes->node_count; i++)
        if (is_unused(routes->nodes[i]))
            return (uint16_t)i;
    const size_t count = routes->node_count;
    redis_node **const nodes =
        count < REDIS_NODES_MAX ? reallocarray(routes->nodes, count + 1, sizeof *nodes) : NULL;
    if (!nodes)
        return NO_NODE;
    routes->nodes = nodes;
    nodes[count] = calloc(1, sizeof **nodes);
    return nodes[count] ? (uint16_t)routes->node_count++ : NO_NODE;
}

static uint16_t node_at(redis_routes *routes, const redis_address *address)
{
    for (size_t i = 0; i < routes->node_count; i++)
        if (idem_redis_address_equal(&routes->nodes[i]->connection.address, address))
            return (uint16_t)i;
    const uint16_t index = spare_node(routes);
    if (index == NO_NODE)
        return NO_NODE;
    redis_node *const node = routes->nodes[index];
    *node = (redis_node){ .connection.closures = node->connection.closures };
    idem_redis_connection_init(&node->connection, routes->poller, address, routes->handle);
    idem_redis_connection_init(&node->barrier.connection, routes->poller, address,
                               idem_redis_barrier_read);
    TAILQ_INIT(&node->waiting);
    TAILQ_INIT(&node->sent);
    TAILQ_INIT(&node->barrier.waiting);
    return index;
}

/* A new primary is dialed at once, since descriptors may have run out by the time it is needed. */
static redis_node *assign(redis_routes *routes, const redis_address *address, size_t first,
                          size_t last)
{
    const uint16_t index = node_at(routes, address);
    if (index == NO_NODE)
        return NULL;
    for (size_t slot = first; slot <= last; slot++)
        routes->slots[slot] = index;
    redis_node *const node = routes->nodes[index];
    node->dials_early |= !node->is_primary && node->connection.state == REDIS_CLOSED;
    node->is_primary = true;
    return node;
}

/* An old primary may go on taking writes for a while, so nothing more is sent to it. */
static void retire_old_primaries(redis_routes *routes)
{
    bool serves[REDIS_NODES_MAX] = { false };
    for (size_t slot = 0; slot < routes->slot_count; slot++)
        serves[routes->slots[slot]] = true;
    for (size_t i = 0; i < routes->node_count; i++) {
        redis_node *const node = routes->nodes[i];
        if (node->is_primary && !serves[i]) {
            idem_redis_connection_fail(&node->connection, "it is no longer a primary");
            node->dials_early = false;
            while (!TAILQ_EMPTY(&node->waiting))
                idem_redis_request_restart(TAILQ_FIRST(&node->waiting));
        }
        node->is_primary = serves[i];
    }
    routes->known = true;
}

redis_node *idem_redis_routes_set_primary(redis_routes *routes, const redis_address *address)
{
    redis_node *const node = assign(routes, address, 0, 0);
    if (node)
        retire_old_primaries(routes);
    return node;
}

bool idem_redis_routes_init(redis_routes *routes, redis_poller *poller, redis_reply_handler *handle)
{
    const redis_options *const options = &poller->shared->options;
    *routes = (redis_routes){ .poller = poller,
                              .handle = handle,
                              .slot_count = options->topology == REDIS_CLUSTER ? REDIS_SLOTS : 1 };
    routes->slots = calloc(routes->slot_count, sizeof *routes->slots);
    return routes->slots && (options->topology != REDIS_SINGLE ||
                             idem_redis_routes_set_primary(routes, &options->seeds.items[0]));
}

void idem_redis_routes_free(redis_routes *routes, bool inherited)
{
    for (size_t i = 0; i < routes->node_count; i++) {
        idem_redis_connection_close(&routes->nodes[i]->connection, inherited);
        idem_redis_connection_close(&routes->nodes[i]->barrier.connection, inherited);
        free(routes->nodes[i]);
    }
    free(routes->nodes);
    free(routes->slots);
}

/*
 * A node is its endpoint, its port, its id and further names. No endpoint means the host that gave
 * the answer. "?" means one that is not known, which may well be another.
 */
static bool read_node(redis_address *address, const redis_address *from, const redisReply *node)
{
    const redisReply *const endpoint = idem_redis_reply_at(node, 0, REDIS_REPLY_STRING);
    const redisReply *const port = idem_redis_reply_at(node, 1, REDIS_REPLY_INTEGER);
    const char *host = endpoint && *endpoint->str ? endpoint->str : from->host;
    if (strcmp(host, "?") == 0)
        host = idem_redis_reply_field(idem_redis_reply_at(node, 3, REDIS_REPLY_ARRAY), "ip");
    return port && *host && idem_redis_address_set(address, host, port->integer);
}

/* A range is its first slot, its last, its primary, and then its replicas. */
static const char *read_range(redis_routes *routes, const redis_address *from,
                              const redisReply *range, redis_addresses *nodes)
{
    const redisReply *const first = idem_redis_reply_at(range, 0, REDIS_REPLY_INTEGER);
    const redisReply *const last = idem_redis_reply_at(range, 1, REDIS_REPLY_INTEGER);
    redis_address address;
    if (!first || !last || first->integer < 0 || last->integer < 0 || last->integer >= REDIS_SLOTS)
        return "its answer to CLUSTER SLOTS makes no sense";
    if (!read_node(&address, from, idem_redis_reply_at(range, 2, REDIS_REPLY_ARRAY)))
        return "it gives no address for a primary; set cluster-announce-hostname on each node";
    if (!assign(routes, &address, (size_t)first->integer, (size_t)last->integer))
        return "out of memory";
    for (size_t i = 2; i < range->elements; i++)
        if (read_node(&address, from, range->element[i]))
            idem_redis_addresses_add(nodes, &address);
    return NULL;
}

/* A slot that no node serves keeps its last one, which then says so. */
const char *idem_redis_routes_read_slots(redis_routes *routes, const redis_address *from,
                                         const redisReply *reply, redis_addresses *nodes)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements == 0)
        return "it knows of no node that serves slots";
    const char *problem = NULL;
    for (size_t i = 0; i < reply->elements && !problem; i++)
        problem = read_range(routes, from, reply->element[i], nodes);
    if (!problem)
        retire_old_primaries(routes);
    return problem;
}

/* The error is "MOVED 3999 10.0.0.7:6381". */
redis_node *idem_redis_routes_follow(redis_routes *routes, const redis_address *from,
                                     const redisReply *error, unsigned slot)
{
    const bool for_good = idem_redis_reply_is_error(error, "MOVED");
    routes->suspect |= for_good;
    const char *const last_word = strrchr(error->str, ' ');
    redis_address address;
    if (!last_word || !idem_redis_address_parse(&address, last_word + 1))
        return NULL;
    if (strcmp(address.host, "?") == 0)
        return NULL;
    if (!*address.host)
        memcpy(address.host, from->host, sizeof address.host);
    if (for_good)
        return assign(routes, &address, slot, slot);
    const uint16_t index = node_at(routes, &address);
    return index == NO_NODE ? NULL : routes->nodes[index];
}

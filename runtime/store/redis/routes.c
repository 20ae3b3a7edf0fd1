#include "store/redis/routes.h"

#include "store/redis/engine.h"
#include "store/redis/replies.h"
#include "store/url.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINKS_MAX = 4096, NO_LINK = UINT16_MAX };

static bool is_unused(const redis_link *link)
{
    return !link->is_primary && link->state == REDIS_LINK_CLOSED && TAILQ_EMPTY(&link->waiting);
}

static uint16_t add_link(redis_routes *routes)
{
    for (size_t i = 0; i < routes->link_count; i++) {
        if (is_unused(routes->links[i])) {
            idem_redis_link_reset(routes->links[i], false);
            return (uint16_t)i;
        }
    }
    if (routes->link_count == LINKS_MAX)
        return NO_LINK;
    redis_link **const links = reallocarray(routes->links, routes->link_count + 1, sizeof *links);
    if (!links)
        return NO_LINK;
    routes->links = links;
    redis_link *const link = malloc(sizeof *link);
    if (!link)
        return NO_LINK;
    idem_redis_link_init(link, routes->guide.store, routes->guide.connection,
                         idem_redis_take_reply);
    links[routes->link_count] = link;
    return (uint16_t)routes->link_count++;
}

static uint16_t link_to(redis_routes *routes, const redis_address *address, bool is_primary)
{
    uint16_t index = 0;
    while (index < routes->link_count &&
           !idem_redis_address_equal(&routes->links[index]->address, address))
        index++;
    if (index == routes->link_count)
        index = add_link(routes);
    if (index != NO_LINK) {
        routes->links[index]->address = *address;
        routes->links[index]->is_primary |= is_primary;
    }
    return index;
}

bool idem_redis_routes_init(redis_routes *routes, const redis_store *store,
                            redis_connection *connection)
{
    idem_redis_link_init(&routes->guide, store, connection, idem_redis_routes_learn);
    if (store->config.topology == REDIS_SINGLE) {
        routes->known = link_to(routes, &store->config.seeds.items[0], true) != NO_LINK;
        return routes->known;
    }
    routes->guides = store->guides;
    routes->guide_index = *store->good_guide;
    if (store->config.topology == REDIS_CLUSTER)
        routes->slots = calloc(REDIS_SLOTS, sizeof *routes->slots);
    return store->config.topology != REDIS_CLUSTER || routes->slots;
}

void idem_redis_routes_free(redis_routes *routes, bool inherited)
{
    idem_redis_link_reset(&routes->guide, inherited);
    for (size_t i = 0; i < routes->link_count; i++) {
        idem_redis_link_reset(routes->links[i], inherited);
        free(routes->links[i]);
    }
    free(routes->links);
    free(routes->slots);
}

/* A node that does not know its own address leaves it out, and means the one it was reached at. */
static bool read_address(redis_address *address, const redis_link *from, const char *host,
                         long long port)
{
    const bool given = host && *host && strcmp(host, "?") != 0;
    return idem_redis_address_set(address, given ? host : from->address.host, port);
}

/* The error is "MOVED 3999 10.0.0.7:6381", with no brackets around an IPv6 address. */
redis_link *idem_redis_routes_follow(redis_routes *routes, const redis_link *from,
                                     const char *error, unsigned slot, bool for_good)
{
    redis_address_text target;
    const char *const last_word = strrchr(error, ' ');
    snprintf(target.text, sizeof target.text, "%s", last_word ? last_word + 1 : "");
    char *const colon = strrchr(target.text, ':');
    uint64_t port;
    if (!colon || !idem_url_number(colon + 1, UINT16_MAX, &port))
        return NULL;
    *colon = '\0';
    redis_address address;
    if (!read_address(&address, from, target.text, (long long)port))
        return NULL;
    const uint16_t index = link_to(routes, &address, for_good);
    if (index == NO_LINK)
        return NULL;
    if (for_good) {
        routes->slots[slot] = index;
        routes->suspect = true;
    }
    return routes->links[index];
}

void idem_redis_routes_ask(redis_routes *routes)
{
    const char *const service = routes->guide.store->config.service;
    idem_redis_put_words(
        &routes->guide.output,
        routes->slots ? (const char *[]){ "CLUSTER", "SLOTS", NULL }
                      : (const char *[]){ "SENTINEL", "get-master-addr-by-name", service, NULL });
}

static bool learn_primary(redis_routes *routes, const redisReply *reply)
{
    const redisReply *const host = idem_redis_reply_at(reply, 0, REDIS_REPLY_STRING);
    const redisReply *const port_text = idem_redis_reply_at(reply, 1, REDIS_REPLY_STRING);
    uint64_t port;
    redis_address address;
    if (!host || !port_text || !idem_url_number(port_text->str, UINT16_MAX, &port) ||
        !read_address(&address, &routes->guide, host->str, (long long)port))
        return false;
    const uint16_t index = link_to(routes, &address, true);
    if (index == NO_LINK)
        return false;
    routes->changed |= index != routes->primary;
    routes->primary = index;
    return true;
}

static bool read_node(redis_address *address, const redis_link *from, const redisReply *node)
{
    const redisReply *const host = idem_redis_reply_at(node, 0, REDIS_REPLY_STRING);
    const redisReply *const port = idem_redis_reply_at(node, 1, REDIS_REPLY_INTEGER);
    return port && read_address(address, from, host ? host->str : NULL, port->integer);
}

/* A range is its first slot, its last, its primary, and then its replicas. */
static bool learn_range(redis_routes *routes, const redisReply *range, redis_addresses *nodes)
{
    const redisReply *const first = idem_redis_reply_at(range, 0, REDIS_REPLY_INTEGER);
    const redisReply *const last = idem_redis_reply_at(range, 1, REDIS_REPLY_INTEGER);
    redis_address address;
    if (!first || !last || first->integer < 0 || last->integer >= REDIS_SLOTS ||
        !read_node(&address, &routes->guide, idem_redis_reply_at(range, 2, REDIS_REPLY_ARRAY)))
        return false;
    const uint16_t index = link_to(routes, &address, true);
    if (index == NO_LINK)
        return false;
    for (long long slot = first->integer; slot <= last->integer; slot++) {
        routes->changed |= routes->slots[slot] != index;
        routes->slots[slot] = index;
    }
    for (size_t i = 2; i < range->elements; i++)
        if (read_node(&address, &routes->guide, range->element[i]))
            idem_redis_addresses_add(nodes, &address);
    return true;
}

/* A slot that no node serves keeps its last link, whose server then says so. */
static bool learn_slots(redis_routes *routes, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements == 0)
        return false;
    redis_addresses nodes = routes->guide.store->config.seeds;
    for (size_t i = 0; i < reply->elements; i++)
        if (!learn_range(routes, reply->element[i], &nodes))
            return false;
    routes->guides = nodes;
    return true;
}

/* An old primary may go on taking writes for a while, so nothing more is sent to it. */
static void retire_old_primaries(redis_routes *routes)
{
    bool serves[LINKS_MAX] = { false };
    for (unsigned slot = 0; slot < (routes->slots ? REDIS_SLOTS : 1); slot++)
        serves[routes->slots ? routes->slots[slot] : routes->primary] = true;
    for (size_t i = 0; i < routes->link_count; i++) {
        redis_link *const link = routes->links[i];
        if (link->is_primary && !serves[i])
            idem_redis_link_fail(link, "it is no longer a primary");
        link->is_primary = serves[i];
    }
}

void idem_redis_routes_learn(redis_link *guide, const redisReply *reply)
{
    redis_routes *const routes = &guide->connection->routes;
    const bool cluster = routes->slots != NULL;
    if (idem_redis_reply_is_error(reply, "NOAUTH")) {
        idem_redis_link_refuse(guide, "it needs a password, and the URL has %s",
                               cluster ? "none" : "no sentinel_password");
    } else if (reply->type == REDIS_REPLY_ERROR) {
        idem_redis_link_fail(guide, "cannot ask it for the %s: %.*s",
                             cluster ? "cluster's slots" : "primary",
                             idem_redis_error_length(reply), reply->str);
    } else if (!routes->asked ||
               !(cluster ? learn_slots(routes, reply) : learn_primary(routes, reply))) {
        idem_redis_link_fail(guide, cluster ? "it knows of no node that serves slots"
                                            : "it knows no primary by the name in the URL");
    } else {
        retire_old_primaries(routes);
        routes->known = routes->answered = true;
    }
}

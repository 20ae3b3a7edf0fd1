#include "store/redis/client/discovery.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"

#include <stdlib.h>

enum {
    /* Nothing tells a Sentinel's old primary, or its clients, that it has been replaced. */
    ROUND_MS = 200,
    TRUST_MS = 250, /* past this, requests wait for the next answer */
    HOLD_MS = 50,   /* but no longer than this */
    OPINION_MS = 500,
    TROUBLED_ROUND_MS = 100,
    FIRST_NODES_ASKED = 3, /* so that a node that hangs delays nothing */
};

struct redis_seed {
    redis_connection connection;
    redis_discovery *discovery;
    enum { IDLE, DIALING, ASKED } step;
    bool failed;
    int64_t asked_ms;
    redis_opinion opinion, draft; /* a Sentinel's */
};

static const redis_options *options_of(const redis_discovery *discovery)
{
    return &discovery->routes->poller->shared->options;
}

static bool is_about_deposed(const redis_seed *seed, const redis_roster *roster)
{
    const redis_replica *const deposed = idem_redis_roster_deposed(roster);
    return seed && deposed &&
           idem_redis_address_equal(&seed->connection.address, &deposed->address);
}

static void follow_sentinels(redis_discovery *discovery, redis_seed *latest)
{
    latest->opinion = latest->draft;
    latest->opinion.asked_ms = latest->asked_ms;
    const int64_t since_ms = idem_min(idem_now_ms() - OPINION_MS, latest->asked_ms);
    const redis_opinion *opinions[REDIS_ADDRESSES_MAX] = { &latest->opinion };
    size_t count = 1;
    for (size_t i = 0; i < discovery->seed_count; i++) {
        const redis_seed *const seed = discovery->seeds[i];
        if (seed && seed != latest && seed->opinion.asked_ms >= idem_max(since_ms, 1))
            opinions[count++] = &seed->opinion;
    }

    redis_routes *const routes = discovery->routes;
    const redis_address primary = *idem_redis_sentinels_primary(
        opinions, count,
        routes->known ? &idem_redis_routes_node(routes, 0)->connection.address : NULL);
    redis_node *const node = idem_redis_routes_set_primary(routes, &primary);
    if (!node) {
        idem_redis_connection_fail(&latest->connection, "out of memory");
        return;
    }
    redis_roster *const roster = &node->facts.roster;
    idem_redis_sentinels_roster(opinions, count, &primary, roster);
    roster->excused_until_ms = since_ms + 2 * OPINION_MS;
    if (!is_about_deposed(discovery->deposed, roster))
        roster->deposed_until_ms = 0;
}

/* One that has followed the primary, and been promoted since, has that history as its second. */
static void check_deposed(redis_discovery *discovery, redis_seed *seed, const redisReply *reply)
{
    redis_facts *const facts = &idem_redis_routes_node(discovery->routes, 0)->facts;
    const char *const history = facts->replication.history.text;
    const bool is_deposed = reply->str && *history && !strstr(reply->str, history) &&
                            idem_redis_info_is(reply->str, "role", "master");
    if (is_about_deposed(seed, &facts->roster))
        facts->roster.deposed_until_ms = is_deposed ? seed->asked_ms + OPINION_MS : 0;
    seed->step = IDLE;
}

static void read_slots(redis_discovery *discovery, redis_connection *connection,
                       const redisReply *reply)
{
    redis_addresses nodes = options_of(discovery)->seeds;
    const char *const problem =
        idem_redis_routes_read_slots(discovery->routes, &connection->address, reply, &nodes);
    if (reply->type == REDIS_REPLY_ERROR)
        idem_redis_connection_fail(connection, "cannot ask it for the cluster's slots: %s",
                                   idem_redis_error_text(reply).message);
    else if (problem)
        idem_redis_connection_fail(connection, "%s", problem);
    else
        discovery->addresses = nodes;
}

static void take_reply(redis_connection *connection, redisReply *reply)
{
    redis_seed *const seed = IDEM_HOLDER(connection, redis_seed, connection);
    redis_discovery *const discovery = seed->discovery;
    if (idem_redis_connection_is_rejected(connection, reply))
        return;
    if (seed == discovery->deposed) {
        check_deposed(discovery, seed, reply);
        return;
    }
    /* A late word on the slots must not undo a newer one. */
    if (!connection->to_sentinel && seed->asked_ms >= discovery->answered_ms)
        read_slots(discovery, connection, reply);
    else if (connection->to_sentinel &&
             idem_redis_sentinel_read(connection, reply, &seed->draft, &discovery->addresses))
        follow_sentinels(discovery, seed);
    if (!idem_redis_connection_is_idle(connection))
        return;
    connection->established = true;
    seed->step = IDLE;
    seed->failed = discovery->refused = false;
    discovery->answered_ms = idem_max(discovery->answered_ms, seed->asked_ms);
    discovery->tried_ms = idem_max(discovery->tried_ms, seed->asked_ms);
    discovery->hold_until_ms = discovery->failing_since_ms = 0;
}

/* Returns false if that seed is still busy with an earlier question. */
static bool ask(redis_discovery *discovery, redis_seed **place, const redis_address *address,
                int64_t now_ms)
{
    if (!*place)
        *place = calloc(1, sizeof **place);
    redis_seed *const seed = *place;
    if (!seed || seed->step != IDLE)
        return false;
    redis_connection *const connection = &seed->connection;
    if (!idem_redis_address_equal(&connection->address, address)) {
        idem_redis_connection_close(connection, false);
        *seed = (redis_seed){ .discovery = discovery };
        idem_redis_connection_init(connection, discovery->routes->poller, address, take_reply);
        connection->to_sentinel =
            options_of(discovery)->topology == REDIS_SENTINEL && seed != discovery->deposed;
    }
    seed->step = DIALING;
    seed->asked_ms = now_ms;
    if (connection->state == REDIS_CLOSED)
        idem_redis_connection_dial(connection, now_ms);
    return true;
}

/* Every Sentinel is asked. A cluster's nodes take turns, since one may be cut off from the rest. */
static void start_round(redis_discovery *discovery, int64_t now_ms)
{
    const size_t count = discovery->addresses.count;
    size_t wanted = discovery->routes->known ? 1 : FIRST_NODES_ASKED;
    if (options_of(discovery)->topology == REDIS_SENTINEL) {
        wanted = count;
        if (discovery->answered_ms >= discovery->round_ms &&
            now_ms > discovery->answered_ms + TRUST_MS)
            discovery->hold_until_ms = now_ms + HOLD_MS;
    }
    discovery->round_ms = now_ms;
    discovery->routes->suspect = false;
    for (size_t i = 0; i < count && wanted > 0; i++) {
        const size_t turn = discovery->turn++ % count;
        wanted -=
            ask(discovery, &discovery->seeds[turn], &discovery->addresses.items[turn], now_ms);
        if (discovery->seeds[turn] && turn >= discovery->seed_count)
            discovery->seed_count = turn + 1;
    }
    const redis_replica *const deposed =
        discovery->routes->known
            ? idem_redis_roster_deposed(&idem_redis_routes_node(discovery->routes, 0)->facts.roster)
            : NULL;
    if (deposed)
        ask(discovery, &discovery->deposed, &deposed->address, now_ms);
}

/* Returns whether no other seed works. */
static bool note_failure(redis_discovery *discovery, redis_seed *seed, int64_t now_ms)
{
    seed->step = IDLE;
    if (seed == discovery->deposed)
        return false;
    seed->failed = true;
    discovery->tried_ms = idem_max(discovery->tried_ms, seed->asked_ms);
    /* Of several failures, a refusal says most. */
    if (seed->connection.refused || !discovery->refused)
        discovery->failure = seed->connection.cause;
    discovery->refused |= seed->connection.refused;
    for (size_t i = 0; i < discovery->addresses.count; i++)
        if (!discovery->seeds[i] || !discovery->seeds[i]->failed)
            return false;
    if (discovery->failing_since_ms == 0)
        discovery->failing_since_ms = now_ms;
    discovery->hold_until_ms = 0;
    return true;
}

static bool process_seed(redis_discovery *discovery, redis_seed *seed, int64_t now_ms)
{
    redis_connection *const connection = &seed->connection;
    if (connection->state == REDIS_OPEN && seed->step == DIALING) {
        seed->step = ASKED;
        if (connection->to_sentinel)
            idem_redis_sentinel_ask(connection);
        else if (seed == discovery->deposed)
            idem_redis_put_words(&connection->output, REDIS_WORDS("INFO", "replication"));
        else
            idem_redis_put_words(&connection->output, REDIS_WORDS("CLUSTER", "SLOTS"));
        idem_redis_connection_ask(connection, now_ms);
    }
    if (connection->state != REDIS_BROKEN && (connection->to_sentinel || seed->step != IDLE))
        return false;
    idem_redis_connection_close(connection, false);
    if (seed->step == IDLE)
        return false;
    if (connection->dialed_ms >= seed->asked_ms)
        return note_failure(discovery, seed, now_ms);
    /* A connection that was kept since an earlier round may just have been closed as idle. */
    seed->step = DIALING;
    seed->asked_ms = now_ms;
    idem_redis_connection_dial(connection, now_ms);
    return false;
}

bool idem_redis_discovery_process(redis_discovery *discovery, const redis_request *first,
                                  int64_t now_ms)
{
    if (now_ms >= idem_redis_discovery_due_ms(discovery, first))
        start_round(discovery, now_ms);
    bool all_failed = discovery->deposed && process_seed(discovery, discovery->deposed, now_ms);
    for (size_t i = 0; i < discovery->seed_count; i++)
        all_failed |= discovery->seeds[i] && process_seed(discovery, discovery->seeds[i], now_ms);
    return all_failed;
}

int64_t idem_redis_discovery_due_ms(const redis_discovery *discovery, const redis_request *first)
{
    const redis_topology topology = options_of(discovery)->topology;
    if (topology == REDIS_SINGLE || !first)
        return INT64_MAX;
    if (!discovery->routes->known || discovery->routes->suspect)
        return discovery->round_ms + TROUBLED_ROUND_MS;
    /* A cluster redirects, so it is asked only when a request is kept waiting. */
    return ROUND_MS +
           idem_max(discovery->round_ms, topology == REDIS_CLUSTER ? first->opened_ms : 0);
}

void idem_redis_discovery_explain(const redis_discovery *discovery, idem_error *error)
{
    if (discovery->failure.code != IDEM_OK)
        *error = discovery->failure;
    else if (discovery->seeds[0])
        idem_redis_connection_explain(&discovery->seeds[0]->connection, error);
    else
        idem_error_no_memory(error);
}

static void free_seed(redis_seed *seed, bool inherited)
{
    if (seed)
        idem_redis_connection_close(&seed->connection, inherited);
    free(seed);
}

void idem_redis_discovery_free(redis_discovery *discovery, bool inherited)
{
    for (size_t i = 0; i < discovery->seed_count; i++)
        free_seed(discovery->seeds[i], inherited);
    free_seed(discovery->deposed, inherited);
}

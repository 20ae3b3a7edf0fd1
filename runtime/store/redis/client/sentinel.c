#include "store/redis/client/sentinel.h"

#include <stdio.h>
#include <stdlib.h>

/* Each question's distance from the last. The primary comes last, so the rest is not newer. */
enum { PRIMARY, REPLICAS, SENTINELS, ID };

void idem_redis_sentinel_ask(redis_connection *connection)
{
    const redis_options *const options = &connection->poller->shared->options;
    redis_output *const output = &connection->output;
    if (options->all_replicas) {
        idem_redis_put_words(output, REDIS_WORDS("SENTINEL", "myid"));
        idem_redis_put_words(output, REDIS_WORDS("SENTINEL", "sentinels", options->service));
        idem_redis_put_words(output, REDIS_WORDS("SENTINEL", "replicas", options->service));
    }
    idem_redis_put_words(output,
                         REDIS_WORDS("SENTINEL", "get-master-addr-by-name", options->service));
}

static bool read_instance(redis_address *address, const redisReply *instance)
{
    return idem_redis_address_read(address, idem_redis_reply_field(instance, "ip"),
                                   idem_redis_reply_field(instance, "port"));
}

static long long number_in(const redisReply *instance, const char *name)
{
    return strtoll(idem_redis_reply_field(instance, name), NULL, 10);
}

static redis_excuse excuse_of(const redisReply *replica)
{
    enum { INFO_AGE_MAX_MS = 5000 }; /* of what a Sentinel goes by when it promotes */
    const char *const flags = idem_redis_reply_field(replica, "flags");
    if (strstr(flags, "s_down") ||
        strcmp(idem_redis_reply_field(replica, "slave-priority"), "0") == 0)
        return REDIS_EXCLUDED;
    /* It has never seen this one as a replica. That is up to 10 seconds old, so it is checked. */
    if (strcmp(idem_redis_reply_field(replica, "master-host"), "?") == 0)
        return strstr(flags, "disconnected") ? REDIS_DETACHED : REDIS_DEPOSED;
    const long long link_down_ms = number_in(replica, "master-link-down-time");
    if (link_down_ms < 0)
        return REDIS_NEW;
    /* It promotes none that has been cut off for ten times as long as it takes to be down. */
    return (link_down_ms - INFO_AGE_MAX_MS) / 10 > number_in(replica, "down-after-milliseconds")
               ? REDIS_DETACHED
               : REDIS_NO_EXCUSE;
}

static void read_replicas(redis_roster *roster, const redisReply *replicas)
{
    roster->count = 0;
    roster->overflowed = false;
    for (size_t i = 0; i < replicas->elements; i++) {
        redis_replica replica = { .excuse = excuse_of(replicas->element[i]) };
        if (read_instance(&replica.address, replicas->element[i]))
            idem_redis_roster_add(roster, &replica);
    }
}

static void read_sentinels(redis_addresses *sentinels, const redis_addresses *seeds,
                           const redisReply *others)
{
    if (sentinels->count == REDIS_ADDRESSES_MAX) /* with old addresses of some that have moved */
        *sentinels = *seeds;
    redis_address address;
    for (size_t i = 0; i < others->elements && seeds->count <= others->elements; i++)
        if (read_instance(&address, others->element[i]))
            idem_redis_addresses_add(sentinels, &address);
}

static void read_view(redis_connection *connection, const redisReply *reply, redis_opinion *opinion,
                      redis_addresses *sentinels)
{
    const uint64_t question = connection->output.commands - connection->replies;
    if (question == ID && reply->type == REDIS_REPLY_STRING) {
        snprintf(opinion->id.text, sizeof opinion->id.text, "%s", reply->str);
    } else if (question == SENTINELS && reply->type == REDIS_REPLY_ARRAY) {
        opinion->sentinels = reply->elements + 1;
        read_sentinels(sentinels, &connection->poller->shared->options.seeds, reply);
    } else if (question == REPLICAS && reply->type == REDIS_REPLY_ARRAY) {
        read_replicas(&opinion->roster, reply);
    } else if (idem_redis_reply_is_error(reply, "NOPERM")) {
        idem_redis_connection_refuse(
            connection, "it does not say which replicas could be promoted. Allow its user "
                        "+sentinel|myid +sentinel|sentinels +sentinel|replicas, or add "
                        "?durability=relaxed to the URL to accept lost records");
    } else {
        idem_redis_connection_fail(connection, "it knows no primary by the name in the URL");
    }
}

bool idem_redis_sentinel_read(redis_connection *connection, const redisReply *reply,
                              redis_opinion *opinion, redis_addresses *sentinels)
{
    if (!idem_redis_connection_is_idle(connection)) {
        read_view(connection, reply, opinion, sentinels);
        return false;
    }
    const redisReply *const host = idem_redis_reply_at(reply, 0, REDIS_REPLY_STRING);
    const redisReply *const port = idem_redis_reply_at(reply, 1, REDIS_REPLY_STRING);
    if (reply->type == REDIS_REPLY_ERROR)
        idem_redis_connection_fail(connection, "cannot ask it for the primary: %s",
                                   idem_redis_error_text(reply).message);
    else if (!host || !port || !idem_redis_address_read(&opinion->primary, host->str, port->str))
        idem_redis_connection_fail(connection, "it knows no primary by the name in the URL");
    return connection->state == REDIS_OPEN;
}

/* Whether this opinion names the primary, and no earlier one comes from the same Sentinel. */
static bool backs(const redis_opinion *const opinions[], size_t index, const redis_address *primary)
{
    const char *const id = opinions[index]->id.text;
    for (size_t i = 0; *id && i < index; i++)
        if (strcmp(opinions[i]->id.text, id) == 0)
            return false;
    return idem_redis_address_equal(&opinions[index]->primary, primary);
}

static size_t votes_for(const redis_opinion *const opinions[], size_t count,
                        const redis_address *primary)
{
    size_t votes = 0;
    for (size_t i = 0; i < count; i++)
        votes += backs(opinions, i, primary);
    return votes;
}

const redis_address *idem_redis_sentinels_primary(const redis_opinion *const opinions[],
                                                  size_t count, const redis_address *current)
{
    const redis_address *best = current ? current : &opinions[0]->primary;
    for (size_t i = 0; i < count; i++)
        if (votes_for(opinions, count, &opinions[i]->primary) > votes_for(opinions, count, best))
            best = &opinions[i]->primary;
    return best;
}

static size_t votes_to_excuse(const redis_opinion *const opinions[], size_t count,
                              const redis_address *primary, const redis_replica *replica)
{
    size_t votes = 0;
    for (size_t i = 0; i < count; i++) {
        const redis_roster *const roster = &opinions[i]->roster;
        const size_t place = idem_redis_roster_find(roster, &replica->address);
        votes += backs(opinions, i, primary) && place < roster->count &&
                 roster->replicas[place].excuse >= replica->excuse;
    }
    return votes;
}

/* A Sentinel that is cut off with an old primary sees every replica as down, but is outvoted. */
void idem_redis_sentinels_roster(const redis_opinion *const opinions[], size_t count,
                                 const redis_address *primary, redis_roster *roster)
{
    size_t sentinels = votes_for(opinions, count, primary);
    for (size_t i = 0; i < count; i++)
        if (opinions[i]->sentinels > sentinels)
            sentinels = opinions[i]->sentinels;
    roster->count = 0;
    roster->overflowed = false;
    for (size_t i = 0; i < count; i++) {
        const redis_roster *const known = &opinions[i]->roster;
        if (!backs(opinions, i, primary))
            continue;
        roster->overflowed |= known->overflowed;
        for (size_t place = 0; place < known->count; place++) {
            redis_replica replica = { known->replicas[place].address, .excuse = REDIS_EXCLUDED };
            while (replica.excuse != REDIS_NO_EXCUSE &&
                   votes_to_excuse(opinions, count, primary, &replica) <= sentinels / 2)
                replica.excuse--;
            if (!idem_redis_address_equal(&replica.address, primary)) /* as in a failover */
                idem_redis_roster_add(roster, &replica);
        }
    }
}

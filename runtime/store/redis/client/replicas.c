#include "store/redis/client/replicas.h"

#include "base/clock.h"
#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>

size_t idem_redis_roster_find(const redis_roster *roster, const redis_address *address)
{
    size_t i = 0;
    while (i < roster->count && !idem_redis_address_equal(&roster->replicas[i].address, address))
        i++;
    return i;
}

void idem_redis_roster_add(redis_roster *roster, const redis_replica *replica)
{
    if (idem_redis_roster_find(roster, &replica->address) < roster->count)
        return;
    if (roster->count < REDIS_REPLICAS_MAX)
        roster->replicas[roster->count++] = *replica;
    else
        roster->overflowed = true;
}

const redis_replica *idem_redis_roster_deposed(const redis_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (roster->replicas[i].excuse == REDIS_DEPOSED)
            return &roster->replicas[i];
    return NULL;
}

/* A line is "ID HOST:PORT@BUS FLAGS PRIMARY ...". Only a majority's "fail" lacks a '?'. */
void idem_redis_roster_read_nodes(redis_roster *roster, const char *nodes, int64_t now_ms)
{
    enum { ID_LENGTH = 40, TRUST_MS = 2000 };
    const char *own = strstr(nodes, " myself,");
    while (own && own > nodes && own[-1] != '\n')
        own--;
    roster->count = 0;
    roster->overflowed = false;
    roster->excused_until_ms = now_ms + TRUST_MS;
    for (const char *line = nodes; own && *line; line += strspn(line, "\r\n")) {
        char start[512];
        const size_t length = strcspn(line, "\r\n");
        snprintf(start, sizeof start, "%.*s", (int)length, line);
        line += length;

        char flags[64];
        char primary[ID_LENGTH + 1];
        redis_replica replica = { 0 };
        if (sscanf(start, "%40s %*s %63s %40s", replica.id, flags, primary) != 3 ||
            strncmp(primary, own, ID_LENGTH) != 0 ||
            !idem_redis_address_parse(&replica.address, start + ID_LENGTH + 1))
            continue;
        if (strstr(flags, ",fail") && !strstr(flags, ",fail?"))
            replica.excuse = REDIS_EXCLUDED;
        idem_redis_roster_add(roster, &replica);
    }
}

/* A replica that has a connection to the primary. */
typedef struct follower {
    redis_address address;
    bool online; /* else it is getting a full copy of the data */
    int64_t offset;
} follower;

/* The lines are "slave0:ip=H,port=P,state=S,offset=O,...". A backup tool gives the port 0. */
static size_t read_followers(follower followers[REDIS_REPLICAS_MAX + 1], const char *info)
{
    size_t count = 0;
    for (const char *line = info; count <= REDIS_REPLICAS_MAX && (line = strstr(line, "\nslave"));
         line++) {
        char host[REDIS_HOST_MAX + 1];
        char port[8];
        char state[24];
        char offset[19];
        if (sscanf(line, "\nslave%*[0-9]:ip=%255[^,],port=%7[0-9],state=%23[^,],offset=%18[0-9]",
                   host, port, state, offset) == 4 &&
            idem_redis_address_read(&followers[count].address, host, port)) {
            followers[count].online = strcmp(state, "online") == 0;
            followers[count++].offset = strtoll(offset, NULL, 10);
        }
    }
    return count;
}

static void require_count(redis_replication *replication, const follower *followers, size_t count,
                          uint64_t needed)
{
    int64_t reached = -1;
    for (size_t i = 0; i < count; i++) {
        uint64_t as_far = 0;
        for (size_t j = 0; j < count; j++)
            as_far += followers[j].online && followers[j].offset >= followers[i].offset;
        if (as_far >= needed)
            reached = idem_max(reached, followers[i].offset);
    }
    if (needed > replication->required)
        replication->required = (unsigned)needed;
    if (reached < replication->reached) {
        replication->reached = reached;
        idem_error_set(&replication->lag, IDEM_ERR_STORE,
                       "the write did not reach %u replicas in time; it has %u", (unsigned)needed,
                       replication->online);
    }
}

static void require(redis_replication *replication, const redis_address *address, int64_t offset)
{
    replication->required++;
    if (offset >= replication->reached)
        return;
    replication->reached = offset;
    idem_error_set(&replication->lag, IDEM_ERR_STORE,
                   "the write did not reach its replica %s in time, which could be promoted%s",
                   idem_redis_address_text(address).text,
                   offset < 0 ? "; it is not in sync, and not agreed to be down" : "");
}

static redis_excuse excuse_at(const redis_roster *roster, size_t place, int64_t now_ms)
{
    const redis_replica *const replica = &roster->replicas[place];
    if (now_ms >= roster->excused_until_ms)
        return REDIS_NO_EXCUSE;
    return now_ms < roster->deposed_until_ms && replica == idem_redis_roster_deposed(roster)
               ? REDIS_DETACHED
               : replica->excuse;
}

/* Require each follower and each replica on the roster, but for the excused. */
static void require_promotable(redis_replication *replication, const follower *followers,
                               size_t count, const redis_roster *roster)
{
    const int64_t now_ms = idem_now_ms();
    bool listed[REDIS_REPLICAS_MAX + 1];
    bool attached[REDIS_REPLICAS_MAX + 1] = { false };
    for (size_t i = 0; i < count; i++) {
        const size_t place = idem_redis_roster_find(roster, &followers[i].address);
        listed[i] = place < roster->count;
        attached[place] = true;
        /* A first copy lacks every earlier write too, so to wait for it would save nothing. */
        if ((listed[i] ? excuse_at(roster, place, now_ms) : REDIS_NEW) <
            (followers[i].online ? REDIS_EXCLUDED : REDIS_NEW))
            require(replication, &followers[i].address,
                    followers[i].online ? followers[i].offset : -1);
    }
    for (size_t place = 0; place < roster->count; place++) {
        const redis_replica *const replica = &roster->replicas[place];
        if (attached[place] || excuse_at(roster, place, now_ms) >= REDIS_DETACHED)
            continue;
        /* Behind NAT, or under a host name, the primary knows it by another address. */
        size_t i = 0;
        while (i < count && (listed[i] || followers[i].address.port != replica->address.port))
            i++;
        if (i < count)
            listed[i] = true;
        else
            require(replication, &replica->address, -1);
    }
}

/*
 * With no Sentinel or cluster to say that a replica is down, one that has gone may be about to be
 * promoted. So all clients remember the most that the primary had, under the start of its history.
 */
static unsigned most_online(const redis_replication *replication, redis_shared *shared)
{
    enum { COUNT_MASK = 0xff };
    redis_info_value start = replication->history;
    start.text[12] = '\0';
    const uint64_t now = strtoull(start.text, NULL, 16) << 8 | replication->online;
    uint64_t seen = shared->replicas_seen;
    while ((seen | COUNT_MASK) != (now | COUNT_MASK) || seen < now)
        if (atomic_compare_exchange_weak(&shared->replicas_seen, &seen, now))
            return replication->online;
    return seen & COUNT_MASK;
}

static void require_missing(redis_replication *replication, const char *cause)
{
    replication->required++;
    replication->reached = -1;
    idem_error_set(&replication->lag, IDEM_ERR_STORE, "%s", cause);
}

void idem_redis_replication_read(redis_replication *replication, const char *info,
                                 redis_shared *shared, const redis_roster *roster)
{
    const redis_options *const options = &shared->options;
    follower followers[REDIS_REPLICAS_MAX + 1];
    const size_t count = read_followers(followers, info);
    *replication = (redis_replication){
        .history = idem_redis_info(info, "master_replid"),
        .offset = idem_max(idem_redis_info_number(info, "master_repl_offset"), 0),
        .reached = INT64_MAX,
        .followers = (unsigned)count,
    };
    for (size_t i = 0; i < count; i++)
        replication->online += followers[i].online;

    if (options->all_replicas) {
        require_promotable(replication, followers, count, roster);
        if (options->topology == REDIS_SINGLE &&
            replication->online < most_online(replication, shared))
            require_missing(replication,
                            "a replica has gone, and may be promoted without this write. Bring it "
                            "back, or reopen the bus if it is gone for good; with "
                            "redis+sentinel:// idem goes on by itself");
        if (count > REDIS_REPLICAS_MAX || roster->overflowed)
            require_missing(replication, "it has more than 32 replicas to wait for");
    }
    if (options->min_replicas > 0)
        require_count(replication, followers, count, options->min_replicas);
}

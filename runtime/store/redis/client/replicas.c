#include "store/redis/client/replicas.h"

#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>

/* A replica that has a connection to the primary. */
typedef struct follower {
    redis_address address;
    bool online; /* else it is getting its first copy of the data */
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

void idem_redis_replication_read(redis_replication *replication, const char *info,
                                 const redis_shared *shared)
{
    const redis_options *const options = &shared->options;
    follower followers[REDIS_REPLICAS_MAX + 1];
    const size_t count = read_followers(followers, info);
    *replication = (redis_replication){
        .history = idem_redis_info(info, "master_replid"),
        .offset = idem_max(idem_redis_info_number(info, "master_repl_offset"), 0),
        .reached = INT64_MAX,
    };
    for (size_t i = 0; i < count; i++)
        replication->online += followers[i].online;
    if (options->min_replicas > 0)
        require_count(replication, followers, count, options->min_replicas);
}

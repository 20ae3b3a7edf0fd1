/* Which of a primary's replicas a write must reach, and how far they have got. */
#pragma once

#include "store/redis/client/connection.h"

enum { REDIS_REPLICAS_MAX = 32 };

/* Why a replica need not be waited for. Each is stronger than the one before. */
typedef enum redis_excuse {
    REDIS_NO_EXCUSE,
    REDIS_NEW,      /* it has never had this primary's data, so a copy under way is its first */
    REDIS_DEPOSED,  /* it is said to be an old primary that is not a replica yet */
    REDIS_DETACHED, /* it cannot be promoted unless it follows the primary again */
    REDIS_EXCLUDED, /* it is down, or may never be promoted */
} redis_excuse;

typedef struct redis_replica {
    redis_address address;
    redis_excuse excuse;
    char id[41]; /* in a cluster */
} redis_replica;

/* The replicas that the Sentinels or the cluster know of, attached to the primary or not. */
typedef struct redis_roster {
    redis_replica replicas[REDIS_REPLICAS_MAX];
    size_t count;
    bool overflowed;
    int64_t excused_until_ms;
    int64_t deposed_until_ms; /* the first that is said to be deposed has shown that it is */
} redis_roster;

/* The replica's place, or `count`. */
size_t idem_redis_roster_find(const redis_roster *roster, const redis_address *address);

/* Does nothing if it is there already. */
void idem_redis_roster_add(redis_roster *roster, const redis_replica *replica);

/* The first that is said to be deposed, or NULL. */
const redis_replica *idem_redis_roster_deposed(const redis_roster *roster);

/* Fill it from a primary's own CLUSTER NODES. */
void idem_redis_roster_read_nodes(redis_roster *roster, const char *nodes, int64_t now_ms);

typedef struct redis_replication {
    redis_info_value history; /* offsets compare only within one */
    int64_t offset;           /* the primary's */
    int64_t reached;          /* by all that must; -1 if one is missing */
    unsigned required, online;
    unsigned followers; /* online or not */
    idem_error lag;     /* who has got no further */
} redis_replication;

/* Read a primary's INFO. */
void idem_redis_replication_read(redis_replication *replication, const char *info,
                                 redis_shared *shared, const redis_roster *roster);

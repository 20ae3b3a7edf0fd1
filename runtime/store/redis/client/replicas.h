/* Which of a primary's replicas a write must reach, and how far they have got. */
#pragma once

#include "store/redis/client/connection.h"

enum { REDIS_REPLICAS_MAX = 32 };

typedef struct redis_replication {
    redis_info_value history; /* offsets compare only within one */
    int64_t offset;           /* the primary's */
    int64_t reached;          /* by all that must; -1 if one is missing */
    unsigned required, online;
    idem_error lag; /* who has got no further */
} redis_replication;

/* Read a primary's INFO. */
void idem_redis_replication_read(redis_replication *replication, const char *info,
                                 const redis_shared *shared);

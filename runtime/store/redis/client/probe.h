/* Asking a server what it is, what it can do, and what it could lose. */
#pragma once

#include "store/redis/client/replicas.h"

/* Each is a way to lose a write that was acknowledged, or a reason why that cannot be ruled out. */
typedef enum redis_flaw {
    REDIS_HIDES_INFO = 1 << 0,
    REDIS_EVICTS = 1 << 1,
    REDIS_HIDES_CONFIG = 1 << 2,
    REDIS_NO_AOF = 1 << 3,
    REDIS_SYNCS_LATE = 1 << 4,
    REDIS_SKIPS_SYNCS = 1 << 5,   /* during a rewrite */
    REDIS_AOF_UNWRITTEN = 1 << 6, /* it has just been switched on */
    REDIS_HIDES_REPLICAS = 1 << 7,
    REDIS_MULTI_WRITER = 1 << 8,
    REDIS_SHARDED = 1 << 9, /* behind one address; a probe cannot tell, but its reader may */
} redis_flaw;

/* What the last probe found. */
typedef struct redis_facts {
    bool set_nx_get, set_ifeq;
    bool is_replica;
    unsigned flaws;
    redis_info_value eviction_policy, sync_policy;
    redis_replication replication;
    redis_roster roster; /* under Sentinel, discovery fills it */
} redis_facts;

typedef struct redis_probe {
    int64_t due_ms;
    unsigned unanswered;    /* a bit for each question that is out */
    uint64_t first_command; /* their place on the connection */
    unsigned flaws;         /* so far */
    long long rewrite_size; /* of a file that is due for its first automatic rewrite */
} redis_probe;

/* Settings can change on a running server, so this is repeated. The first time, it asks more. */
void idem_redis_probe_write(redis_probe *probe, redis_connection *connection,
                            const redis_facts *facts, int64_t now_ms);

/* Take the next reply. It breaks the connection if this is the wrong server to talk to. */
void idem_redis_probe_read(redis_probe *probe, redis_connection *connection, redis_facts *facts,
                           const redisReply *reply);

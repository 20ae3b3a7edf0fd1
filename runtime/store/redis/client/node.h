/* One server that requests go to. */
#pragma once

#include "store/redis/client/probe.h"
#include "store/redis/client/request.h"

/* Requests that wait for the node's replicas; see barrier.h. */
typedef struct redis_barrier {
    redis_connection connection;
    redis_queue waiting;
    redis_replication last;
    uint64_t info_command;
    bool waited;     /* the last round had a WAIT */
    unsigned stalls; /* rounds in a row that let none pass */
    int64_t due_ms;
} redis_barrier;

/* It must not move. */
struct redis_node {
    redis_connection connection;
    redis_queue waiting, sent;
    redis_probe probe;
    redis_facts facts;
    redis_barrier barrier;
    bool is_primary;
    bool dials_early;      /* once, though no request is waiting */
    bool has_script;       /* for the requests' owner; false on each new connection */
    int64_t down_since_ms; /* 0 unless the last dial failed */
};

/* Dial, probe and send, as far as that is possible without waiting. */
void idem_redis_node_process(redis_node *node, int64_t now_ms);

/* When that is next due, apart from what the poller knows. */
int64_t idem_redis_node_due_ms(const redis_node *node);

/* While `first` writes its command: have that serve another of the node's waiting requests too. */
void idem_redis_node_share(redis_node *node, redis_request *first, redis_request *other);

/* Which servers to talk to, and how. */
#pragma once

#include "store/redis/client/address.h"

typedef enum redis_topology { REDIS_SINGLE, REDIS_SENTINEL, REDIS_CLUSTER } redis_topology;

typedef struct redis_credentials {
    const char *user;     /* NULL: the default user */
    const char *password; /* NULL: do not log in */
} redis_credentials;

typedef struct redis_options {
    redis_topology topology;
    redis_addresses seeds;
    const char *service; /* the primary's name among the Sentinels */
    redis_credentials credentials, sentinel_credentials;
    uint64_t database;

    bool tls, verify;
    const char *ca_file, *cert_file, *key_file, *server_name;

    int64_t timeout_ms;      /* for each step of a dial, and for the client's own commands */
    int64_t probe_ms;        /* how often a server in use is asked about itself */
    bool probes_persistence; /* that includes CONFIG GET */
    bool accepts_replica;    /* as the server to talk to */
    uint64_t min_replicas;   /* a barrier waits for this many */
    bool all_replicas;       /* and for each that could be promoted */
} redis_options;

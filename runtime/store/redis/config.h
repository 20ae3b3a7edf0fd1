/* What a Redis URL says. */
#pragma once

#include <idem/idem.h>

enum { REDIS_HOST_MAX = 255, REDIS_ADDRESSES_MAX = 32, REDIS_PREFIX_MAX = 64 };

typedef struct redis_address {
    char host[REDIS_HOST_MAX + 1]; /* with port 0, the path of a unix socket */
    uint16_t port;
} redis_address;

typedef struct redis_addresses {
    redis_address items[REDIS_ADDRESSES_MAX];
    size_t count;
} redis_addresses;

typedef enum redis_topology { REDIS_SINGLE, REDIS_SENTINEL, REDIS_CLUSTER } redis_topology;

typedef struct redis_credentials {
    const char *user;     /* NULL: the default user */
    const char *password; /* NULL: do not log in */
} redis_credentials;

typedef struct redis_config {
    redis_topology topology;
    redis_addresses seeds;
    const char *service; /* the primary's name among the Sentinels */
    redis_credentials credentials, sentinel_credentials;
    uint64_t database;
    const char *prefix;

    bool allow_eviction;
    bool wait_aof;
    uint64_t wait_replicas;

    bool tls, verify;
    const char *ca_file, *cert_file, *key_file, *server_name;
} redis_config;

/* Cuts up `url`, whose scheme is in lower case; `config` points into it. No message quotes it. */
idem_status idem_redis_config_parse(redis_config *config, char *url, idem_error *error);

/* False if the host is too long or the port is out of range. */
bool idem_redis_address_set(redis_address *address, const char *host, long long port);

bool idem_redis_address_equal(const redis_address *a, const redis_address *b);

/* Does nothing if the address is there already, or the list is full. */
void idem_redis_addresses_add(redis_addresses *addresses, const redis_address *address);

typedef struct redis_address_text {
    char text[REDIS_HOST_MAX + sizeof "[]:65535"];
} redis_address_text;

redis_address_text idem_redis_address_text(const redis_address *address);

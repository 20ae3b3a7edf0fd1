/* Where a server listens. */
#pragma once

#include <idem/idem.h>

enum { REDIS_HOST_MAX = 255, REDIS_ADDRESSES_MAX = 32 };

typedef struct redis_address {
    char host[REDIS_HOST_MAX + 1]; /* with port 0, the path of a unix socket */
    uint16_t port;
} redis_address;

/* These return false if the host is too long, or the port is not from 1 to 65535. */
bool idem_redis_address_set(redis_address *address, const char *host, long long port);
bool idem_redis_address_read(redis_address *address, const char *host, const char *port);

/* "HOST:PORT" as servers write it, with no brackets, up to the first '@', space or line end. */
bool idem_redis_address_parse(redis_address *address, const char *text);

bool idem_redis_address_equal(const redis_address *a, const redis_address *b);

typedef struct redis_address_text {
    char text[REDIS_HOST_MAX + sizeof "[]:65535"];
} redis_address_text;

redis_address_text idem_redis_address_text(const redis_address *address);

typedef struct redis_addresses {
    redis_address items[REDIS_ADDRESSES_MAX];
    size_t count;
} redis_addresses;

/* Does nothing if the address is there already, or the list is full. */
void idem_redis_addresses_add(redis_addresses *addresses, const redis_address *address);

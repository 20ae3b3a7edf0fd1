#include "store/redis/client/address.h"

#include "store/url.h"

#include <stdio.h>
#include <string.h>

bool idem_redis_address_set(redis_address *address, const char *host, long long port)
{
    const size_t length = strlen(host);
    if (length > REDIS_HOST_MAX || port < 1 || port > UINT16_MAX)
        return false;
    memcpy(address->host, host, length + 1);
    address->port = (uint16_t)port;
    return true;
}

bool idem_redis_address_read(redis_address *address, const char *host, const char *port)
{
    uint64_t number;
    return idem_url_number(port, UINT16_MAX, &number) &&
           idem_redis_address_set(address, host, (long long)number);
}

bool idem_redis_address_parse(redis_address *address, const char *text)
{
    redis_address_text copy;
    snprintf(copy.text, sizeof copy.text, "%.*s", (int)strcspn(text, "@ \r\n"), text);
    char *const colon = strrchr(copy.text, ':');
    if (!colon)
        return false;
    *colon = '\0';
    return idem_redis_address_read(address, copy.text, colon + 1);
}

bool idem_redis_address_equal(const redis_address *a, const redis_address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

void idem_redis_addresses_add(redis_addresses *addresses, const redis_address *address)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (idem_redis_address_equal(&addresses->items[i], address))
            return;
    if (addresses->count < REDIS_ADDRESSES_MAX)
        addresses->items[addresses->count++] = *address;
}

redis_address_text idem_redis_address_text(const redis_address *address)
{
    redis_address_text name;
    if (address->port == 0)
        snprintf(name.text, sizeof name.text, "%s", address->host);
    else
        snprintf(name.text, sizeof name.text, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
                 address->host, (unsigned)address->port);
    return name;
}

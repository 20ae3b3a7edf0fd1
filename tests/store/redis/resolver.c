#include "resolver.h"

#include "support/process.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

fake_resolver resolver;

int __real_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found);

static struct addrinfo *loopback(int port, const struct addrinfo *hints)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    REQUIRE(__real_getaddrinfo("127.0.0.1", service, hints, &found) == 0);
    return found;
}

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    if (hints->ai_flags & AI_NUMERICHOST)
        return __real_getaddrinfo(host, port, hints, found);
    resolver.busy++;
    while (resolver.hangs)
        test_sleep_ms(1);
    resolver.busy--;
    if (resolver.fails)
        return EAI_NONAME;
    *found = loopback(resolver.port ? resolver.port : (int)strtol(port, NULL, 10), hints);
    if (resolver.first_port) {
        struct addrinfo *const first = loopback(resolver.first_port, hints);
        first->ai_next = *found;
        *found = first;
    }
    return 0;
}

/* Stands in for getaddrinfo(), so that no test asks a name server. Every name means 127.0.0.1. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct fake_resolver {
    atomic_bool hangs;
    atomic_bool fails;
    atomic_int port;       /* if set, it replaces the port that was asked for */
    atomic_int first_port; /* if set, an address with this port comes first */
    atomic_int busy;       /* lookups under way */
} fake_resolver;

extern fake_resolver resolver;

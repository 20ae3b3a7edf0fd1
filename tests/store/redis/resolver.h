/* A name server on a loopback port, which every lookup is sent to. Every name means 127.0.0.1. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct fake_resolver {
    atomic_bool hangs;
    atomic_bool fails;
    atomic_bool adds_dead_address; /* one where nothing listens comes first */
    atomic_int port;               /* if set, it replaces the port that was asked for */
} fake_resolver;

extern fake_resolver resolver;

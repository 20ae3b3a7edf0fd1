/*
 * The way to a server, for clients and replicas alike. It holds back only what replicas are
 * sent. It is a child process, which shares its controls with its parent.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

enum { RELAY_LAGS = 2 };

typedef struct relay {
    int port;
    atomic_int lags_ms[RELAY_LAGS]; /* replicas take them in turn, as they connect */
    atomic_int crashes;             /* add one to lose all that is on its way, as a machine would */

    /* Private. */
    int target_port;
    atomic_uint replicas;
    pid_t pid;
} relay;

relay *relay_start(int target_port);
void relay_stop(relay *self);

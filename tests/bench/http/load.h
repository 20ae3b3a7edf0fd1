/* Load from wrk, on 64 connections, for a server that counts its handler's runs at GET /stats. */
#pragma once

#include "support/http/program.h"

typedef struct load {
    program server;
    const char *path; /* only /payments is protected */
    double seconds;
    bool replay;
    int items; /* of 50 bytes each, in the JSON body */
    long replay_keys;
} load;

/* Warm the server up. For replays, go on until it has seen every key. */
void load_warm_up(const load *work);

/* For bench_compare(), given a load: requests a second. */
double load_round(void *context);

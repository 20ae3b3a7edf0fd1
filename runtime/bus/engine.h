/* What a bus is made of. */
#pragma once

#include "base/arena.h"
#include "bus/census.h"
#include "bus/keeper.h"
#include "bus/pace.h"
#include "bus/wakeup.h"
#include "codec/seal.h"

typedef struct idem_engine idem_engine;

/* A user's handle. Each call has one of its own, which makes it the parent of what it nests. */
struct idem_bus {
    idem_engine *engine;
    struct idem_attempt *parent;
};

struct idem_engine {
    idem_notices notices;
    idem_leases leases;

    idem_bus root;
    idem_bus_options options; /* with the defaults filled in, pointing into `memory` */
    idem_store *store;
    idem_store_methods methods; /* the store's, with those that it lacks NULL */
    bool replies_early;
    uint32_t name_space_digest;
    idem_keyring keyring;
    unsigned forks; /* how many lie between the process that opened the bus and this one */
    idem_arena memory;
    LIST_ENTRY(idem_engine) link; /* among the process's open buses */

    idem_waiters waiters;
    idem_pool pool;
    idem_pool transactions; /* apart, so that slow handlers cannot take every connection */
    idem_keeper keeper;
    idem_paces paces;
    idem_census census;
    idem_wakeup relays;
};

/* The longest TTL, lease or timeout: 100 years, which no sum of them can overflow. */
#define IDEM_DURATION_S_MAX UINT64_C(3155760000)

/* Copy and check `given`, which may be NULL, and fill in the defaults. */
IDEM_API idem_status idem_bus_options_read(idem_bus_options *options, const idem_bus_options *given,
                                           idem_error *error);

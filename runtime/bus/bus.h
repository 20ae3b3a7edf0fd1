/* What a bus is made of. */
#pragma once

#include "bus/keeper.h"
#include "bus/leases.h"

struct idem_bus {
    idem_notices notices;
    idem_leases leases;

    idem_bus_options options; /* with the defaults filled in, pointing into `memory` */
    idem_store *store;
    idem_store_methods methods; /* the store's, with those that it lacks NULL */
    bool replies_early;
    unsigned forks; /* how many lie between the process that opened the bus and this one */
    idem_arena memory;
    LIST_ENTRY(idem_bus) link; /* among the process's open buses */

    idem_waiters waiters;
    idem_pool pool;
    idem_pool transactions; /* apart, so that slow handlers cannot take every connection */
    idem_keeper keeper;
};

/* The longest TTL, lease or timeout: 100 years, which no sum of them can overflow. */
#define IDEM_DURATION_S_MAX UINT64_C(3155760000)

/* Copy and check `given`, which may be NULL, and fill in the defaults. */
IDEM_API idem_status idem_bus_options_read(idem_bus_options *options, const idem_bus_options *given,
                                           idem_error *error);

/* Set up a pool of connections to the bus's store. */
void idem_bus_init_pool(idem_bus *bus, idem_pool *pool, uint64_t line_limit);

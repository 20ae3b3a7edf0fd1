/* The test commands' handlers, and ways to make them behave. Nothing here needs Criterion. */
#pragma once

#include "commands.idem.h"
#include "support/process.h"

#include <stdatomic.h>

/* Shared with forked children. */
typedef struct shared_state {
    atomic_int runs;
    atomic_int held;    /* handlers that have reached hold() */
    atomic_bool let_go; /* ends every hold() */
} shared_state;

extern shared_state *shared;

/* The store that with-store started, or memory:. */
const char *store_url(void);

/* Open a bus on it, in a namespace that only this test and its children use. */
idem_bus *open_bus(idem_bus_options options);
idem_bus_options in_own_namespace(idem_bus_options options);

behaviour reject, fail, abandon, hold, hold_then_fail, die;

/* Process a loop until `*count` has come down to 0. */
void run_loop_until_zero(idem_loop *loop, const int *count);

/* Wait until `condition` holds, and abort after 30 seconds. */
#define EVENTUALLY(condition) \
    for (int waited_ms = 0; !(condition); waited_ms++) \
    waited_ms < 30000 ? test_sleep_ms(1) : test_die(__FILE__, __LINE__, #condition)

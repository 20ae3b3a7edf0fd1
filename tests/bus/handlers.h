/* The test commands' handlers, and ways to make them behave. Nothing here needs Criterion. */
#pragma once

#include "commands.idem.h"
#include "support/fixture.h"

#include <stdatomic.h>

/* Shared with forked children. */
typedef struct shared_state {
    atomic_int runs;
    atomic_int held;    /* handlers that have reached hold() */
    atomic_bool let_go; /* ends every hold() */
} shared_state;

extern shared_state *shared;

behaviour reject, fail, abandon, hold, hold_then_fail, die;

/* A callback whose context is an int. */
idem_callback count_down;

/* Process a loop until `*count` has come down to 0. */
void run_loop_until_zero(idem_loop *loop, const int *count);

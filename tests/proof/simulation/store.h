/* One process's way to the world's store, as an idem_store. */
#pragma once

#include "scheduler.h"

#include <idem/store.h>

/* Each shape takes the drivers down other paths. */
typedef enum store_shape {
    STORE_IMMEDIATE, /* as the memory store */
    STORE_BLOCKING,  /* as a SQL store, with transactions */
    STORE_PIPELINED, /* as Redis, but with transactions too */
    STORE_SHAPES,
} store_shape;

idem_store *store_new(store_shape shape, process *home);

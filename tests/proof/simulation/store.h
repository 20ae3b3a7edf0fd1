/* One process's way to the world's store, as an idem_store. */
#pragma once

#include "../history.h"
#include "scheduler.h"

#include <idem/store.h>

/* Each shape takes the drivers down other paths. */
typedef enum store_shape {
    STORE_IMMEDIATE, /* as the memory store */
    STORE_BLOCKING,  /* as a SQL store, with transactions */
    STORE_PIPELINED, /* as Redis, but with transactions too */
    STORE_SHARDED,   /* as Redis Cluster, where some keys are slow */
    STORE_SHAPES,
} store_shape;

idem_store *store_new(store_shape shape, process *home);

/* A handler's own write, through the connection that idem_call_transaction() gave it. */
void store_write(idem_connection *connection, trail by);

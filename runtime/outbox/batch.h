/*
 * One batch of a relay: read a page of the outbox, send it, and write down what became of each row.
 *
 * Order does not rest on any lock. Every batch sends a key's rows from the first that is still
 * there, and deletes only what the broker has. So however many batches overlap, each event first
 * reaches the broker after those before it, and the rest are duplicates. The store's turn only
 * keeps batches from overlapping as a rule.
 *
 * A row that fails is held, and so is each later row of its key, until the key has no held rows.
 * Those are sent by batches of their own, so no batch of ready rows passes over them or waits for
 * them.
 */
#pragma once

#include "bus/engine.h"
#include "events/send.h"

typedef struct idem_relay_batch {
    idem_engine *engine;
    idem_transport *transport;
    idem_connection *connection;
    const atomic_bool *stopping;

    idem_outbox_page page; /* its owner says which to read */
    bool skips_failed;     /* it leaves alone the keys whose first row has failed */
    idem_arena memory;
    bool unwritten; /* the store has yet to take the page's changes */

    idem_cancel cancel;
    int64_t turn_ends_ms;
    bool has_turn;

    size_t published; /* of the page's rows */
} idem_relay_batch;

/* False if the store failed, which the observer has been told; or if memory ran out. */
bool idem_relay_batch_run(idem_relay_batch *batch);

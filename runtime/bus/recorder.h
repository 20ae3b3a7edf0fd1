/*
 * What a pipeline needs to get each outcome out of the process before the next handler starts:
 * connections of its own, if the store can answer later, and a list of the outcomes that it missed.
 *
 * A server that fails to answer a dead process reads no more from it. So no outcome is sent behind
 * another that is unanswered: each goes on a connection that it has to itself.
 */
#pragma once

#include "bus/state.h"

enum { IDEM_RECORDER_CONNECTIONS = 8 };

typedef struct idem_recorder_slot {
    idem_connection *connection;
    bool busy;
} idem_recorder_slot;

typedef struct idem_recorder {
    struct idem_engine *engine;
    unsigned forks;
    size_t slot_count; /* 0: every outcome is awaited */
    idem_recorder_slot slots[IDEM_RECORDER_CONNECTIONS];
    size_t missed_count;
    uint64_t missed[IDEM_RECORDER_CONNECTIONS + 1]; /* their claims' tokens */
} idem_recorder;

/* False if memory runs out. It must be closed either way. */
bool idem_recorder_open(idem_recorder *recorder, struct idem_engine *engine);
void idem_recorder_close(idem_recorder *recorder);

/* Whether it has connections that this process may use. The next three need them. */
bool idem_recorder_sends_ahead(const idem_recorder *recorder);

/* Whether a connection is free, and the others' outcomes have left the process. */
bool idem_recorder_is_ready(const idem_recorder *recorder);

/* Give `op` to a free connection. */
void idem_recorder_submit(idem_recorder *recorder, idem_op *op);

/* Take the answers that have come, after a wait for news if `waits`. Returns their number. */
size_t idem_recorder_collect(idem_recorder *recorder, idem_op *answered[IDEM_RECORDER_CONNECTIONS],
                             bool waits);

/* Keep an eye on the state's operation, if that is an outcome which the store has missed. */
void idem_recorder_watch(idem_recorder *recorder, const idem_state *state);

/* Whether the bus is still sending such an outcome, which a crash would lose. */
bool idem_recorder_is_behind(idem_recorder *recorder);

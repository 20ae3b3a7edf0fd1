/*
 * What a pipeline needs to get each outcome out of the process before the next handler starts: a
 * connection of its own, if the store can answer later, and a list of the outcomes that it missed.
 */
#pragma once

#include "bus/state.h"

/*
 * Outcomes that may await their answers: TCP's initial window, in segments. The kernel may hold
 * back any more, and drops what it holds when a dead process's connection is reset.
 */
enum { IDEM_RECORDER_AHEAD_MAX = 10 };

typedef struct idem_recorder {
    struct idem_engine *engine;
    idem_connection *connection; /* NULL: the bus's pool does the work */
    unsigned forks;
    size_t missed_count;
    uint64_t missed[IDEM_RECORDER_AHEAD_MAX + 1]; /* their claims' tokens */
} idem_recorder;

/* False if memory runs out. */
bool idem_recorder_open(idem_recorder *recorder, struct idem_engine *engine);
void idem_recorder_close(idem_recorder *recorder);

/* Answer every operation within the timeout. */
void idem_recorder_execute(idem_recorder *recorder, idem_op *const *ops, size_t count);

/* Whether it has a connection that this process may use. The next two need one. */
bool idem_recorder_sends_ahead(const idem_recorder *recorder);

/* Write `op` to the connection, which the claim has left open. */
void idem_recorder_submit(idem_recorder *recorder, idem_op *op);

/* Take the answers that have come, after a wait for news if `waits`. Returns their number. */
size_t idem_recorder_collect(idem_recorder *recorder, idem_op *answered[IDEM_RECORDER_AHEAD_MAX],
                             bool waits);

/* Keep an eye on the state's operation, if that is an outcome which the store has missed. */
void idem_recorder_watch(idem_recorder *recorder, const idem_state *state);

/* Whether the bus is still sending such an outcome, which a crash would lose. */
bool idem_recorder_is_behind(idem_recorder *recorder);

/*
 * The simulated clock, and a store behind a bad network. The store's rules are the real ones,
 * from idem_op_decide(). Everything that happens follows from the seed.
 */
#pragma once

#include "../dice.h"
#include "../history.h"

enum { WORLD_KEYS_MAX = 8, WORLD_LEASE_MS = 200, WORLD_TTL_MS = 1000 };

typedef enum fault {
    FAULT_REFUSED,     /* the operation is not applied, and the store says so */
    FAULT_LOST,        /* it is not applied, and has no answer */
    FAULT_LATE,        /* it has no answer, and is applied later */
    FAULT_ANSWER_LOST, /* it is applied, and has no answer */
    FAULT_RESENT,      /* it is applied twice, and the second answer arrives */
    FAULT_REPEATED,    /* it is applied and answered, and applied again later */
    FAULT_DISCONNECT,  /* a transaction's connection dies under its handler */
    FAULT_OUTAGE,
    FAULT_PAUSE,
    FAULT_CRASH,
    FAULT_FORGET, /* an operator forgets a key, in whatever state it is */
    FAULT_KINDS,
} fault;

typedef struct simulated_world {
    history *log;
    bool ignores_tokens; /* sabotage: whoever ends or renews a claim is taken for its owner */
    uint64_t faults[FAULT_KINDS]; /* so far, over all schedules */

    dice dice;
    int64_t now_ms;
} simulated_world;

extern simulated_world world;

/* Start a schedule: an empty store and history, and a rate for each fault, often zero. */
void world_start(uint64_t seed);

/* No more faults, and nothing left on its way. */
void world_heal(void);

/* Move the clock on, and deliver the late operations that are due. */
void world_advance(int64_t until_ms);

bool world_strikes(fault kind);

/* How long a pause or a late operation lasts: from no time at all to past a record's life. */
int64_t world_delay_ms(void);

/*
 * Have the store answer `op`. `by` is needed for a claim. If this returns false, the operation
 * is to be sent again, with `resent`, whenever the caller likes.
 */
bool world_execute(idem_op *op, const trail *by, bool resent);

/* As a store's `begin` and `end`. world_hang_up() is for a client that will never end it. */
void world_begin(idem_op *claim, const trail *by);
void world_end(idem_op *op, const trail *by, bool keep_writes);
void world_hang_up(const idem_op *op);

/* Whether the claim's record is still its own, with a lease that has not lapsed. */
bool world_is_leased(const idem_op *claim);

/* A call that was told of its claim, and whose record is still pending; or 0. */
uint32_t world_unfinished_call(void);

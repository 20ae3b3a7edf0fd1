/*
 * The simulated clock, and a store behind a bad network. The store's rules are the real ones,
 * from idem_op_decide(). Everything that happens follows from the seed.
 */
#pragma once

#include "../dice.h"
#include "../history.h"

#include <idem/store.h>

enum { WORLD_KEYS_MAX = 8 * MEDIA, WORLD_LEASE_MS = 200, WORLD_TTL_MS = 1000 };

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
    bool sabotaged;      /* in whatever way the kind of schedule has */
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
 * Have the store answer `op`, which the witness takes to come `via` a caller. If this returns
 * false, the operation is to be sent again, with `resent`, whenever the caller likes.
 */
bool world_execute(idem_op *op, const void *via, bool resent);

/* As a store's `list`, or its `list_recoverable`. */
idem_status world_list(bool recoverable_only, idem_record_visitor *visit, void *context,
                       idem_error *error);

/* A connection, as far as transactions go. It starts zeroed. */
typedef struct world_session {
    uint64_t transaction; /* 0: there is none, or the client knows that it is lost */
    uint32_t depth;       /* the levels that the client has yet to end */
} world_session;

/* As a store's `begin` and `end`. world_hang_up() is for a client that will never end it. */
void world_begin(world_session *session, idem_op *claim, const void *via);
void world_end(world_session *session, idem_op *op, bool keep_writes);
void world_hang_up(world_session *session);

/* A handler's own write, at the innermost level of the session's transaction. */
void world_write(const world_session *session, trail by);

/* Whether the record of this EVENT_CLAIM is still its own, with a lease that has not lapsed. */
bool world_is_leased(uint32_t claim);

/* An EVENT_CLAIM that its caller was told of, and whose record is still pending; or 0. */
uint32_t world_unfinished_claim(void);

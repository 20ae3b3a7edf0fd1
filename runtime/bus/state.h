/*
 * The state machine: claim, run, record. It does no I/O and reads no clock. Each call takes what
 * just happened, and leaves the next step in the state.
 */
#pragma once

#include "codec/identity.h"
#include "store/fence.h"

#include <idem/store.h>

/* Whether the answer about a former id says that it holds no record, or only a fence. */
static inline bool idem_op_met_no_former(const idem_op *op)
{
    return op->verdict == IDEM_VERDICT_NO_RECORD || op->verdict == IDEM_VERDICT_GRANTED ||
           (op->verdict == IDEM_VERDICT_PENDING && op->record.owner == IDEM_FENCE_OWNER);
}

typedef enum idem_step {
    IDEM_STEP_ASK,    /* have the store answer `op`, then call idem_state_answered() */
    IDEM_STEP_WAIT,   /* the key is held: call idem_state_retry() or idem_state_give_up() */
    IDEM_STEP_RUN,    /* the key is ours, at `op.attempt`: run, then call idem_state_ran() */
    IDEM_STEP_REPLAY, /* the end: `op.record.outcome` is what the first run gave */
    IDEM_STEP_END,    /* the end: see `status` */
} idem_step;

typedef enum idem_ending {
    IDEM_ENDING_RESULT,    /* record the outcome */
    IDEM_ENDING_REJECTION, /* the same, but undo a transaction's writes */
    IDEM_ENDING_FAILURE,   /* nothing happened */
    IDEM_ENDING_UNKNOWN,   /* something may have; in a transaction, nothing outlasts the rollback */
    IDEM_ENDING_ABANDONED, /* something may have, and no rollback undoes it */
    IDEM_ENDING_NONE,      /* not for the state: this run has only cleared the way for another */
} idem_ending;

/* The claim that follows a fence. */
typedef struct idem_fenced_claim {
    idem_digest id, fingerprint;
    uint64_t owner, lease_ms, ttl_ms;
    idem_bytes details;
    bool take_over;
    const idem_former *formers; /* that are yet to be seen to */
} idem_fenced_claim;

typedef struct idem_state {
    idem_op op;
    idem_step step;

    /* IDEM_OK if the run's own ending stands. Otherwise `op.error` says why there is none. */
    idem_status status;
    uint64_t retry_after_ms;
    uint64_t done_ttl_ms; /* of the outcome; 0: the same as of the claim */

    unsigned notices;   /* for the observer, a bit per idem_notice_kind; the driver clears them */
    bool transactional; /* a claim goes to the store's `begin`, and what follows it to `end` */
    bool joined;        /* as a savepoint, so its `end` commits nothing */
    bool keep_writes;
    bool recorded;
    bool peeked; /* or must not, since only a claim can tell what became of a commit */

    /* At the end: the store may still lack `op`. It may be sent, and answered, again. */
    bool unsettled;
    bool claim_in_doubt; /* `op` releases a claim that was never answered */
    uint64_t next_owner; /* not 0: `op` releases a claim that is to be made again */
    idem_bytes details;  /* these two are the claim's, while `op` is a completion */
    uint64_t unfinished_ttl_ms;
    unsigned commits_in_doubt;
    unsigned confirmations;

    bool fencing; /* `op` is about a former id, and goes to `execute` */
    idem_fenced_claim fenced;
} idem_state;

/* A state starts zeroed, but for `transactional`, `joined` and a claim with a fresh token. */

void idem_state_answered(idem_state *state);
void idem_state_retry(idem_state *state);
void idem_state_give_up(idem_state *state);

/* At the start: see to each former id first. Where nothing can be written, only look there. */
void idem_state_fence(idem_state *state, const idem_former *formers, bool only_look);

/* In place of a claim that would have to wait: replay a done record, and else claim after all. */
void idem_state_peek(idem_state *state);

/* At IDEM_STEP_RUN, if the lease may have lapsed before the run could start: make sure of it. */
void idem_state_confirm(idem_state *state);

/* At IDEM_STEP_RUN, if the run will not start soon: release the key, and claim it as `owner`. */
void idem_state_postpone(idem_state *state, uint64_t owner);

/* `outcome`, for a result or a rejection, must last until the end. */
void idem_state_ran(idem_state *state, idem_ending ending, idem_bytes outcome);

static inline bool idem_state_would_claim(const idem_state *state)
{
    return state->step == IDEM_STEP_ASK && state->op.kind == IDEM_OP_CLAIM && !state->fencing;
}

/* The id that duplicates of this dispatch meet at, however each spells its key. */
static inline const idem_digest *idem_state_id(const idem_state *state)
{
    return state->fencing ? &state->fenced.id : &state->op.id;
}

/*
 * The state machine: claim, run, record. It does no I/O and reads no clock. Each call takes what
 * just happened, and leaves the next step in the ticket.
 */
#pragma once

#include <idem/store.h>

typedef enum idem_step {
    IDEM_STEP_ASK,    /* have the store answer `op`, then call idem_ticket_answered() */
    IDEM_STEP_WAIT,   /* the key is held: call idem_ticket_retry() or idem_ticket_give_up() */
    IDEM_STEP_RUN,    /* the key is ours, at `op.attempt`: run, then call idem_ticket_ran() */
    IDEM_STEP_REPLAY, /* the end: `op.record.outcome` is what the first run gave */
    IDEM_STEP_END,    /* the end: see `status` */
} idem_step;

typedef enum idem_ending {
    IDEM_ENDING_RESULT,    /* record the outcome */
    IDEM_ENDING_REJECTION, /* the same, but undo a transaction's writes */
    IDEM_ENDING_FAILURE,   /* nothing happened */
    IDEM_ENDING_UNKNOWN,   /* something may have */
} idem_ending;

typedef struct idem_ticket {
    idem_op op;
    idem_step step;

    /* IDEM_OK if the run's own ending stands. Otherwise `op.error` says why there is none. */
    idem_status status;
    uint64_t retry_after_ms;

    unsigned notices;   /* for the observer, a bit per idem_notice_kind; the driver clears them */
    bool transactional; /* a claim goes to the store's `begin`, and what follows it to `end` */
    bool keep_writes;
    bool recorded;

    /* At the end: the store may still lack `op`. It may be sent, and answered, again. */
    bool unsettled;
    bool claim_in_doubt; /* `op` releases a claim that was never answered */
    unsigned commits_in_doubt;
    unsigned confirmations;
} idem_ticket;

/* A ticket starts zeroed, but for `transactional` and a claim in `op` with a fresh token. */

void idem_ticket_answered(idem_ticket *ticket);
void idem_ticket_retry(idem_ticket *ticket);
void idem_ticket_give_up(idem_ticket *ticket);

/* At IDEM_STEP_RUN, if the lease may have lapsed before the run could start: make sure of it. */
void idem_ticket_confirm(idem_ticket *ticket);

/* `outcome`, for a result or a rejection, must last until the end. */
void idem_ticket_ran(idem_ticket *ticket, idem_ending ending, idem_bytes outcome);

/* An attempt as its drivers see it. Its owner has only bus/attempt.h. */
#pragma once

#include "bus/attempt.h"
#include "bus/engine.h"
#include "bus/frame.h"

#include <semaphore.h>

/* A deferred run goes on once both its handler has returned and it has been finished. */
typedef enum idem_handoff {
    IDEM_HANDOFF_RUNNING,
    IDEM_HANDOFF_PARKED,
    IDEM_HANDOFF_FINISHED,
} idem_handoff;

/* One level of a transaction: the whole of it, or a savepoint. */
typedef struct idem_level {
    idem_connection *connection;    /* NULL unless the level is open */
    idem_pooled *borrowed;          /* of the outermost */
    struct idem_attempt *enclosing; /* the level that it joins */
    bool beside_another;            /* an ancestor's, which it may not join, holds a connection */
    bool tainted;                   /* a dispatch inside it was abandoned */
    bool has_events;                /* of the outermost: a level has emitted one */
    atomic_bool has_savepoint;
    struct idem_uncommitted *own_ending, *completed, *abandoned;
} idem_level;

struct idem_attempt {
    idem_bus bus; /* with itself as the parent */
    idem_owner *owner;
    struct idem_attempt *parent;
    unsigned forks;
    bool keyed; /* without a key, only the state's step and status are set */
    bool running;
    bool recovered;   /* it, or an ancestor */
    bool slow;        /* by idem_attempt_mark_slow() */
    bool turned_away; /* by its workers, so the run that it was given never started */
    idem_attempt_queue *for_workers; /* where its run is left, by `mail_link`; NULL: run it here */

    int64_t asked_ns, run_since_ns; /* 0: it is not being timed */

    _Atomic idem_handoff handoff;
    void (*resume)(struct idem_attempt *attempt); /* told of the finish; NULL: block for it */
    sem_t finished;

    /* The rest is set by the claim. */
    idem_state state;
    bool in_turn, reply_early;
    bool reruns, recoverable;
    bool overtaken; /* another has had its record, and may have taken that over from it */
    idem_lease lease;
    idem_level level;
    int64_t claimed_ms; /* roughly when it last asked for a whole lease */
    uint64_t wait_ms;
    int64_t waiting_since_ms;
    idem_error error; /* the message that goes with the state's status */

    /* While a pipeline has it. */
    TAILQ_ENTRY(idem_attempt) link;
    idem_claimant *claimant;
    idem_attempt_queue *queue;
    uint64_t place; /* in the order of arrival */
    idem_pace *pace;
    int64_t reserved_ns; /* of the time that the pipeline has claimed for */
    int64_t sent_ns;
    bool asking; /* its operation is with the store, or about to go there */

    /* While a loop has it. */
    TAILQ_ENTRY(idem_attempt) mail_link;
    struct idem_mailbox *mailbox;
    void (*ended)(idem_owner *owner);
    idem_waiter waiter;
    int64_t due_ms;
};

/* Each of these is named after its step. None does I/O, and none blocks but for a deferred run. */

/* IDEM_STEP_ASK: the operation to send, or NULL if the attempt has ended instead. */
idem_op *idem_attempt_ask(struct idem_attempt *attempt);
void idem_attempt_answered(struct idem_attempt *attempt);

/* IDEM_STEP_ASK: a copy of its completion has been sent, and nobody waits for the answer. */
void idem_attempt_sent_ahead(struct idem_attempt *attempt);

/* IDEM_STEP_WAIT: when to ask again. With its waiting time used up, it ends and returns 0. */
int64_t idem_attempt_next_try_ms(struct idem_attempt *attempt);
void idem_attempt_give_up(struct idem_attempt *attempt);

/*
 * IDEM_STEP_RUN: confirm a claim that has stood unused, or run the handler, or take the ending of
 * a run that has been finished. False if the run goes on without this thread.
 */
bool idem_attempt_run(struct idem_attempt *attempt);

/* On a worker: call the handler of a run that was given to it. False if it finishes later. */
bool idem_attempt_call_handler(struct idem_attempt *attempt);

/* IDEM_STEP_RUN, before the run: give the claim back, and make it again later. */
void idem_attempt_postpone(struct idem_attempt *attempt);

/* There is no worker for it: end it as IDEM_ERR_BUSY, giving back any claim. */
void idem_attempt_turn_away(struct idem_attempt *attempt);

/* Nobody will go on with it. It may still have to tell the store so. */
void idem_attempt_cancel(struct idem_attempt *attempt);

void idem_attempt_refuse(struct idem_attempt *attempt, idem_status status, const char *format, ...)
    IDEM_PRINTF(3, 4);

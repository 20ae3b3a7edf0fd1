/*
 * The driver for many attempts on one thread: a batch, a consumer's poll, or a loop. It claims only
 * for the handlers that will start within a round trip, and keeps no outcome back for much longer.
 */
#pragma once

#include "bus/attempt.h"
#include "bus/frame.h"
#include "bus/recorder.h"

enum { IDEM_PIPELINE_SEND_MAX = 256 };

typedef struct idem_pipeline idem_pipeline;

/* How a loop reaches the store. The answers come back through idem_pipeline_answered(). */
typedef struct idem_pipeline_io {
    void (*send)(idem_pipeline *pipeline, idem_op *const *ops, size_t count);
    void (*await)(idem_pipeline *pipeline); /* block until there may be answers, and take them */
} idem_pipeline_io;

/* It must not move. */
struct idem_pipeline {
    idem_claimant claimant;
    struct idem_engine *engine;
    const idem_pipeline_io *io; /* NULL: it blocks */
    idem_recorder *recorder;    /* if it is set, no handler starts before every outcome has left */
    size_t ops_per_send;        /* it sends at once when so many wait */
    unsigned forks;
    uint64_t arrivals;

    idem_attempt_queue queued;   /* for their claim */
    idem_attempt_queue requeued; /* the same, but earlier: they have asked the store already */
    idem_attempt_queue claiming;
    idem_attempt_queue ready; /* to run */
    idem_attempt_queue busy;  /* deferred, or asking anything but a timely claim */
    idem_attempt_queue done;  /* for a loop to take back: ended, waiting or transactional */
    size_t ready_count;
    struct idem_attempt *running;

    int64_t reserved_ns;         /* how long the claiming and the ready will run for */
    int64_t unrecorded_since_ns; /* 0: every outcome has been sent */
    int64_t last_run_ns;
    size_t asking_count, unsent_count;
    struct idem_attempt *unsent[IDEM_PIPELINE_SEND_MAX];
};

void idem_pipeline_init(idem_pipeline *pipeline, idem_bus *bus, const idem_pipeline_io *io);

/* Until the enclosing idem_guard() ends, a nested dispatch can have the keys that it holds. */
void idem_pipeline_enter(idem_pipeline *pipeline);

/* Put an attempt in line, unless it has ended. */
void idem_pipeline_add(idem_pipeline *pipeline, struct idem_attempt *attempt);

/* Send every operation that waits to share a round trip. If it blocks, await every answer. */
void idem_pipeline_send(idem_pipeline *pipeline);

/* The thread is leaving: abandon what was running, give back unused claims, and record the rest. */
void idem_pipeline_unwind(idem_pipeline *pipeline);

/* Blocking */

/* It is the attempt's turn. That ends it, or leaves it waiting, or leaves its outcome to be sent.
 */
void idem_pipeline_take_turn(idem_pipeline *pipeline, struct idem_attempt *attempt);

/* It will have no turn. A claim that was made for it is given back with the next outcomes. */
void idem_pipeline_withdraw(idem_pipeline *pipeline, struct idem_attempt *attempt);

/* For a loop */

/* Claim for as many as the rule allows. */
void idem_pipeline_claim_ahead(idem_pipeline *pipeline);

/* Run the first that is ready. False if none is. */
bool idem_pipeline_run_next(idem_pipeline *pipeline);

/* Send, if an outcome has waited long enough. */
void idem_pipeline_send_if_due(idem_pipeline *pipeline);

void idem_pipeline_answered(idem_pipeline *pipeline, idem_op *const *ops, size_t count);

/* Take an attempt, or take it again, that has been given its next step elsewhere. */
void idem_pipeline_resume(idem_pipeline *pipeline, struct idem_attempt *attempt);

/* The next of `done`, or NULL. */
struct idem_attempt *idem_pipeline_take_done(idem_pipeline *pipeline);

/* How soon it has work to do, even with no answer; -1 for never. */
int idem_pipeline_timeout_ms(const idem_pipeline *pipeline);

/*
 * One dispatch's way through claim, run and record. Commands, requests and events each own an
 * attempt, say how their handler runs, and hand it to a driver: idem_attempt_drive() for one that
 * blocks, a pipeline for many, or a loop.
 *
 * An attempt must not move, and once it has a key must reach its end; it then needs no closing.
 * One thread uses it at a time, and that thread may change.
 */
#pragma once

#include "bus/state.h"
#include "codec/details.h"
#include "codec/identity.h"

#include <sys/queue.h>

struct idem_attempt;
typedef TAILQ_HEAD(idem_attempt_queue, idem_attempt) idem_attempt_queue;
typedef struct idem_owner idem_owner;

typedef struct idem_owner_methods {
    /*
     * Start the handler; false if it ends through idem_attempt_finish(). Without this method,
     * idem_attempt_drive() returns when it is time to run, and is called again after the run.
     */
    bool (*run)(idem_owner *owner);

    /* How the finished run ended. `outcome` must last until the attempt's end. */
    idem_ending (*ending)(idem_owner *owner, idem_bytes *outcome);

    /* Optional: a dispatch of the handler's has given it `status`, or IDEM_DEFERRED: will later. */
    void (*nested_ended)(idem_owner *owner, idem_status status);

    /* Optional: whether an earlier build gave this payload `stored`, under its former id or not. */
    bool (*had_fingerprint)(idem_owner *owner, const idem_digest *stored, bool under_former_id);
} idem_owner_methods;

/* A member of whatever owns an attempt. */
struct idem_owner {
    const idem_owner_methods *methods;
    struct idem_attempt *attempt;
    const char *name; /* the stored name; one kind of handler always has the same pointer */
};

typedef struct idem_claim {
    const idem_identity *identity;
    uint64_t ttl_s; /* 0: the bus's */
    uint64_t wait_ms;
    bool rerun;        /* it takes over an abandoned record */
    bool reruns_later; /* it does not, but another claim of its owner's would */
    bool settles;      /* only to find out or say how that ended, and not to run again */
    bool transactional;
    bool in_turn;                /* it is never claimed ahead */
    bool reply_early;            /* if the bus does */
    bool force;                  /* it takes over a parked record too */
    uint32_t resumes;            /* not 0: it does nothing but take over this attempt */
    const idem_details *details; /* or NULL */
    idem_arena *memory; /* for a replayed outcome; not to be touched while a driver has it */
} idem_claim;

typedef enum idem_lineage {
    IDEM_NESTED,    /* it ends before the call that dispatched it, if there is one */
    IDEM_DETACHED,  /* it may outlive that call */
    IDEM_RECOVERED, /* no caller has dispatched it */
} idem_lineage;

/* Room for an attempt, or NULL. */
IDEM_API struct idem_attempt *idem_attempt_new(idem_arena *memory);

/* Start the owner's attempt. Until it is given a claim, it runs without a record. */
IDEM_API void idem_attempt_open(idem_owner *owner, idem_bus *bus, idem_lineage lineage);

/* It may end at once, as when it is transactional and the store is not. */
IDEM_API void idem_attempt_claim(struct idem_attempt *attempt, const idem_claim *claim);

/* On a loop, its handler is to run on a worker; if there is none, it ends as IDEM_ERR_BUSY. */
IDEM_API void idem_attempt_mark_slow(struct idem_attempt *attempt);

/* End one that has no claim, for a reason that its owner knows. */
void idem_attempt_stop(struct idem_attempt *attempt);

/* The run is over. Call it once, from any thread, even before `run` has returned. */
IDEM_API void idem_attempt_finish(struct idem_attempt *attempt);

/* Tell the enclosing handler's owner what a call on `bus`, or on none, has returned to it. */
void idem_attempt_tell_parent(const idem_bus *bus, idem_status status);

/* Count a duplicate that its owner has recognised without the store. */
void idem_attempt_note_duplicate(const struct idem_attempt *original);

typedef struct idem_result {
    bool ended;
    bool recorded;
    bool commit_refused;
    idem_status status; /* IDEM_OK if the run's own ending stands, or for a replay */
    uint64_t retry_after_ms;
    const idem_error *error;  /* the cause of `status`, or of an outcome that is not recorded */
    const idem_bytes *replay; /* an earlier run's outcome, or NULL */
    const idem_record *found; /* what made it IDEM_ERR_KEY_REUSED or IDEM_ERR_ABANDONED */
    const idem_digest *id;    /* of the record that it ended at, or NULL */
} idem_result;

IDEM_API idem_result idem_attempt_result(const struct idem_attempt *attempt);

/* Whether another caller holds its key, and it has yet to wait or give up. */
bool idem_attempt_is_waiting(const struct idem_attempt *attempt);

/* Its record's id, or NULL if it has none. */
IDEM_API const idem_digest *idem_attempt_id(const struct idem_attempt *attempt);

/* As the functions of a call that have the like names. */
IDEM_API uint32_t idem_attempt_number(const struct idem_attempt *attempt);
bool idem_attempt_is_recovered(const struct idem_attempt *attempt);
idem_bus *idem_attempt_bus(struct idem_attempt *attempt);
idem_connection *idem_attempt_transaction(const struct idem_attempt *attempt);

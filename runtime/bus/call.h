/* A call of a command's or an event's handler. bus/call.c is what that handler can do with it. */
#pragma once

#include "bus/attempt.h"
#include "bus/reply.h"
#include "codec/outcome.h"

#include <idem/map.h>

#include <stdatomic.h>

/* The abandoned attempt that a recovery goes on with. */
typedef struct idem_resumption {
    idem_identity identity;
    uint32_t attempt;
} idem_resumption;

/* The request that a command was made from. Its outcome is recorded before it is answered. */
typedef struct idem_origin {
    uint64_t wait_ms;
    bool slow;
    idem_reply_memory lent; /* if it has an arena, a submit takes all its memory from there */

    /* Set when the dispatch ends. */
    uint32_t attempt;
    idem_buffer headers; /* the call's, in the reply's memory */
} idem_origin;

struct idem_call {
    idem_owner owner;
    struct idem_engine *engine;
    const idem_command *command;
    const void *payload;
    idem_arena *memory;
    const idem_digest *unrecorded_id; /* for derived keys, where there is no record; or NULL */
    bool reruns;                      /* even after idem_abandon() in a transaction */

    idem_status (*admit)(idem_call *call); /* until it has let the first run start; or NULL */
    bool asking;                           /* this run is of the recovery function */
    uint32_t cleared_attempt;              /* the last that is known to follow no effect */
    uint32_t unrecorded_attempts;          /* earlier ones, of which its record knows nothing */
    bool out_of_memory;
    bool lacks_event; /* an emit has failed, as `error` says, so the call must not succeed */
    bool nested_reply_ready;
    atomic_bool deferred;
    atomic_bool submitted;        /* it has submitted a command since `declared` was set */
    _Atomic idem_status declared; /* through idem_reject(), idem_fail() or idem_abandon() */
    idem_status status;           /* the call's own ending, which `error` describes */
    void *draft;                  /* the result as the handler wrote it */
    idem_bytes encoded;           /* the draft as msgpack; empty if it could not be encoded */

    idem_buffer headers; /* of idem_outcome_header: this run's, or a replay's */
    idem_origin *origin; /* or NULL */

    /* Of a command. */
    idem_bus *bus; /* the handle that it came through */
    void *result;  /* the caller's, which is written last, since the payload may point into it */
    idem_reply *reply;
    const idem_resumption *resumption; /* or NULL */
    const char *function_key;
    bool owns_memory; /* the reply's, as opposed to sharing an outer call's */
    void **middleware_states;
    size_t middleware_passed;

    idem_error error;
    idem_outcome_space outcome_space;
    idem_reply nested_reply;
    idem_reply_memory nested_memory;
};

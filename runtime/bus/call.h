/* One dispatch of a command. bus/stages.h moves it along; bus/call.c is what a handler can do. */
#pragma once

#include "bus/job.h"
#include "codec/outcome.h"

#include <idem/map.h>

#include <semaphore.h>

/* A deferred call goes on once both its handler has returned and idem_finish() was called. */
typedef enum idem_handoff {
    IDEM_HANDOFF_RUNNING,
    IDEM_HANDOFF_PARKED,
    IDEM_HANDOFF_FINISHED,
} idem_handoff;

struct idem_call {
    idem_bus *bus;
    const idem_command *command;
    const void *payload;
    void *result; /* the caller's, which is written last, since the payload may point into it */
    idem_reply *reply;
    idem_arena *memory; /* the reply's */
    bool owns_memory;   /* as opposed to sharing an outer call's */

    void **middleware_states;
    size_t middleware_passed;

    /* The calls that this thread is in the middle of. */
    const idem_call *outer;
    const idem_call *batch;
    size_t batch_size;

    bool keyed; /* `job` is open; without a key, only its ticket's step is set */
    bool out_of_memory;
    bool nested_reply_ready;
    idem_status declared; /* through idem_reject(), idem_fail() or idem_abandon() */
    idem_status status;   /* the call's own ending, which `error` describes */
    void *draft;          /* the result as the handler wrote it */
    idem_bytes encoded;   /* the draft as msgpack; empty if it could not be encoded */
    idem_connection *transaction;

    atomic_bool deferred;
    _Atomic idem_handoff handoff;
    void (*resume)(idem_call *call); /* told of idem_finish(), on its thread; NULL: block for it */
    sem_t finished;

    idem_job job;
    idem_error error;
    idem_outcome_space outcome_space;
    idem_reply nested_reply;
};

/*
 * idem: a command bus that makes retries safe.
 *
 * Annotate a struct, run idem-gen on its header, and dispatch through the
 * generated <type>_dispatch(). The library never prints, exits or changes a
 * signal's disposition.
 */
#ifndef IDEM_IDEM_H
#define IDEM_IDEM_H

#include <idem/annotations.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IDEM_API __attribute__((visibility("default")))
#define IDEM_PRINTF(format_at, arguments_at) \
    __attribute__((__format__(__printf__, format_at, arguments_at)))

/** Initialises any options struct: its size, then the default for every field. */
#ifdef __cplusplus
#define IDEM_OPTIONS_INIT(type) \
    ([] { \
        type options{}; \
        options.size = sizeof(type); \
        return options; \
    }())
#else
#define IDEM_OPTIONS_INIT(type) \
    { \
        .size = sizeof(type) \
    }
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Limits. */
#define IDEM_KEY_MAX 4096        /* bytes in a key, and in a scope */
#define IDEM_RESULT_MAX 16777216 /* bytes in a stored result, as msgpack */
#define IDEM_DEPTH_MAX 128       /* levels of nesting in a command or a result */

/* Statuses and errors */

#define IDEM_STATUSES(X) \
    X(IDEM_OK) \
    X(IDEM_ERR_REJECTED)      /* the handler or a middleware said no */ \
    X(IDEM_ERR_FAILED)        /* nothing happened; a retry runs the handler */ \
    X(IDEM_ERR_ABANDONED)     /* the outcome of this or an earlier attempt is unknown */ \
    X(IDEM_ERR_IN_PROGRESS)   /* another caller holds the key */ \
    X(IDEM_ERR_KEY_REUSED)    /* the key came with a different payload */ \
    X(IDEM_ERR_KEY_MISSING)   /* a key or scope is NULL, empty or all zero bytes */ \
    X(IDEM_ERR_KEY_INVALID)   /* a key or scope is over IDEM_KEY_MAX */ \
    X(IDEM_ERR_UNREPLAYABLE)  /* it ran, but its result cannot be given */ \
    X(IDEM_ERR_STORE)         /* the store is unreachable, full or unsafe */ \
    X(IDEM_ERR_ARGUMENT)      /* the call makes no sense */ \
    X(IDEM_ERR_MEMORY)        /* out of memory, threads or descriptors */ \
    X(IDEM_ERR_BUSY)          /* an event loop has its limit in flight */ \
    X(IDEM_ERR_NOT_ABANDONED) /* there is no abandoned attempt to settle */ \
    X(IDEM_DEFERRED)          /* only from idem_defer(); a caller never gets it */

#define IDEM_ENUMERATOR(name) name,
typedef enum IDEM_ENUM32 idem_status { IDEM_STATUSES(IDEM_ENUMERATOR) } idem_status;
#undef IDEM_ENUMERATOR

/** The enumerator's name, such as "IDEM_ERR_STORE". The text is static. */
IDEM_API const char *idem_status_name(idem_status status);

/** Why a call failed. idem's own messages never hold a key or a password. */
typedef struct idem_error {
    int code; /* a handler's or middleware's own code; otherwise the status */
    char message[256];
} idem_error;

/** Fill `error`, which may be NULL, and return `status`. A long message is cut. */
IDEM_API idem_status idem_error_set(idem_error *error, idem_status status, const char *format, ...)
    IDEM_PRINTF(3, 4);

/* Plain values */

/** 128 bits of SHA-256: a record's id, or a payload's fingerprint. */
typedef struct idem_digest {
    unsigned char bytes[16];
} idem_digest;

/** A record's id as idemctl prints it: 32 hex digits and a NUL. Returns `text`. */
#define IDEM_ID_TEXT_SIZE 33
IDEM_API char *idem_id_text(const idem_digest *id, char text[IDEM_ID_TEXT_SIZE]);

/** Bytes that belong to someone else. */
typedef struct idem_bytes {
    const unsigned char *data;
    size_t size;
} idem_bytes;

/** Memory that is freed all at once by its owner. One thread uses it at a time. */
typedef struct idem_arena idem_arena;

/** Zeroed memory, aligned for any standard type, or NULL. */
IDEM_API void *idem_arena_alloc(idem_arena *arena, size_t size);

/* Replies */

/**
 * How a dispatch ended. Start with IDEM_REPLY_INIT, and reuse it to save allocations.
 *
 * Ownership: the memory behind a result's pointers belongs to the reply. It lasts
 * until idem_reply_free(), or until the next dispatch with this reply has returned.
 * Threads: one dispatch at a time.
 */
typedef struct idem_reply {
    idem_status status;
    bool replayed;           /* the outcome is an earlier run's */
    bool recorded;           /* the store has acknowledged the outcome */
    uint64_t retry_after_ms; /* set with IDEM_ERR_IN_PROGRESS */
    idem_error error;
    struct idem_reply_memory *memory; /* private */
    idem_digest id;                   /* its record's; zero if it has none */
} idem_reply;

#define IDEM_REPLY_INIT \
    { \
        IDEM_OK, false, false, 0, { 0, { 0 } }, NULL, \
        { \
            { \
                0 \
            } \
        } \
    }

/** Free a reply's memory. The reply, which may be NULL, can then be used again. */
IDEM_API void idem_reply_free(idem_reply *reply);

/* Inside a handler */

typedef struct idem_bus idem_bus;

/**
 * One dispatch, as its handler, key function and middleware see it. It is valid
 * until the dispatch ends, for one thread at a time.
 */
typedef struct idem_call idem_call;

/** The bus's `context` option. */
IDEM_API void *idem_context(const idem_call *call);

/** 1 at first; higher when a handler or recovery function follows an abandoned attempt. */
IDEM_API uint32_t idem_attempt(const idem_call *call);

/**
 * Memory behind a result's pointers: zeroed, and owned by the caller's reply.
 *
 * These return NULL when memory runs out. A handler that still returns IDEM_OK
 * may have a hole in its result, so the outcome is IDEM_ERR_UNREPLAYABLE.
 * idem_strdup() of NULL is NULL.
 */
IDEM_API void *idem_alloc(idem_call *call, size_t size);
IDEM_API char *idem_strdup(idem_call *call, const char *text);
IDEM_API char *idem_format(idem_call *call, const char *format, ...) IDEM_PRINTF(2, 3);

/**
 * A key for a downstream service: 32 hex digits, the same for this `step` on every
 * attempt. A run without a key gets a random one. Owned as by idem_alloc().
 */
IDEM_API const char *idem_derive_key(idem_call *call, const char *step);

/** Return this for a final no. It is recorded, and duplicates get it too. */
IDEM_API idem_status idem_reject(idem_call *call, int code, const char *format, ...)
    IDEM_PRINTF(3, 4);

/** Return this when nothing happened. A retry runs the handler. */
IDEM_API idem_status idem_fail(idem_call *call, int code, const char *format, ...)
    IDEM_PRINTF(3, 4);

/** Return this when the handler cannot tell. A retry is treated as after a crash. */
IDEM_API idem_status idem_abandon(idem_call *call, int code, const char *format, ...)
    IDEM_PRINTF(3, 4);

/**
 * Return this to give the outcome later, through idem_finish(). The call, its
 * command, its result and its lease last until then. A blocking dispatch waits.
 */
IDEM_API idem_status idem_defer(idem_call *call);

/**
 * End a deferred call with what its handler would have returned. Call it once, from
 * any thread, even before the handler has returned; the call is then no longer valid.
 */
IDEM_API void idem_finish(idem_call *call, idem_status status);

/**
 * The bus, for a nested dispatch on any thread: it makes this call the parent, whose transaction
 * a transactional command joins. The handle is valid only as long as the call.
 */
IDEM_API idem_bus *idem_call_bus(const idem_call *call);

/**
 * A reply for nested blocking dispatches. Every result that it carries lasts as long
 * as this call's own result. It needs no idem_reply_free().
 */
IDEM_API idem_reply *idem_call_reply(idem_call *call);

/** The command's stored name. */
IDEM_API const char *idem_call_name(const idem_call *call);

/** Its record's id, for logs. It is zero without a key, and until the key has been found. */
IDEM_API idem_digest idem_call_id(const idem_call *call);

/** The struct that was dispatched. */
IDEM_API const void *idem_call_payload(const idem_call *call);

/* Middleware */

/**
 * A wrapper around every dispatch, duplicates included. Either function may be NULL.
 *
 * `before` runs ahead of the key function and the claim, in the order given. It
 * returns IDEM_OK, or refuses with idem_reject() or idem_fail(), which leaves the key
 * unused. `after` runs in reverse order for each middleware that let the call pass,
 * with whatever its `before` left in `*state`.
 * Threads: both run on the dispatching thread, so several may run at once.
 */
typedef struct idem_middleware {
    idem_status (*before)(void *context, idem_call *call, void **state);
    void (*after)(void *context, const idem_call *call, void *state, const idem_reply *reply);
    void *context;
} idem_middleware;

/* Observing */

#define IDEM_NOTICES(X) \
    X(IDEM_NOTICE_STARTED, "started")         /* a claim was granted */ \
    X(IDEM_NOTICE_RECORDED, "recorded")       /* the store has the outcome */ \
    X(IDEM_NOTICE_REPLAYED, "replayed")       /* a duplicate found the outcome */ \
    X(IDEM_NOTICE_KEY_REUSED, "key_reused")   /* a key came with another payload */ \
    X(IDEM_NOTICE_IN_PROGRESS, "in_progress") /* a duplicate was turned away */ \
    X(IDEM_NOTICE_RELEASED, "released")       /* a claim was given back unused */ \
    X(IDEM_NOTICE_ABANDONED, "abandoned")     /* an unknown outcome was left, or met */ \
    X(IDEM_NOTICE_LEASE_LOST, "lease_lost")   /* a running handler lost its claim */ \
    X(IDEM_NOTICE_STORE_ERROR, "store_error") /* the store did not do what was asked */ \
    X(IDEM_NOTICE_UNRECOVERED, "unrecovered") /* a recovery left a record to another */ \
    X(IDEM_NOTICE_UNPUBLISHED, "unpublished") /* a relay could not publish an event */

#define IDEM_ENUMERATOR(name, text) name,
typedef enum IDEM_ENUM32 idem_notice_kind {
    IDEM_NOTICES(IDEM_ENUMERATOR) IDEM_NOTICE_KINDS
} idem_notice_kind;
#undef IDEM_ENUMERATOR

/** A name for logs and metrics, such as "key_reused". The text is static. */
IDEM_API const char *idem_notice_name(idem_notice_kind kind);

/** Something that happened to a record. It is valid during the observer's call. */
typedef struct idem_notice {
    idem_notice_kind kind;
    uint32_t attempt;    /* 0 if unknown */
    const char *name;    /* the stored name of the command, route or event handler */
    idem_digest id;      /* the record's id; never the raw key */
    const char *message; /* the cause, for the last three kinds; otherwise "" */
} idem_notice;

/**
 * Threads: called on dispatching threads and on the bus's own, several at once. It
 * must return, and quickly; it must not dispatch, fork or close the bus.
 */
typedef void idem_observer(void *context, const idem_notice *notice);

/* The bus */

/** Start with IDEM_BUS_OPTIONS_INIT. Zero means the default. */
typedef struct idem_bus_options {
    uint64_t size;
    void *context;            /* for idem_context() and the observer */
    uint64_t ttl_s;           /* how long an outcome is kept; 0: 24 hours */
    uint64_t lease_ms;        /* how soon a dead owner is noticed; 0: 30 seconds */
    uint64_t wait_ms;         /* how long a duplicate waits for the outcome; 0: not at all */
    uint64_t timeout_ms;      /* the limit on each store operation; 0: 5 seconds */
    uint64_t max_run_ms;      /* how long a handler's lease is renewed; 0: 1 hour */
    uint64_t max_connections; /* for blocking callers; 0: the store's choice */
    uint64_t early_reply;     /* 1: return once the outcome is sent, not acknowledged */
    const char *name_space;   /* keeps apart services that share a store; NULL: "" */
    idem_observer *observer;
    const idem_middleware *middleware;
    size_t middleware_count;
    uint64_t unsettled_ttl_s; /* the least time for which an unknown outcome is kept; 0: 30 days */
    uint64_t max_crashes;     /* after which a recoverable command is parked; 0: 10 */

    /*
     * Keys of 64 hex digits, between spaces, commas or line ends. The first seals outcomes,
     * payloads and labels in the store, and any opens them. NULL: nothing is sealed.
     */
    const char *seal_keys;
} idem_bus_options;

#define IDEM_BUS_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_bus_options)

/**
 * Open a bus on the store that `url` names.
 *
 * Returns IDEM_ERR_ARGUMENT for a URL or option that makes no sense, and
 * IDEM_ERR_STORE if the store cannot be reached or would lose records.
 *
 * Ownership: `url` and `options` are copied. Close `*bus` with idem_bus_close(); it is
 * NULL after any failure. `options` and `error` may be NULL.
 * Threads: any number may share the bus, and a forked child may go on using it.
 */
IDEM_API idem_status idem_bus_open(idem_bus **bus, const char *url, const idem_bus_options *options,
                                   idem_error *error);

/**
 * Close the bus, which may be NULL. Every dispatch must have returned, and every loop be closed.
 *
 * It waits for any store call that is under way, and then gives outcomes that the store has yet to
 * acknowledge `timeout_ms` more.
 */
IDEM_API void idem_bus_close(idem_bus *bus);

/** How many notices of this kind the bus has had. Threads: any. */
IDEM_API uint64_t idem_bus_count(const idem_bus *bus, idem_notice_kind kind);

/**
 * Write the metrics in Prometheus's text format. Like snprintf(), it returns the whole text's
 * length, which may grow by the next call, and writes at most `size` bytes.
 *
 * It never waits for the store. The first call starts the histograms and the counting of unsettled
 * records, so those appear in later ones. Threads: any.
 */
IDEM_API size_t idem_bus_metrics(const idem_bus *bus, char *text, size_t size);

/* Event loops */

/**
 * Dispatch without blocking, through the generated <type>_submit().
 *
 * Threads: a loop belongs to one thread, which also runs its callbacks and handlers;
 * IDEM_TRANSACTIONAL ones run on threads of the loop's own, up to `max_connections` at
 * once. A bus may have many loops. A forked child opens its own, and leaves its parent's alone.
 */
typedef struct idem_loop idem_loop;

/** Start with IDEM_LOOP_OPTIONS_INIT. Zero means the default. */
typedef struct idem_loop_options {
    uint64_t size;
    uint64_t max_in_flight; /* past it, a submit returns IDEM_ERR_BUSY; 0: 1024 */
    uint64_t max_workers;   /* threads for the slow handlers of HTTP routes; 0: 256 */
} idem_loop_options;

#define IDEM_LOOP_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_loop_options)

/** Told once that a submitted command has ended. It may submit more. */
typedef void idem_callback(void *context, idem_reply *reply);

/**
 * Ownership: close `*loop` before its bus; it is NULL after any failure. `options` and
 * `error` may be NULL.
 */
IDEM_API idem_status idem_loop_open(idem_loop **loop, idem_bus *bus,
                                    const idem_loop_options *options, idem_error *error);

/** The descriptor to watch for reading, level-triggered. It never changes. */
IDEM_API int idem_loop_fd(const idem_loop *loop);

/** How long to wait for the descriptor, at most; -1 for no limit. Ask before each wait. */
IDEM_API int idem_loop_timeout_ms(const idem_loop *loop);

/** Do what is ready, without blocking. Call it when the descriptor or the timeout fires. */
IDEM_API void idem_loop_process(idem_loop *loop);

/**
 * Finish all that is in flight, running its handlers and callbacks, and free the loop,
 * which may be NULL. It waits for deferred calls. Not to be called from a callback.
 */
IDEM_API void idem_loop_close(idem_loop *loop);

#ifdef __cplusplus
}
#endif

#endif

/*
 * The Idempotency-Key header, for any HTTP server. Link with idem-http.
 *
 * Hand over each request once the application has authenticated it. idem says to pass it on, to
 * run its handler, or what to send instead. <idem/microhttpd.h> does this for libmicrohttpd.
 */
#ifndef IDEM_HTTP_H
#define IDEM_HTTP_H

#include <idem/idem.h>

#ifdef __cplusplus
extern "C" {
#endif

struct idem_command;
struct idem_field;
struct sockaddr;

typedef struct idem_http idem_http;
typedef struct idem_http_exchange idem_http_exchange;

/* Requests and responses */

typedef struct idem_http_header {
    const char *name;
    const char *value;
} idem_http_header;

/** Start with IDEM_HTTP_REQUEST_INIT. What it points to must last until idem_http_end(). */
typedef struct idem_http_request {
    uint64_t size;
    const char *method;
    const char *target;              /* the path and query as sent, not decoded */
    const idem_http_header *headers; /* all of them, repeated ones too */
    size_t header_count;
    const void *body; /* NULL, with a size, if it was not read or there was no room for it */
    size_t body_size;
    const struct sockaddr *client;      /* for idem_http_scope_by_address() */
    void *context;                      /* yours, such as the authenticated user */
    uint64_t max_response_header_bytes; /* that the server can send in answer; 0: any */
} idem_http_request;

#define IDEM_HTTP_REQUEST_INIT IDEM_OPTIONS_INIT(idem_http_request)

/** The value of the first header of this name, in any letter case, or NULL. `request` may be NULL.
 */
IDEM_API const char *idem_http_request_header(const idem_http_request *request, const char *name);

/** What a response does to its key. */
typedef enum IDEM_ENUM32 idem_http_ending {
    IDEM_HTTP_BY_STATUS, /* as the route's `keep` says, or else the status itself */
    IDEM_HTTP_STORE,     /* retries get this response */
    IDEM_HTTP_RELEASE,   /* nothing happened; a retry runs the handler */
    IDEM_HTTP_ABANDON,   /* the handler cannot tell; a retry is treated as after a crash */
} idem_http_ending;

/** Start with IDEM_HTTP_RESPONSE_INIT. */
typedef struct idem_http_response {
    uint64_t size;
    int status; /* 200 to 599 */
    idem_http_ending ending;
    const idem_http_header *headers;
    size_t header_count;
    const void *body;
    size_t body_size;
    uint64_t streamed; /* 1: the server sends the body itself, so it cannot be replayed */
} idem_http_response;

#define IDEM_HTTP_RESPONSE_INIT IDEM_OPTIONS_INIT(idem_http_response)

/* Routes */

/** A route's function. It ends with idem_http_finish(), at once or later, on any thread. */
typedef void idem_http_handler(void *context, idem_http_exchange *exchange);

typedef enum IDEM_ENUM32 idem_http_key_rule {
    IDEM_HTTP_KEY_REQUIRED,
    IDEM_HTTP_KEY_OPTIONAL,  /* a request without one runs unprotected */
    IDEM_HTTP_KEY_FORWARDED, /* required, and left to the handler, which gives it to a command */
} idem_http_key_rule;

/** How a route makes its command from a request. Only idem-gen writes these. */
typedef struct idem_http_binding {
    const struct idem_command *command;
    const struct idem_field *const *fields; /* the path's in order, the key's, and any scope's */
    size_t field_count;
    size_t parameter_count;
    int status; /* of a result */
} idem_http_binding;

/** idem-gen writes these from IDEM_ROUTE. By hand, start with IDEM_HTTP_ROUTE_INIT. */
typedef struct idem_http_route {
    uint64_t size;
    const char *pattern;        /* such as "POST /orders/{id}"; with no method, POST and PATCH */
    idem_http_handler *handler; /* may be NULL if the server does its own routing */
    idem_http_key_rule key;
    uint32_t rerun;   /* 1: may run again after an attempt whose outcome is unknown */
    uint64_t ttl_s;   /* 0: the bus's */
    const char *keep; /* statuses to store, and to release the key: "+5xx -404" */
    const char
        *name;     /* the pattern, or a word, that its records are stored under; NULL: `pattern` */
    uint64_t slow; /* 1: on a loop, its handler runs on one of the loop's workers */
    const idem_http_binding *binding; /* of a route on a command, which has no `handler` */
} idem_http_route;

#define IDEM_HTTP_ROUTE_INIT IDEM_OPTIONS_INIT(idem_http_route)

/* Exchanges */

#define IDEM_HTTP_OUTCOMES(X) \
    /* The handler ran. */ \
    X(IDEM_HTTP_STORED, "stored") \
    X(IDEM_HTTP_NOT_KEPT, "not_kept") /* streamed or too large; retries are told so */ \
    X(IDEM_HTTP_RELEASED, "released") \
    X(IDEM_HTTP_ABANDONED, "abandoned") \
    X(IDEM_HTTP_NOT_RECORDED, "not_recorded") /* the store has yet to take the response */ \
    X(IDEM_HTTP_UNPROTECTED, "unprotected") \
    X(IDEM_HTTP_FORWARDED, "forwarded") \
    X(IDEM_HTTP_RESPONSE_INVALID, "response_invalid") \
    /* It did not. */ \
    X(IDEM_HTTP_REPLAYED, "replayed") \
    X(IDEM_HTTP_KEY_MISSING, "key_missing") \
    X(IDEM_HTTP_KEY_INVALID, "key_invalid") \
    X(IDEM_HTTP_KEY_REUSED, "key_reused") \
    X(IDEM_HTTP_IN_PROGRESS, "in_progress") \
    X(IDEM_HTTP_OUTCOME_UNKNOWN, "outcome_unknown") \
    X(IDEM_HTTP_UNREPLAYABLE, "unreplayable") \
    X(IDEM_HTTP_SCOPE_MISSING, "scope_missing") \
    X(IDEM_HTTP_REQUEST_AMBIGUOUS, "request_ambiguous") \
    X(IDEM_HTTP_BODY_TOO_LARGE, "body_too_large") \
    X(IDEM_HTTP_STORE_UNAVAILABLE, "store_unavailable") \
    X(IDEM_HTTP_OVERLOADED, "overloaded") \
    X(IDEM_HTTP_INTERNAL_ERROR, "internal_error") \
    /* Only on a command's route. */ \
    X(IDEM_HTTP_BODY_INVALID, "body_invalid") \
    X(IDEM_HTTP_PARAMETER_INVALID, "parameter_invalid") \
    X(IDEM_HTTP_MEDIA_TYPE_UNSUPPORTED, "media_type_unsupported") \
    X(IDEM_HTTP_REJECTED, "rejected") /* by the handler or a middleware */ \
    X(IDEM_HTTP_FAILED, "failed")     /* the same, with the key left unused */

#define IDEM_ENUMERATOR(name, text) name,
typedef enum IDEM_ENUM32 idem_http_outcome {
    IDEM_HTTP_OUTCOMES(IDEM_ENUMERATOR)
} idem_http_outcome;
#undef IDEM_ENUMERATOR

/** A name for logs, and a problem's `code`, such as "key_reused". The text is static. */
IDEM_API const char *idem_http_outcome_name(idem_http_outcome outcome);

/**
 * One request to a route. idem makes and fills it; only read it.
 *
 * Ownership: it lasts, with all that it points to, until idem_http_end().
 * Threads: one at a time.
 */
struct idem_http_exchange {
    const idem_http_request *request;
    const idem_http_route *route; /* NULL if the request had no method or target */
    const char *name;             /* the route's stored name, such as "POST /orders/{}" */
    const char *key;              /* as sent, without quotes; NULL if there is no valid one */
    const char *scope;            /* NULL without a key */
    idem_digest id;     /* the record's id; zero if none was sought, as on a forwarded route */
    uint32_t attempt;   /* 1 at first; higher when a `rerun` route follows an abandoned attempt */
    idem_arena *memory; /* for idem_arena_alloc(), from the handler and the hooks */

    /* Set from IDEM_HTTP_SEND on. */
    idem_http_outcome outcome;
    const char *cause; /* for your logs, not for the client; often "" */
    const idem_http_response *response;
};

/** The decoded path segment that the pattern calls `{name}`. NULL if it has none. */
IDEM_API const char *idem_http_parameter(const idem_http_exchange *exchange, const char *name);

/** As idem_derive_key(), owned by the exchange. NULL without a key, or if memory runs out. */
IDEM_API const char *idem_http_derive_key(idem_http_exchange *exchange, const char *step);

/* Inside a command's handler, recovery function or middleware */

/**
 * The request that the command was made from, with its headers and its `context`. It is NULL if the
 * command was dispatched directly, by another handler or by a recovery.
 * Ownership: it lasts as long as the call.
 */
IDEM_API const idem_http_request *idem_call_request(const idem_call *call);

/**
 * Add a header, which is copied, to the response. It is recorded with a result or a rejection,
 * however the command was dispatched, so every retry through a route gets it.
 *
 * Returns false, and adds nothing, if the name or the value is NULL or has a character that HTTP
 * forbids; for Content-Type, Content-Encoding, Content-Length, Transfer-Encoding and Connection;
 * and if memory runs out. Threads: as the call's.
 */
IDEM_API bool idem_call_add_header(idem_call *call, const char *name, const char *value);

/* Setting up */

/** Says whose key this is, such as the user's id. It is copied. NULL or "" refuses with 403. */
typedef const char *idem_http_scope(void *context, const idem_http_exchange *exchange);

/** The client's IP address. Behind a proxy, that is the proxy's. */
IDEM_API const char *idem_http_scope_by_address(void *context, const idem_http_exchange *exchange);

/** One scope, "*", for everyone: whoever knows a key and its request gets the response. */
IDEM_API const char *idem_http_scope_shared(void *context, const idem_http_exchange *exchange);

/** Bytes that are equal just when two requests are the same. NULL `data`: idem's own rule. */
typedef idem_bytes idem_http_fingerprint(void *context, const idem_http_exchange *exchange);

/** Changes the `problem` that idem would send. Point it at static or the exchange's memory. */
typedef void idem_http_responder(void *context, const idem_http_exchange *exchange,
                                 idem_http_response *problem);

/** Told of each exchange once, when its outcome is known and before its response is sent. */
typedef void idem_http_observer(void *context, const idem_http_exchange *exchange);

/**
 * Start with IDEM_HTTP_OPTIONS_INIT. Zero means the default; `routes` and `scope` have none.
 * Threads: the hooks run on whichever thread has the exchange, so several may run at once.
 */
typedef struct idem_http_options {
    uint64_t size;
    void *context; /* for handlers and hooks */
    const idem_http_route *routes;
    size_t route_count;
    idem_http_scope *scope;
    idem_http_fingerprint *fingerprint;
    idem_http_responder *responder;
    idem_http_observer *observer;
    const char *key_header;          /* NULL: "Idempotency-Key" */
    const char *replayed_header;     /* NULL: "Idempotent-Replayed" */
    const char *const *kept_headers; /* an allow-list; NULL: no list */
    size_t kept_header_count;
    uint64_t max_key_bytes;      /* 0: 255 */
    uint64_t max_body_bytes;     /* of a request; 0: 16 MiB */
    uint64_t max_response_bytes; /* of a stored response; 0: IDEM_RESULT_MAX */
    uint64_t wait_ms;            /* how long a duplicate waits for the first; 0: the bus's */
    uint64_t missing_key_status; /* 400 or 422; 0: 400 */
    uint64_t require_record;     /* 1: send 503 instead of a response that was not recorded */
} idem_http_options;

#define IDEM_HTTP_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_http_options)

/**
 * Protect some routes with the records of `bus`. Returns IDEM_ERR_ARGUMENT for a route or an
 * option that makes no sense.
 *
 * Ownership: `options` is copied, with its routes and text. Close `*http` before the bus; it is
 * NULL after any failure. `error` may be NULL.
 * Threads: any number may share `*http`.
 */
IDEM_API idem_status idem_http_open(idem_http **http, idem_bus *bus,
                                    const idem_http_options *options, idem_error *error);

/** Close `http`, which may be NULL. Every exchange must have ended. */
IDEM_API void idem_http_close(idem_http *http);

/* Serving */

typedef enum IDEM_ENUM32 idem_http_step {
    IDEM_HTTP_PASS, /* no route matches: serve it as if idem were not there */
    IDEM_HTTP_RUN,  /* run the handler, and give its response to idem_http_finish() */
    IDEM_HTTP_SEND, /* send the exchange's `response`, then call idem_http_end() */
} idem_http_step;

/** A request's route, owned by `http`. NULL if it would pass, so its body need not be collected. */
IDEM_API const idem_http_route *idem_http_find_route(const idem_http *http, const char *method,
                                                     const char *target);

/**
 * Ask before reading a body, with `body_size` set to its stated length, or to 1 if it has none yet.
 * False if the request will pass or be refused whatever its body: then begin it as it is.
 */
IDEM_API bool idem_http_needs_body(const idem_http *http, const idem_http_request *request);

/**
 * Begin a request, blocking on the store. `*exchange` is NULL with IDEM_HTTP_PASS. Every failure
 * is a response to send; if there is no memory for an exchange, it has no `request` or `route`.
 * A route on a command is dispatched on this thread, and never gives IDEM_HTTP_RUN.
 */
IDEM_API idem_http_step idem_http_begin(idem_http *http, const idem_http_request *request,
                                        idem_http_exchange **exchange);

/**
 * Told IDEM_HTTP_RUN if the handler is to run, and in any case IDEM_HTTP_SEND. idem itself calls
 * the handler of a command or of a `slow` route, so those are only told IDEM_HTTP_SEND.
 */
typedef void idem_http_callback(void *context, idem_http_exchange *exchange, idem_http_step step);

/**
 * Begin a request without blocking, on a loop of the same bus. False means IDEM_HTTP_PASS, and
 * no callback. A refusal that needs no store reaches `callback` before this returns.
 *
 * Threads: the loop's, which also runs `callback`. idem_loop_close() waits for each exchange's
 * idem_http_finish().
 */
IDEM_API bool idem_http_submit(idem_http *http, idem_loop *loop, const idem_http_request *request,
                               idem_http_callback *callback, void *context);

/**
 * After IDEM_HTTP_RUN, record the handler's response, which is copied. Call it once, from any
 * thread. After idem_http_begin() it blocks, and leaves the exchange at IDEM_HTTP_SEND. After
 * idem_http_submit() it returns at once, and the exchange is not yours until its callback.
 */
IDEM_API void idem_http_finish(idem_http_exchange *exchange, const idem_http_response *response);

/**
 * The same, with the problem that stands for a command's failed `reply`: 409 for
 * IDEM_ERR_IN_PROGRESS, 422 for IDEM_ERR_KEY_REUSED, 503 for IDEM_ERR_STORE and so on.
 * The 409 and the 503 free the key, and the other statuses count as a handler's own.
 */
IDEM_API void idem_http_finish_error(idem_http_exchange *exchange, const idem_reply *reply);

/**
 * Free an exchange, which may be NULL. One that is still at IDEM_HTTP_RUN gets no response, and
 * its key is left as after a crash.
 * Threads: any; but the loop's, between idem_http_finish() and a submitted exchange's callback.
 */
IDEM_API void idem_http_end(idem_http_exchange *exchange);

/**
 * Give a route's abandoned record the response that its retries will get, whatever its status and
 * `ending`. Otherwise as idem_record_resolve() in <idem/records.h>.
 */
IDEM_API idem_status idem_http_resolve(idem_http *http, const idem_digest *id,
                                       const idem_http_response *response, idem_error *error);

#ifdef __cplusplus
}
#endif

#endif

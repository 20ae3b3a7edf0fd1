/*
 * A libmicrohttpd server with idem's routes in front. Link with idem-microhttpd.
 *
 * idem_microhttpd_open() takes the place of MHD_start_daemon(). A request to a route goes to the
 * route's handler, and is suspended while the store answers. Every other goes to `fallback`.
 */
#ifndef IDEM_MICROHTTPD_H
#define IDEM_MICROHTTPD_H

#include <idem/http.h>

#include <microhttpd.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct idem_microhttpd idem_microhttpd;

/**
 * Decides on a request to a route, before its key or body is looked at. To refuse, queue a
 * response and return false. `*state` becomes the request's `context`, and is what an
 * MHD_OPTION_NOTIFY_COMPLETED callback gets.
 */
typedef bool idem_microhttpd_authenticator(void *context, struct MHD_Connection *connection,
                                           const idem_http_route *route, void **state);

/** Adds headers to each response from a route, replays and problems too. They are not stored. */
typedef void idem_microhttpd_decorator(void *context, const idem_http_exchange *exchange,
                                       struct MHD_Response *response);

/** Start with IDEM_MICROHTTPD_OPTIONS_INIT. Zero means the default. */
typedef struct idem_microhttpd_options {
    uint64_t size;
    void *context;    /* for the three functions below */
    uint64_t port;    /* 0: any free one */
    uint64_t threads; /* 0: one */
    uint64_t flags;   /* enum MHD_FLAG, such as MHD_USE_TLS; none that picks threads or polling */
    const struct MHD_OptionItem *daemon_options;  /* ends with MHD_OPTION_END */
    idem_microhttpd_authenticator *authenticator; /* NULL: anyone may ask */
    idem_microhttpd_decorator *decorator;
    MHD_AccessHandlerCallback fallback; /* NULL: 404, or 405 at the path of a command */
    uint64_t body_budget_bytes; /* for all bodies in flight; 0: 256 MiB, or two of the largest */
    uint64_t upload_timeout_ms; /* for each 64 KiB of a body; 0: 30 seconds */
    uint64_t max_workers;       /* for slow handlers, beside each of `threads`; 0: 256 */
} idem_microhttpd_options;

#define IDEM_MICROHTTPD_OPTIONS_INIT IDEM_OPTIONS_INIT(idem_microhttpd_options)

/**
 * Start serving. Returns IDEM_ERR_ARGUMENT for an option that makes no sense, a route without a
 * handler, or a port that cannot be listened on.
 *
 * Ownership: `options` is copied. Close `*server` before `http`; it is NULL after any failure.
 * `options` and `error` may be NULL.
 * Threads: the handlers of commands and of `slow` routes run on workers. Other handlers, middleware
 * and hooks run on the server's own threads, where a slow one holds up other requests.
 */
IDEM_API idem_status idem_microhttpd_open(idem_microhttpd **server, idem_http *http,
                                          const idem_microhttpd_options *options,
                                          idem_error *error);

/** The port that the server listens on. */
IDEM_API uint16_t idem_microhttpd_port(const idem_microhttpd *server);

/**
 * Stop accepting, wait until every handler has finished, give the responses 5 seconds to leave,
 * and free `server`, which may be NULL. Connections that are then still suspended, by a stream or
 * by `fallback`, are closed; resume none after its response is freed or its request completes.
 * Threads: not one of the server's.
 */
IDEM_API void idem_microhttpd_close(idem_microhttpd *server);

/** The connection of an exchange that such a server handed over, for reading its values. */
IDEM_API struct MHD_Connection *idem_microhttpd_connection(const idem_http_exchange *exchange);

/**
 * As idem_http_finish(), with a streamed response, which this takes over and destroys. A retry is
 * told that the request ran, and that its response cannot be replayed. The stream may suspend its
 * connection, and any thread may resume it.
 */
IDEM_API void idem_microhttpd_stream(idem_http_exchange *exchange, int status,
                                     struct MHD_Response *response);

#ifdef __cplusplus
}
#endif

#endif

/* The adapter's parts: a server has workers, each a thread with its own daemon and loop. */
#pragma once

#include "http/microhttpd/linger.h"
#include "http/microhttpd/upload.h"

#include <idem/microhttpd.h>

#include <pthread.h>

typedef void *idem_uri_logger(void *context, const char *uri, struct MHD_Connection *connection);

typedef struct idem_microhttpd_worker {
    const idem_microhttpd *server;
    struct MHD_Daemon *daemon;
    idem_loop *loop;
    pthread_t thread;
    bool started;
    bool stopping;
    bool resumed;     /* a connection, since the daemon last ran */
    size_t suspended; /* requests that wait for the store or their handler */
    size_t unsent;    /* those, and the ones whose response has yet to leave */
    int spare_fd;     /* given up to close a connection when descriptors have run out */
    atomic_size_t connections;
    LIST_HEAD(, idem_microhttpd_request) delegated; /* to the fallback or a stream */
    LIST_HEAD(, idem_microhttpd_request) spares;
    size_t spare_count;
    idem_uploads uploads;
    idem_lingerers lingerers;
} idem_microhttpd_worker;

struct idem_microhttpd {
    idem_microhttpd_options options;
    idem_http *http;
    int stop_fd;
    int listener;
    uint16_t port;
    size_t max_connections;
    size_t connection_memory_bytes;
    atomic_size_t body_bytes;

    /* The application's daemon options that we need for ourselves, and so call in turn. */
    idem_uri_logger *log_uri;
    void *log_uri_context;
    MHD_RequestCompletedCallback completed;
    void *completed_context;

    idem_microhttpd_worker workers[];
};

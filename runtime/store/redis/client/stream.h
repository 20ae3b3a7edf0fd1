/* A socket, with or without TLS, that never raises SIGPIPE and blocks only when asked to. */
#pragma once

#include "store/redis/client/options.h"

#include <openssl/ssl.h>
#include <sys/socket.h>

/* What all TLS streams share. Both are NULL without TLS. */
typedef struct redis_tls {
    SSL_CTX *context;
    BIO_METHOD *transport;
} redis_tls;

idem_status idem_redis_tls_open(redis_tls *tls, const redis_options *options, idem_error *error);
void idem_redis_tls_close(redis_tls *tls);

/* The longest that a blocking receive waits. */
enum { REDIS_BLOCK_MS = 20 };

/* It must not move while it is open. */
typedef struct redis_stream {
    int fd; /* -1 when closed */
    SSL *tls;
    bool blocking;       /* the next read from the socket may wait */
    bool filled;         /* the last read from the socket may have left more */
    bool untrusted;      /* the failure was the server's certificate */
    int system_error;    /* errno of the last failed call on the socket; 0 for its end */
    const char *failure; /* why the last call failed */
    char failure_text[64];
} redis_stream;

typedef enum redis_progress {
    REDIS_FAILED,
    REDIS_WANTS_READ,
    REDIS_WANTS_WRITE,
    REDIS_FINISHED,
} redis_progress;

/* Start connecting. Once the socket is writable, call idem_redis_stream_connected(). */
bool idem_redis_stream_connect(redis_stream *stream, const struct sockaddr *address,
                               socklen_t size);
bool idem_redis_stream_connected(redis_stream *stream);

/* Start or carry on the TLS handshake with a server that must prove to be `name`. */
redis_progress idem_redis_stream_secure(redis_stream *stream, const redis_tls *tls, char *name);

/* These return how many bytes were moved, 0 if the socket was not ready, or -1. */
ssize_t idem_redis_stream_send(redis_stream *stream, idem_bytes bytes);
ssize_t idem_redis_stream_receive(redis_stream *stream, char *data, size_t size, bool blocking);

/* Whether another receive is due without waiting for the socket. */
bool idem_redis_stream_has_more(const redis_stream *stream);

/* An `inherited` stream is still another process's, so the server is not told. */
void idem_redis_stream_close(redis_stream *stream, bool inherited);

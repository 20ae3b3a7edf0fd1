#include "store/redis/client/stream.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

/* Keep-alive probes stop a firewall from forgetting an idle connection, and find a dead one. */
enum { KEEP_ALIVE_IDLE_S = 30, KEEP_ALIVE_INTERVAL_S = 5, KEEP_ALIVE_PROBES = 3 };

static bool fail(redis_stream *stream, int system_error)
{
    stream->system_error = system_error;
    stream->failure = system_error == 0 ? "it closed the connection"
                                        : strerror_r(system_error, stream->failure_text,
                                                     sizeof stream->failure_text);
    return false;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

bool idem_redis_stream_connect(redis_stream *stream, const struct sockaddr *address, socklen_t size)
{
    const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *stream = (redis_stream){ .fd = fd };
    if (fd < 0)
        return fail(stream, errno);
    if (address->sa_family != AF_UNIX) {
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_IDLE_S);
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_INTERVAL_S);
        set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEP_ALIVE_PROBES);
    }
    return connect(fd, address, size) == 0 || errno == EINPROGRESS || fail(stream, errno);
}

bool idem_redis_stream_connected(redis_stream *stream)
{
    /* From here on each call says whether it may block, so that a lone caller needs no poll(). */
    const struct timeval limit = { .tv_usec = REDIS_BLOCK_MS * 1000 };
    int refusal = 0;
    socklen_t size = sizeof refusal;
    if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &refusal, &size) != 0 ||
        setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0 ||
        fcntl(stream->fd, F_SETFL, 0) != 0)
        return fail(stream, errno);
    return refusal == 0 || fail(stream, refusal);
}

static ssize_t socket_result(redis_stream *stream, ssize_t moved)
{
    if (moved > 0)
        return moved;
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    fail(stream, moved < 0 ? errno : 0);
    return -1;
}

static ssize_t socket_send(redis_stream *stream, const void *data, size_t size)
{
    return socket_result(stream, send(stream->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static ssize_t socket_receive(redis_stream *stream, char *data, size_t size)
{
    const ssize_t moved = recv(stream->fd, data, size, stream->blocking ? 0 : MSG_DONTWAIT);
    stream->blocking = false;
    stream->filled = moved == (ssize_t)size;
    return socket_result(stream, moved);
}

/* OpenSSL's own socket transport uses write(), which raises SIGPIPE. */

static int transport_result(BIO *transport, int direction, ssize_t moved)
{
    BIO_clear_retry_flags(transport);
    if (moved == 0)
        BIO_set_flags(transport, direction | BIO_FLAGS_SHOULD_RETRY);
    return moved > 0 ? (int)moved : -1;
}

static int transport_write(BIO *transport, const char *data, int size)
{
    return transport_result(transport, BIO_FLAGS_WRITE,
                            socket_send(BIO_get_data(transport), data, (size_t)size));
}

static int transport_read(BIO *transport, char *data, int size)
{
    return transport_result(transport, BIO_FLAGS_READ,
                            socket_receive(BIO_get_data(transport), data, (size_t)size));
}

static long transport_control(BIO *transport, int command, long number, void *pointer)
{
    (void)transport, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL's first complaint, or NULL. Its queue is the application's too, so it is left empty. */
static const char *take_tls_error(void)
{
    const unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (code == 0)
        return NULL;
    if (ERR_GET_LIB(code) == ERR_LIB_SYS)
        return strerror(ERR_GET_REASON(code));
    const char *const reason = ERR_reason_error_string(code);
    return reason ? reason : "a TLS error";
}

static const char *load_files(SSL_CTX *context, const redis_options *options)
{
    if (options->ca_file && SSL_CTX_load_verify_locations(context, options->ca_file, NULL) != 1)
        return "ca_file";
    if (!options->ca_file && options->verify && SSL_CTX_set_default_verify_paths(context) != 1)
        return "system's certificates";
    if (!options->cert_file)
        return NULL;
    if (SSL_CTX_use_certificate_chain_file(context, options->cert_file) != 1)
        return "cert_file";
    /* Given no passphrase, OpenSSL would ask at the terminal. */
    static char no_passphrase[] = "";
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    const char *const key_file = options->key_file ? options->key_file : options->cert_file;
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return "key_file";
    return NULL;
}

idem_status idem_redis_tls_open(redis_tls *tls, const redis_options *options, idem_error *error)
{
    ERR_clear_error();
    tls->context = SSL_CTX_new(TLS_client_method());
    tls->transport = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "idem");
    if (!tls->context || !tls->transport) {
        ERR_clear_error();
        return idem_error_no_memory(error);
    }
    BIO_meth_set_write(tls->transport, transport_write);
    BIO_meth_set_read(tls->transport, transport_read);
    BIO_meth_set_ctrl(tls->transport, transport_control);
    if (SSL_CTX_get_min_proto_version(tls->context) < TLS1_2_VERSION) /* the system may ask more */
        SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    SSL_CTX_set_options(tls->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls->context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(tls->context, 1);
    SSL_CTX_set_verify(tls->context, options->verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);

    const char *const bad_file = load_files(tls->context, options);
    const char *const reason = take_tls_error();
    return bad_file ? idem_error_set(error, IDEM_ERR_ARGUMENT, "cannot use the %s for TLS: %s",
                                     bad_file, reason ? reason : "it is not valid")
                    : IDEM_OK;
}

void idem_redis_tls_close(redis_tls *tls)
{
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->transport);
}

static bool start_tls(redis_stream *stream, const redis_tls *tls, char *name)
{
    stream->tls = SSL_new(tls->context);
    BIO *const transport = stream->tls ? BIO_new(tls->transport) : NULL;
    if (!transport)
        return false;
    BIO_set_data(transport, stream);
    SSL_set_bio(stream->tls, transport, transport);
    SSL_set_hostflags(stream->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream->tls), name) == 1 ||
           (SSL_set1_host(stream->tls, name) == 1 && SSL_set_tlsext_host_name(stream->tls, name));
}

static redis_progress tls_progress(redis_stream *stream, int result)
{
    const int status = SSL_get_error(stream->tls, result);
    if (status == SSL_ERROR_NONE)
        return REDIS_FINISHED;
    if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE)
        return status == SSL_ERROR_WANT_READ ? REDIS_WANTS_READ : REDIS_WANTS_WRITE;

    const bool unverified = ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    stream->untrusted = unverified;
    stream->failure = take_tls_error();
    if (unverified)
        stream->failure = X509_verify_cert_error_string(SSL_get_verify_result(stream->tls));
    else if (!stream->failure)
        fail(stream, stream->system_error);
    return REDIS_FAILED;
}

redis_progress idem_redis_stream_secure(redis_stream *stream, const redis_tls *tls, char *name)
{
    if (!stream->tls && !start_tls(stream, tls, name)) {
        ERR_clear_error();
        fail(stream, ENOMEM);
        return REDIS_FAILED;
    }
    ERR_clear_error();
    return tls_progress(stream, SSL_connect(stream->tls));
}

static ssize_t tls_result(redis_stream *stream, int result, size_t moved)
{
    if (result == 1)
        return (ssize_t)moved;
    return tls_progress(stream, result) == REDIS_FAILED ? -1 : 0;
}

ssize_t idem_redis_stream_send(redis_stream *stream, idem_bytes bytes)
{
    if (!stream->tls)
        return socket_send(stream, bytes.data, bytes.size);
    ERR_clear_error();
    size_t moved = 0;
    const int result = SSL_write_ex(stream->tls, bytes.data, bytes.size, &moved);
    return tls_result(stream, result, moved);
}

ssize_t idem_redis_stream_receive(redis_stream *stream, char *data, size_t size, bool blocking)
{
    stream->blocking = blocking;
    if (!stream->tls)
        return socket_receive(stream, data, size);
    ERR_clear_error();
    size_t moved = 0;
    const int result = SSL_read_ex(stream->tls, data, size, &moved);
    return tls_result(stream, result, moved);
}

bool idem_redis_stream_has_more(const redis_stream *stream)
{
    return stream->filled || (stream->tls && SSL_has_pending(stream->tls));
}

void idem_redis_stream_close(redis_stream *stream, bool inherited)
{
    SSL_free(stream->tls);
    if (stream->fd >= 0) {
        /* A forked child's copy of the descriptor would keep the connection open. */
        if (!inherited)
            shutdown(stream->fd, SHUT_RDWR);
        close(stream->fd);
    }
    *stream = (redis_stream){ .fd = -1 };
}

/* Starting, running and stopping the daemons. Each shares a thread with its loop. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "http/microhttpd/listener.h"
#include "http/microhttpd/request.h"
#include "http/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    THREADS_MAX = 1024,
    DAEMON_OPTIONS_MAX = 64,
    IDLE_CONNECTION_S = 60,
    DRAIN_MS = 5000,
    RESUME_POLL_MS = 5,
    CONNECTIONS_PER_THREAD = 4096,
    CONNECTION_MEMORY_BYTES = 32 << 10,
    BODY_BUDGET_BYTES = 256 << 20,
    UPLOAD_TIMEOUT_MS = 30000,
    OUR_FLAGS = MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL |
                MHD_USE_AUTO | MHD_USE_NO_LISTEN_SOCKET,
};

/* The shorter of two timeouts, of which a negative one is none. */
static int64_t sooner(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : idem_min(a, b);
}

static int64_t daemon_timeout_ms(const idem_microhttpd_worker *worker)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(worker->daemon, &timeout_ms) != MHD_YES)
        return -1;
    return timeout_ms < INT_MAX ? (int64_t)timeout_ms : INT_MAX;
}

/* Wait for at most `limit_ms`, and do what is ready. False once the server is told to stop. */
static bool run_once(idem_microhttpd_worker *worker, int64_t limit_ms)
{
    enum { DAEMON, LOOP, LISTENER, STOP, LINGERERS };
    const idem_microhttpd *const server = worker->server;
    struct pollfd watched[LINGERERS + IDEM_LINGERERS_MAX];
    const int daemon_fd = MHD_get_daemon_info(worker->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    watched[DAEMON] = (struct pollfd){ .fd = daemon_fd, .events = POLLIN };
    watched[LOOP] = (struct pollfd){ .fd = idem_loop_fd(worker->loop), .events = POLLIN };
    watched[LISTENER] = (struct pollfd){ worker->stopping ? -1 : server->listener, POLLIN, 0 };
    watched[STOP] = (struct pollfd){ worker->stopping ? -1 : server->stop_fd, POLLIN, 0 };

    /* Without a thread of its own, the daemon gives no sign that a connection was resumed. */
    if (worker->resumed || !LIST_EMPTY(&worker->delegated))
        limit_ms = sooner(limit_ms, worker->resumed ? 0 : RESUME_POLL_MS);
    worker->resumed = false;
    limit_ms = sooner(limit_ms, daemon_timeout_ms(worker));
    limit_ms = sooner(limit_ms, idem_loop_timeout_ms(worker->loop));
    limit_ms = sooner(limit_ms, idem_uploads_expire(&worker->uploads));
    limit_ms = sooner(limit_ms, idem_lingerers_watch(&worker->lingerers, &watched[LINGERERS]));
    poll(watched, LINGERERS + worker->lingerers.count, (int)limit_ms);

    idem_lingerers_drain(&worker->lingerers, &watched[LINGERERS]);
    MHD_run(worker->daemon);
    /* A request takes two runs to come in, and its response two to go out. */
    if (daemon_timeout_ms(worker) == 0)
        MHD_run(worker->daemon);
    worker->connections =
        MHD_get_daemon_info(worker->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
    if (watched[LISTENER].revents && !watched[STOP].revents)
        idem_microhttpd_accept(worker);
    idem_loop_process(worker->loop);
    return watched[STOP].revents == 0;
}

static void *serve(void *context)
{
    idem_microhttpd_worker *const worker = context;
    while (run_once(worker, -1))
        continue;

    worker->stopping = true;
    while (worker->suspended > 0)
        run_once(worker, -1);
    const int64_t deadline_ms = idem_now_ms() + DRAIN_MS;
    for (int64_t left_ms; worker->unsent > 0 && (left_ms = deadline_ms - idem_now_ms()) > 0;)
        run_once(worker, left_ms);
    idem_microhttpd_resume_delegated(worker);
    MHD_stop_daemon(worker->daemon);
    worker->daemon = NULL;
    return NULL;
}

/* Copy the application's options, except those that we carry out ourselves. */
static idem_status read_daemon_options(idem_microhttpd *server, struct MHD_OptionItem *passed,
                                       idem_error *error)
{
    const struct MHD_OptionItem *item = server->options.daemon_options;
    for (size_t count = 0; item && item->option != MHD_OPTION_END; item++) {
        if (item->option == MHD_OPTION_THREAD_POOL_SIZE || item->option == MHD_OPTION_ARRAY ||
            count == DAEMON_OPTIONS_MAX)
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "daemon_options must be one flat list of at most %d, without "
                                  "MHD_OPTION_THREAD_POOL_SIZE; set `threads` instead",
                                  DAEMON_OPTIONS_MAX);
        if (item->option == MHD_OPTION_URI_LOG_CALLBACK) {
            server->log_uri = (idem_uri_logger *)item->value;
            server->log_uri_context = item->ptr_value;
        } else if (item->option == MHD_OPTION_NOTIFY_COMPLETED) {
            server->completed = (MHD_RequestCompletedCallback)item->value;
            server->completed_context = item->ptr_value;
        } else if (item->option == MHD_OPTION_CONNECTION_LIMIT) {
            server->max_connections = (size_t)item->value * server->options.threads;
        } else if (item->option == MHD_OPTION_CONNECTION_MEMORY_LIMIT) {
            server->connection_memory_bytes = (size_t)item->value;
        } else {
            passed[count++] = *item;
        }
    }
    return IDEM_OK;
}

static bool names_socket(const struct MHD_OptionItem *item)
{
#if MHD_VERSION >= 0x00097706
    if (item->option == MHD_OPTION_SOCK_ADDR_LEN)
        return item->ptr_value;
#endif
    return item->option == MHD_OPTION_SOCK_ADDR
               ? item->ptr_value != NULL
               : item->option == MHD_OPTION_LISTEN_SOCKET && item->value >= 0;
}

/* Returns whether there were any. */
static bool remove_socket_options(struct MHD_OptionItem *items)
{
    size_t count = 0, kept = 0;
    for (; items[count].option != MHD_OPTION_END; count++)
        if (!names_socket(&items[count]))
            items[kept++] = items[count];
    items[kept] = items[count];
    return kept < count;
}

static bool start_daemon(idem_microhttpd_worker *worker, unsigned flags,
                         const struct MHD_OptionItem *passed)
{
    const idem_microhttpd *const server = worker->server;
    errno = 0;
    worker->daemon = MHD_start_daemon(
        (unsigned)server->options.flags | flags | MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME,
        server->port, NULL, NULL, idem_microhttpd_access, worker, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_CONNECTION_S, MHD_OPTION_ARRAY, passed, MHD_OPTION_CONNECTION_LIMIT,
        UINT_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, server->connection_memory_bytes,
        MHD_OPTION_URI_LOG_CALLBACK, idem_microhttpd_started, worker, MHD_OPTION_NOTIFY_COMPLETED,
        idem_microhttpd_completed, worker, MHD_OPTION_END);
    return worker->daemon != NULL;
}

/* The first daemon binds the socket for all: on IPv6 and IPv4, unless the options choose. */
static bool bind_listener(idem_microhttpd *server, const struct MHD_OptionItem *passed, bool chosen)
{
    idem_microhttpd_worker *const first = server->workers;
    const bool dual = !chosen && !(server->options.flags & MHD_USE_IPv6);
    server->port = chosen ? 0 : (uint16_t)server->options.port;
    if (!(dual && start_daemon(first, MHD_USE_DUAL_STACK, passed)) &&
        !start_daemon(first, 0, passed))
        return false;
    server->port = MHD_get_daemon_info(first->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    server->listener = MHD_quiesce_daemon(first->daemon);
    return true;
}

static idem_status open_worker(idem_microhttpd *server, idem_microhttpd_worker *worker,
                               const struct MHD_OptionItem *passed, idem_error *error)
{
    worker->server = server;
    worker->spare_fd = eventfd(0, EFD_CLOEXEC);
    worker->uploads = (idem_uploads){ &server->body_bytes, server->options.body_budget_bytes,
                                      server->http->options.max_body_bytes,
                                      (int64_t)server->options.upload_timeout_ms,
                                      TAILQ_HEAD_INITIALIZER(worker->uploads.arriving) };
    struct MHD_OptionItem unbound[DAEMON_OPTIONS_MAX + 1];
    const bool chosen = remove_socket_options(memcpy(unbound, passed, sizeof unbound));
    if (worker == server->workers ? !bind_listener(server, passed, chosen)
                                  : !start_daemon(worker, MHD_USE_NO_LISTEN_SOCKET, unbound))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "libmicrohttpd cannot serve on port %u: %s",
                              (unsigned)server->options.port,
                              errno ? strerror(errno) : "it refuses a flag or a daemon option");
    const idem_loop_options settings = { .max_in_flight = UINT64_MAX,
                                         .max_workers = server->options.max_workers };
    return idem_loop_open(&worker->loop, server->http->bus, &settings, error);
}

static idem_status start(idem_microhttpd *server, idem_error *error)
{
    server->listener = -1;
    server->max_connections = CONNECTIONS_PER_THREAD * server->options.threads;
    server->connection_memory_bytes = CONNECTION_MEMORY_BYTES;
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (server->stop_fd < 0)
        return idem_error_set(error, IDEM_ERR_MEMORY, "out of descriptors");
    struct MHD_OptionItem passed[DAEMON_OPTIONS_MAX + 1] = { { MHD_OPTION_END, 0, NULL } };
    idem_status status = read_daemon_options(server, passed, error);
    for (size_t i = 0; status == IDEM_OK && i < server->options.threads; i++)
        status = open_worker(server, &server->workers[i], passed, error);
    if (status != IDEM_OK)
        return status;

    for (size_t i = 0; i < server->options.threads; i++) {
        idem_microhttpd_worker *const worker = &server->workers[i];
        worker->started = idem_thread_start(&worker->thread, serve, worker);
        if (!worker->started)
            return idem_error_set(error, IDEM_ERR_MEMORY, "cannot start a thread");
    }
    return IDEM_OK;
}

static idem_status read_options(idem_microhttpd_options *options,
                                const idem_microhttpd_options *given, const idem_http *http,
                                idem_error *error)
{
    const idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_microhttpd_options", error);
    if (status != IDEM_OK)
        return status;
    if (options->flags & OUR_FLAGS)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "flags must leave threads, polling and listening to idem; set "
                              "`threads` for more than one");
    for (size_t i = 0; i < http->router.count; i++)
        if (!http->router.routes[i].options.handler && !http->router.routes[i].options.binding)
            return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "route '%.80s' has no handler; it needs an idem_http_handler",
                                  http->router.routes[i].options.pattern);
    const uint64_t least_budget = 2 * http->options.max_body_bytes;
    if (options->body_budget_bytes != 0 && options->body_budget_bytes < least_budget)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "body_budget_bytes must be at least twice max_body_bytes");
    const idem_option_range ranges[] = {
        { "body_budget_bytes", &options->body_budget_bytes,
          least_budget > BODY_BUDGET_BYTES ? least_budget : BODY_BUDGET_BYTES, SIZE_MAX },
        { "upload_timeout_ms", &options->upload_timeout_ms, UPLOAD_TIMEOUT_MS, INT32_MAX },
        { "port", &options->port, 0, UINT16_MAX },
        { "threads", &options->threads, 1, THREADS_MAX },
        { 0 },
    };
    return idem_options_settle(ranges, error);
}

idem_status idem_microhttpd_open(idem_microhttpd **server, idem_http *http,
                                 const idem_microhttpd_options *options, idem_error *error)
{
    if (server)
        *server = NULL;
    idem_error_clear(error);
    if (!server || !http)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`server` or `http` is NULL");
    idem_microhttpd_options settings;
    idem_status status = read_options(&settings, options, http, error);
    if (status != IDEM_OK)
        return status;

    idem_microhttpd *const opened =
        calloc(1, sizeof *opened + (size_t)settings.threads * sizeof *opened->workers);
    if (!opened)
        return idem_error_no_memory(error);
    opened->options = settings;
    opened->http = http;
    status = start(opened, error);
    if (status == IDEM_OK)
        *server = opened;
    else
        idem_microhttpd_close(opened);
    return status;
}

uint16_t idem_microhttpd_port(const idem_microhttpd *server)
{
    return server->port;
}

void idem_microhttpd_close(idem_microhttpd *server)
{
    if (!server)
        return;
    eventfd_write(server->stop_fd, 1);
    /* Close the socket now, and keep its number taken until no thread can use it. */
    dup3(server->stop_fd, server->listener, O_CLOEXEC);
    for (size_t i = 0; i < server->options.threads; i++) {
        idem_microhttpd_worker *const worker = &server->workers[i];
        if (worker->started)
            pthread_join(worker->thread, NULL);
        if (worker->daemon)
            MHD_stop_daemon(worker->daemon);
        idem_loop_close(worker->loop);
        idem_microhttpd_free_spares(worker);
        idem_lingerers_close(&worker->lingerers);
        if (worker->server)
            close(worker->spare_fd);
    }
    close(server->listener);
    close(server->stop_fd);
    free(server);
}

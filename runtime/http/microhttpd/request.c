/* Returning MHD_NO from a callback closes its connection. */
#include "http/microhttpd/request.h"

#include "http/exchange.h"
#include "http/microhttpd/headers.h"

#include <stdlib.h>

/* libmicrohttpd cannot answer in mid-body, so a chunked one is read this far past the limit. */
enum { EXCESS_BYTES_MAX = 64 << 20 };

/* Requests are reused: among the memory store's records, a large malloc() is slow. */
enum { SPARES_MAX = 256 };

typedef enum stage { NEW, PASSED, REFUSED, UPLOADING, RECEIVED, SUBMITTED } stage;

typedef struct idem_microhttpd_request {
    idem_microhttpd_worker *worker;
    struct MHD_Connection *connection;
    idem_http_head head;
    LIST_ENTRY(idem_microhttpd_request) link; /* while it is delegated, or spare */
    stage stage;
    bool suspended;
    bool body_unread;
    void *state; /* the application's */
    idem_http_request request;
    idem_upload body;
    idem_http_exchange *exchange;
    struct MHD_Response *stream;
    idem_arena memory;
    alignas(max_align_t) unsigned char seed[10 << 10]; /* holds the exchange and its command too */
} request_state;

static request_state *state_of(const idem_http_exchange *exchange)
{
    return idem_exchange_behind(exchange)->callback_context;
}

struct MHD_Connection *idem_microhttpd_connection(const idem_http_exchange *exchange)
{
    return exchange->request ? state_of(exchange)->connection : NULL;
}

void idem_microhttpd_stream(idem_http_exchange *exchange, int status, struct MHD_Response *response)
{
    idem_http_response head = { .status = status, .streamed = 1 };
    state_of(exchange)->stream = response;
    if (response)
        idem_microhttpd_response_headers(&head, response, exchange->memory);
    idem_http_finish(exchange, &head);
}

void idem_microhttpd_resume_delegated(idem_microhttpd_worker *worker)
{
    request_state *each;
    LIST_FOREACH (each, &worker->delegated, link)
        if (MHD_get_connection_info(each->connection, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)
                ->suspended)
            MHD_resume_connection(each->connection);
}

static request_state *take_spare(idem_microhttpd_worker *worker)
{
    request_state *const spare = LIST_FIRST(&worker->spares);
    LIST_REMOVE(spare, link);
    worker->spare_count--;
    return spare;
}

void idem_microhttpd_free_spares(idem_microhttpd_worker *worker)
{
    while (worker->spare_count > 0)
        free(take_spare(worker));
}

void *idem_microhttpd_started(void *context, const char *uri, struct MHD_Connection *connection)
{
    idem_microhttpd_worker *const worker = context;
    const idem_microhttpd *const server = worker->server;
    request_state *const seen = worker->spare_count > 0 ? take_spare(worker) : malloc(sizeof *seen);
    if (!seen)
        return NULL;
    memset(seen, 0, offsetof(request_state, seed));
    seen->worker = worker;
    seen->connection = connection;
    seen->memory = idem_arena_seeded(seen->seed, sizeof seen->seed);

    /* The access handler only gets the path, and with its encoding undone. */
    seen->request.target = idem_arena_copy(&seen->memory, uri, uri ? strlen(uri) : 0);
    if (server->log_uri)
        seen->state = server->log_uri(server->log_uri_context, uri, connection);
    return seen;
}

static void on_step(void *context, idem_http_exchange *exchange, idem_http_step step)
{
    request_state *const current = context;
    if (step == IDEM_HTTP_RUN) {
        exchange->route->handler(current->worker->server->http->options.context, exchange);
        return;
    }
    current->exchange = exchange;
    if (current->suspended) {
        current->worker->suspended--;
        current->worker->resumed = true;
        MHD_resume_connection(current->connection);
    }
}

static bool add_headers(struct MHD_Response *response, const idem_http_response *answer)
{
    for (size_t i = 0; i < answer->header_count; i++) {
        /* libmicrohttpd frames the body itself, and has no way to send an empty value. */
        const idem_http_header *const header = &answer->headers[i];
        const idem_span name = idem_span_of(header->name);
        if (idem_span_is(name, "Content-Length") || idem_span_is(name, "Transfer-Encoding"))
            continue;
        if (!MHD_add_response_header(response, header->name,
                                     *header->value ? header->value : " ") &&
            !idem_span_is(name, "Connection"))
            return false;
    }
    return true;
}

static enum MHD_Result queue(struct MHD_Connection *connection, int status,
                             struct MHD_Response *response)
{
    const enum MHD_Result queued = MHD_queue_response(connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result send_response(request_state *current)
{
    const idem_microhttpd_options *const options = &current->worker->server->options;
    const idem_http_response *const answer = current->exchange->response;
    struct MHD_Response *response = current->stream;
    if (answer->streamed) {
        current->stream = NULL;
        LIST_INSERT_HEAD(&current->worker->delegated, current, link);
    } else {
        response = MHD_create_response_from_buffer(
            answer->body_size, (void *)(uintptr_t)answer->body, MHD_RESPMEM_PERSISTENT);
    }
    if (!response)
        return MHD_NO;
    if (!answer->streamed && !add_headers(response, answer)) {
        MHD_destroy_response(response);
        return MHD_NO;
    }
    if (options->decorator && current->exchange->request)
        options->decorator(options->context, current->exchange, response);
    if (!answer->streamed) /* a client that is slow to read must not hold the budget */
        idem_upload_free(&current->worker->uploads, &current->body);
    return queue(current->connection, answer->status, response);
}

static enum MHD_Result submit(request_state *current)
{
    idem_microhttpd_worker *const worker = current->worker;
    current->request.body = current->body.data;
    current->request.context = current->state;
    if (worker->stopping ||
        !idem_http_head_submit(&current->head, worker->server->http, worker->loop,
                               &current->request, on_step, current))
        return MHD_NO;
    current->stage = SUBMITTED;
    worker->unsent++;
    if (current->exchange)
        return send_response(current);
    current->suspended = true;
    worker->suspended++;
    MHD_suspend_connection(current->connection);
    return MHD_YES;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* As the head states it. A chunked body counts as one byte until it arrives. */
static size_t stated_body_size(const idem_http_request *request)
{
    if (idem_http_request_header(request, "Transfer-Encoding"))
        return 1;
    const char *const length = idem_http_request_header(request, "Content-Length");
    return length ? strtoul(length, NULL, 10) : 0;
}

static enum MHD_Result receive_head(request_state *current, const char *url, const char *version)
{
    idem_microhttpd_worker *const worker = current->worker;
    const idem_microhttpd_options *const options = &worker->server->options;
    idem_http_request *const request = &current->request;
    if (!idem_microhttpd_read_headers(request, current->connection, url, version, &current->memory))
        return MHD_NO;
    request->client =
        MHD_get_connection_info(current->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    request->max_response_header_bytes =
        idem_microhttpd_header_room(current->connection, worker->server->connection_memory_bytes);

    current->head.memory = &current->memory;
    current->body_unread = true;
    if (options->authenticator &&
        !options->authenticator(options->context, current->connection,
                                &current->head.match.route->options, &current->state)) {
        current->stage = REFUSED;
        return MHD_YES;
    }
    request->body_size = stated_body_size(request);
    if (!idem_http_head_check(&current->head, worker->server->http, request,
                              &(idem_refusal){ 0 }) ||
        (request->body_size > 0 &&
         !idem_upload_start(&worker->uploads, &current->body, socket_of(current->connection),
                            request->body_size))) {
        return submit(current);
    }
    request->body_size = 0;
    current->body_unread = false;
    current->stage = UPLOADING;
    return MHD_YES;
}

static enum MHD_Result receive_body(request_state *current, const char *upload, size_t *upload_size)
{
    idem_uploads *const uploads = &current->worker->uploads;
    idem_upload_append(uploads, &current->body, upload, *upload_size);
    current->request.body_size = current->body.size;
    *upload_size = 0;
    return current->body.size <= uploads->max_body_bytes + EXCESS_BYTES_MAX ? MHD_YES : MHD_NO;
}

/* A 404, or a 405 if a command has the path under another method. */
static enum MHD_Result send_unrouted(const request_state *current)
{
    static const char *const methods[] = { "POST", "PATCH", "PUT", "DELETE" };
    char allowed[sizeof ", POST, PATCH, PUT, DELETE"], *end = allowed;
    bool has_command = false;
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        const idem_http_route *const route = idem_http_find_route(
            current->worker->server->http, methods[i], current->request.target);
        if (route)
            end = stpcpy(stpcpy(end, end == allowed ? "" : ", "), methods[i]);
        has_command |= route && route->binding;
    }
    struct MHD_Response *const empty =
        MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    if (!empty)
        return MHD_NO;
    const bool is_elsewhere = has_command && MHD_add_response_header(empty, "Allow", allowed);
    return queue(current->connection,
                 is_elsewhere ? MHD_HTTP_METHOD_NOT_ALLOWED : MHD_HTTP_NOT_FOUND, empty);
}

enum MHD_Result idem_microhttpd_access(void *context, struct MHD_Connection *connection,
                                       const char *url, const char *method, const char *version,
                                       const char *upload, size_t *upload_size, void **state)
{
    const idem_microhttpd *const server = ((const idem_microhttpd_worker *)context)->server;
    request_state *const current = *state;
    if (!current || !current->request.target)
        return MHD_NO;
    if (current->stage == NEW)
        current->head = idem_http_head_match(server->http, method, current->request.target);
    if (current->stage == NEW && !current->head.match.route) {
        current->stage = PASSED;
        LIST_INSERT_HEAD(&current->worker->delegated, current, link);
    }

    switch (current->stage) {
    case NEW:
        current->request.method = method;
        return receive_head(current, url, version);
    case UPLOADING:
        if (*upload_size > 0)
            return receive_body(current, upload, upload_size);
        /*
         * libmicrohttpd asks again on its next run. Suspended now, the connection would be read
         * in vain on waking, and be added to the poll set only to be removed again.
         */
        current->stage = RECEIVED;
        idem_upload_stop_deadline(&current->worker->uploads, &current->body);
        return MHD_YES;
    case RECEIVED:
        return submit(current);
    case SUBMITTED:
        return send_response(current);
    case PASSED:
        current->body_unread = !server->options.fallback;
        return server->options.fallback
                   ? server->options.fallback(server->options.context, connection, url, method,
                                              version, upload, upload_size, &current->state)
                   : send_unrouted(current);
    default: /* refused, with no response queued */
        return MHD_NO;
    }
}

void idem_microhttpd_completed(void *context, struct MHD_Connection *connection, void **state,
                               enum MHD_RequestTerminationCode reason)
{
    idem_microhttpd_worker *const worker = context;
    const idem_microhttpd *const server = worker->server;
    request_state *const done = *state;
    if (!done)
        return;
    *state = NULL;
    if (done->body_unread && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        idem_lingerers_add(&worker->lingerers, socket_of(connection));

    if (done->link.le_prev)
        LIST_REMOVE(done, link);
    worker->unsent -= done->stage == SUBMITTED;
    idem_http_end(done->exchange);
    if (done->stream)
        MHD_destroy_response(done->stream);
    if (server->completed)
        server->completed(server->completed_context, connection, &done->state, reason);
    idem_upload_stop_deadline(&worker->uploads, &done->body);
    idem_upload_free(&worker->uploads, &done->body);
    idem_arena_free(&done->memory);
    if (worker->spare_count < SPARES_MAX) {
        LIST_INSERT_HEAD(&worker->spares, done, link);
        worker->spare_count++;
    } else {
        free(done);
    }
}

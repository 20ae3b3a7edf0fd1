#include "store/sql/postgresql/connection.h"

#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TLS_POLL_MS = 5 };

/* After a restart, a pool may lend several dead connections in a row. */
enum { BORROWINGS_MAX = 64 };

bool idem_pg_fail(idem_pg_connection *connection, const char *message)
{
    idem_error_set(&connection->error, IDEM_ERR_STORE, "PostgreSQL: %s", message);
    char *out = connection->error.message;
    for (const char *in = out; *in; in++)
        if (*in != '\t' && !(*in == '\n' && in[1] == '\0'))
            *out++ = (char)(*in == '\n' ? ' ' : *in);
    *out = '\0';
    return false;
}

static bool fail_as_libpq(idem_pg_connection *connection)
{
    return idem_pg_fail(connection, PQerrorMessage(connection->session));
}

/* A cancelled wait for a standby gives only a warning, and then the commit's usual answer. */
static void receive_notice(void *connection, const PGresult *notice)
{
    const char *const source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (source && strcmp(source, "SyncRepWaitForLSN") == 0)
        ((idem_pg_connection *)connection)->unreplicated = true;
}

void idem_pg_take_notices(idem_pg_connection *connection)
{
    if (connection->source != IDEM_PG_JOINED)
        PQsetNoticeReceiver(connection->session, receive_notice, connection);
}

/* libpq tells nobody a receiver's argument, so only its own, which takes none, can be put back. */
static PQnoticeReceiver usual_receiver;

static void find_usual_receiver(void)
{
    PGconn *const unconnected = PQconnectStart("=");
    usual_receiver = PQsetNoticeReceiver(unconnected, NULL, NULL);
    PQfinish(unconnected);
}

static void give_back(const idem_pg_connection *connection, PGconn *session, bool fit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_usual_receiver);
    PQsetNoticeReceiver(session, usual_receiver, NULL);
    /* A pool that lent it again might commit half of a command. */
    if (!fit)
        shutdown(PQsocket(session), SHUT_RDWR);
    connection->store->pool.give_back(connection->store->pool.context, session, fit);
}

void idem_pg_clear_results(idem_pg_connection *connection)
{
    while (connection->received > 0)
        PQclear(connection->results[--connection->received]);
}

static void replace_session(idem_pg_connection *connection, PGconn *session, bool fit)
{
    PGconn *const old = connection->session;
    pthread_mutex_lock(&connection->store->lock);
    connection->session = session;
    pthread_mutex_unlock(&connection->store->lock);
    if (old && connection->source == IDEM_PG_BORROWED)
        give_back(connection, old, fit);
    else if (connection->source != IDEM_PG_JOINED)
        PQfinish(old);
    free(connection->pooled_settings);
    connection->pooled_settings = NULL;
    connection->prepared = 0;
    connection->disconnected = connection->dirty = false;
    connection->mode = IDEM_PG_UNSET;
}

void idem_pg_set_session(idem_pg_connection *connection, PGconn *session, idem_pg_source source)
{
    replace_session(connection, session, false);
    connection->source = source;
    connection->was_nonblocking = session && PQisnonblocking(session);
}

void idem_pg_close(idem_pg_connection *connection)
{
    if (connection->depth == 0) {
        replace_session(connection, NULL, false);
    } else if (!connection->disconnected) {
        if (connection->source != IDEM_PG_JOINED)
            shutdown(PQsocket(connection->session), SHUT_RDWR);
        connection->disconnected = true;
    }
}

/* In a forked child, let go of the socket without disturbing the parent's use of it. */
static void disown(idem_pg_connection *connection)
{
    const int shared = PQsocket(connection->session);
    if (shared < 0 || connection->disconnected)
        return;
    connection->disconnected = true;
    if (connection->source == IDEM_PG_JOINED)
        return;
    /* Closing it first makes room for its stand-in, even with no descriptor to spare. */
    close(shared);
    const int dead_end = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dead_end >= 0 && dead_end != shared) {
        dup3(dead_end, shared, O_CLOEXEC);
        close(dead_end);
    }
}

idem_connection *idem_pg_connect(idem_store *base)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    idem_pg_connection *const connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->base.store = base;
    connection->store = store;
    pthread_mutex_lock(&store->lock);
    LIST_INSERT_HEAD(&store->connections, connection, link);
    pthread_mutex_unlock(&store->lock);
    return &connection->base;
}

void idem_pg_disconnect(idem_connection *base, bool inherited)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    if (inherited)
        disown(connection);
    replace_session(connection, NULL, false);
    pthread_mutex_lock(&connection->store->lock);
    LIST_REMOVE(connection, link);
    pthread_mutex_unlock(&connection->store->lock);
    idem_pg_clear_results(connection);
    free(connection->batch);
    idem_arena_free(&connection->emitted.memory);
    idem_buffer_free(&connection->floor.writers);
    free(connection);
}

/* A child's copy of a socket would keep a dead parent's transaction open, and its key locked. */
void idem_pg_forking(idem_store *base, idem_fork_phase phase)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    if (phase == IDEM_FORK_BEFORE) {
        pthread_mutex_lock(&store->lock);
        return;
    }
    idem_pg_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (phase == IDEM_FORK_CHILD)
            disown(connection);
    pthread_mutex_unlock(&store->lock);
}

bool idem_pg_poll(idem_pg_connection *connection, short events, int64_t deadline_ms)
{
    struct pollfd socket = { .fd = PQsocket(connection->session), .events = events };
    if (socket.fd < 0)
        return fail_as_libpq(connection);
    for (int64_t left; (left = deadline_ms - idem_now_ms()) > 0;)
        if (poll(&socket, 1, left < INT_MAX ? (int)left : INT_MAX) > 0)
            return true;
    return idem_pg_fail(connection, "timed out waiting for the server");
}

/* It reads while it sends, or a server that is busy answering would never take the rest. */
static bool wait_for_input(idem_pg_connection *connection)
{
    const int unsent = PQflush(connection->session);
    if (unsent < 0)
        return fail_as_libpq(connection);
    /* libpq can leave part of a TLS record unread, where poll() does not see it. */
    const int64_t soon_ms = idem_now_ms() + TLS_POLL_MS;
    const bool reads_anyway = PQsslInUse(connection->session) && soon_ms < connection->deadline_ms;
    const short events = unsent ? POLLIN | POLLOUT : POLLIN;
    if (!idem_pg_poll(connection, events, reads_anyway ? soon_ms : connection->deadline_ms) &&
        !reads_anyway)
        return false;
    return PQconsumeInput(connection->session) || fail_as_libpq(connection);
}

/* The result is NULL at the end of a statement. False if it never came. */
static bool next_result(idem_pg_connection *connection, PGresult **result)
{
    /* Sending reads too, so it can be what brings the result in. */
    while (PQflush(connection->session) >= 0 && PQisBusy(connection->session))
        if (!wait_for_input(connection))
            return false;
    if (PQstatus(connection->session) != CONNECTION_OK || PQisBusy(connection->session))
        return fail_as_libpq(connection);
    *result = PQgetResult(connection->session);
    return true;
}

idem_pg_connection *idem_pg_enter(idem_connection *base, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    /* The only way to stop waiting is to end the session, which a joined one must not suffer. */
    connection->deadline_ms =
        connection->source == IDEM_PG_JOINED ? INT64_MAX : idem_now_ms() + (int64_t)timeout_ms;
    connection->dials_left = connection->store->pool.borrow ? BORROWINGS_MAX : 1;
    return connection;
}

void idem_pg_leave(idem_pg_connection *connection)
{
    if (connection->depth > 0 || !connection->session)
        return;
    if (connection->disconnected || connection->dirty ||
        PQtransactionStatus(connection->session) != PQTRANS_IDLE)
        idem_pg_close(connection);
    else if (connection->source == IDEM_PG_BORROWED)
        replace_session(connection, NULL, true);
}

bool idem_pg_start_pipeline(idem_pg_connection *connection)
{
    idem_pg_clear_results(connection);
    connection->queued = 0;
    connection->unsent = connection->preparing = false;
    if (connection->disconnected || PQstatus(connection->session) != CONNECTION_OK)
        return idem_pg_fail(connection, "the session ended while the handler ran");
    if (PQtransactionStatus(connection->session) == PQTRANS_ACTIVE)
        return idem_pg_fail(connection, "the enclosing handler has a query in progress");
    return (PQsetnonblocking(connection->session, 1) == 0 &&
            PQenterPipelineMode(connection->session)) ||
           fail_as_libpq(connection);
}

size_t idem_pg_queued(idem_pg_connection *connection, bool sent)
{
    connection->unsent |= !sent;
    return connection->queued++;
}

size_t idem_pg_queue_text(idem_pg_connection *connection, const char *sql, const char *argument)
{
    return idem_pg_queued(connection, PQsendQueryParams(connection->session, sql, argument ? 1 : 0,
                                                        NULL, &argument, NULL, NULL, 0));
}

/* The detail is left out, as it may quote a handler's rows. */
static void fail_as_server(idem_pg_connection *connection, const PGresult *result)
{
    const char *const message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *const sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    idem_pg_fail(connection, message ? message : PQresultErrorMessage(result));
    /* One without a code is libpq's own, about a statement that the server may have run. */
    snprintf(connection->sqlstate, sizeof connection->sqlstate, "%s", sqlstate ? sqlstate : "");
}

static idem_pg_status receive(idem_pg_connection *connection)
{
    idem_pg_status status = IDEM_PG_OK;
    /* Each result is followed by NULL. A commit that fails at the end has one of its own. */
    for (size_t step = 0; step <= 2 * (connection->queued + 1); step++) {
        PGresult *result = NULL;
        if (!next_result(connection, &result))
            return IDEM_PG_LOST;
        if (!result)
            continue;
        const ExecStatusType kind = PQresultStatus(result);
        if (kind == PGRES_COMMAND_OK || kind == PGRES_TUPLES_OK) {
            connection->results[connection->received++] = result;
            continue;
        }
        if (kind == PGRES_FATAL_ERROR && status == IDEM_PG_OK) {
            fail_as_server(connection, result);
            status = connection->sqlstate[0] ? IDEM_PG_FAILED : IDEM_PG_LOST;
        }
        PQclear(result);
        if (status == IDEM_PG_LOST)
            return status;
        if (kind == PGRES_PIPELINE_SYNC &&
            (status == IDEM_PG_FAILED || connection->received == connection->queued))
            return status;
    }
    idem_pg_fail(connection, "the server's answers do not match the statements");
    return IDEM_PG_LOST;
}

idem_pg_status idem_pg_sync(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    connection->sqlstate[0] = '\0';
    connection->unreplicated = false;
    idem_pg_status status = IDEM_PG_LOST;
    connection->syncing = true;
    if (!connection->unsent && PQpipelineSync(session))
        status = receive(connection);
    else
        fail_as_libpq(connection);
    connection->syncing = false;
    connection->dirty |=
        connection->preparing && status != IDEM_PG_OK; /* it may lack a statement */

    if (connection->unreplicated) {
        idem_pg_fail(connection,
                     "a commit stopped waiting for the synchronous standby, which may lack it");
        idem_pg_clear_results(connection);
        status = IDEM_PG_LOST;
    }
    if (status == IDEM_PG_LOST) {
        idem_pg_store *const store = connection->store;
        store->losses++;
        if (idem_now_ms() >= connection->deadline_ms)
            store->first_to_try = (connection->host + 1) % store->config.host_count;
    }

    /* A handler gets the session as it was. */
    if (status == IDEM_PG_LOST || !PQexitPipelineMode(session) ||
        PQsetnonblocking(session, connection->was_nonblocking) != 0)
        idem_pg_close(connection);
    if (status != IDEM_PG_OK)
        connection->mode = IDEM_PG_UNSET;
    return status;
}

bool idem_pg_should_retry(idem_pg_connection *connection, idem_pg_status status)
{
    const char *const sqlstate = connection->sqlstate;
    if (connection->depth > 0 || idem_now_ms() >= connection->deadline_ms)
        return false;
    if (strcmp(sqlstate, "40001") == 0 || strcmp(sqlstate, "40P01") == 0)
        return true; /* a conflict with another transaction */
    /* A new session cures prepared statements that are gone, and a server that is now a standby. */
    if (strcmp(sqlstate, "26000") == 0 || strcmp(sqlstate, "25006") == 0)
        idem_pg_close(connection);
    else if (status != IDEM_PG_LOST)
        return false;
    return connection->dials_left > 0;
}

/* See out a query, COPY or pipeline that the handler started and left. */
static bool drain(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    if (PQsetnonblocking(session, 1) != 0 ||
        (PQpipelineStatus(session) != PQ_PIPELINE_OFF && !PQpipelineSync(session)))
        return false;
    for (PGresult *result = NULL; next_result(connection, &result);) {
        if (PQpipelineStatus(session) == PQ_PIPELINE_OFF ? !result : PQexitPipelineMode(session)) {
            PQclear(result);
            return true;
        }
        const ExecStatusType status = PQresultStatus(result);
        PQclear(result);
        if (status == PGRES_COPY_IN && PQputCopyEnd(session, "the handler has returned") < 0)
            return false;
        for (int size = 0; status == PGRES_COPY_OUT && size >= 0;) {
            char *row = NULL;
            size = PQgetCopyData(session, &row, 1);
            PQfreemem(row);
            if (size == 0 && !wait_for_input(connection))
                return false;
        }
    }
    return false;
}

bool idem_pg_reclaim(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    idem_pg_take_notices(connection);
    if (connection->disconnected ||
        (PQexitPipelineMode(session) && PQtransactionStatus(session) != PQTRANS_ACTIVE))
        return true;
    if (!drain(connection))
        idem_pg_close(connection);
    return false;
}

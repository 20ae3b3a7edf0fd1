/* Sessions, and pipelined exchanges that end by a deadline. */
#include "store/sql/postgresql/store.h"

#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TLS_LOOK_MS = 5 };

/* Keep a message of libpq's or the server's, on one line. Returns false. */
static bool note(idem_pg_connection *connection, const char *message)
{
    idem_error_set(&connection->error, IDEM_ERR_STORE, "PostgreSQL: %s", message);
    char *out = connection->error.message;
    for (const char *in = out; *in; in++)
        if (*in != '\t' && !(*in == '\n' && in[1] == '\0'))
            *out++ = (char)(*in == '\n' ? ' ' : *in);
    *out = '\0';
    return false;
}

static bool note_session(idem_pg_connection *connection)
{
    return note(connection, PQerrorMessage(connection->session));
}

static void ignore_notice(void *context, const PGresult *notice)
{
    (void)context, (void)notice;
}

void idem_pg_silence(idem_pg_connection *connection)
{
    PQsetNoticeReceiver(connection->session, ignore_notice, NULL);
}

void idem_pg_clear_results(idem_pg_connection *connection)
{
    while (connection->received > 0)
        PQclear(connection->results[--connection->received]);
}

static void set_session(idem_pg_connection *connection, PGconn *session)
{
    PGconn *const old = connection->session;
    pthread_mutex_lock(&connection->store->lock);
    connection->session = session;
    pthread_mutex_unlock(&connection->store->lock);
    PQfinish(old);
    connection->severed = connection->spoilt = false;
    connection->mode = IDEM_PG_UNSET;
}

void idem_pg_hang_up(idem_pg_connection *connection)
{
    if (connection->depth == 0) {
        set_session(connection, NULL);
    } else if (!connection->severed) {
        shutdown(PQsocket(connection->session), SHUT_RDWR);
        connection->severed = true;
    }
}

void idem_pg_disown(idem_pg_connection *connection)
{
    const int shared = PQsocket(connection->session);
    if (shared < 0 || connection->severed)
        return;
    /* Closing it first makes room for its stand-in, even with no descriptor to spare. */
    close(shared);
    const int dead_end = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dead_end >= 0 && dead_end != shared) {
        dup3(dead_end, shared, O_CLOEXEC);
        close(dead_end);
    }
    connection->severed = true;
}

static bool poll_until(idem_pg_connection *connection, short events, int64_t deadline_ms)
{
    struct pollfd socket = { .fd = PQsocket(connection->session), .events = events };
    if (socket.fd < 0)
        return note_session(connection);
    for (int64_t left; (left = deadline_ms - idem_now_ms()) > 0;)
        if (poll(&socket, 1, left < INT_MAX ? (int)left : INT_MAX) > 0)
            return true;
    return note(connection, "timed out waiting for the server");
}

/* It reads while it sends, or a server that is busy answering would never take the rest. */
bool idem_pg_wait(idem_pg_connection *connection)
{
    const int unsent = PQflush(connection->session);
    if (unsent < 0)
        return note_session(connection);
    /* libpq can leave part of a TLS record unread, where poll() does not see it. */
    const int64_t soon_ms = idem_now_ms() + TLS_LOOK_MS;
    const bool looks_anyway = PQsslInUse(connection->session) && soon_ms < connection->deadline_ms;
    const short events = unsent ? POLLIN | POLLOUT : POLLIN;
    if (!poll_until(connection, events, looks_anyway ? soon_ms : connection->deadline_ms) &&
        !looks_anyway)
        return false;
    return PQconsumeInput(connection->session) || note_session(connection);
}

bool idem_pg_next_result(idem_pg_connection *connection, PGresult **result)
{
    /* Sending reads too, so it can be what brings the result in. */
    while (PQflush(connection->session) >= 0 && PQisBusy(connection->session))
        if (!idem_pg_wait(connection))
            return false;
    if (PQstatus(connection->session) != CONNECTION_OK || PQisBusy(connection->session))
        return note_session(connection);
    *result = PQgetResult(connection->session);
    return true;
}

static bool handshake(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    PostgresPollingStatusType step = PGRES_POLLING_WRITING;
    while (step != PGRES_POLLING_OK) {
        if (PQstatus(session) == CONNECTION_BAD)
            return note_session(connection);
        /* libpq would wait for a silent host for ever. Ending the attempt moves it to the next. */
        const bool may_skip =
            connection->store->several_hosts && PQstatus(session) == CONNECTION_STARTED;
        const int64_t spare_ms = may_skip ? (connection->deadline_ms - idem_now_ms()) / 2 : 0;
        if (!poll_until(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                        connection->deadline_ms - spare_ms)) {
            if (spare_ms <= 0)
                return false;
            shutdown(PQsocket(session), SHUT_RDWR);
        }
        step = PQconnectPoll(session);
    }
    const char *const confined = PQparameterStatus(session, "default_transaction_read_only");
    return (confined && strcmp(confined, "on") == 0) ||
           note(connection, "the session lacks idem's settings; connect to version 14 or later, "
                            "and not through a pooler");
}

bool idem_pg_resume(idem_pg_connection *connection)
{
    idem_pg_clear_results(connection);
    connection->queued = 0;
    connection->unsent = false;
    if (connection->severed || PQstatus(connection->session) != CONNECTION_OK)
        return note(connection, "the session ended while the handler ran");
    if (PQtransactionStatus(connection->session) == PQTRANS_ACTIVE)
        return note(connection, "the enclosing handler has a query in progress");
    return (PQsetnonblocking(connection->session, 1) == 0 &&
            PQenterPipelineMode(connection->session)) ||
           note_session(connection);
}

static bool dial(idem_pg_connection *connection)
{
    const idem_pg_store *const store = connection->store;
    connection->may_redial = false;
    set_session(connection, PQconnectStartParams(store->keywords, store->values, 1));
    if (!connection->session)
        return note(connection, "out of memory");
    idem_pg_silence(connection);
    if (handshake(connection) && idem_pg_prepare(connection))
        return true;
    idem_pg_hang_up(connection);
    return false;
}

void idem_pg_allow(idem_pg_connection *connection, uint64_t timeout_ms)
{
    connection->deadline_ms = idem_now_ms() + (int64_t)timeout_ms;
    connection->may_redial = connection->depth == 0;
}

bool idem_pg_start(idem_pg_connection *connection, idem_pg_mode mode)
{
    if (connection->depth > 0)
        return idem_pg_resume(connection);
    if (idem_now_ms() >= connection->deadline_ms)
        return note(connection, "timed out");
    const bool usable = connection->session && !connection->severed &&
                        PQtransactionStatus(connection->session) == PQTRANS_IDLE;
    if ((!usable && !dial(connection)) || !idem_pg_resume(connection))
        return false;
    if (connection->mode != mode) {
        idem_pg_queue_text(connection, "BEGIN", NULL);
        idem_pg_queue_settings(connection, mode);
        idem_pg_queue_text(connection, "COMMIT", NULL);
    }
    return true;
}

/* The detail is left out, as it may quote a handler's rows. */
static void note_refusal(idem_pg_connection *connection, const PGresult *result)
{
    const char *const message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *const sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    note(connection, message ? message : PQresultErrorMessage(result));
    /* One without a code is libpq's own, about a statement that the server may have run. */
    snprintf(connection->sqlstate, sizeof connection->sqlstate, "%s", sqlstate ? sqlstate : "");
}

static idem_pg_outcome receive(idem_pg_connection *connection)
{
    idem_pg_outcome outcome = IDEM_PG_ANSWERED;
    /* Each result is followed by NULL. A commit that fails at the end has one of its own. */
    for (size_t step = 0; step <= 2 * (connection->queued + 1); step++) {
        PGresult *result = NULL;
        if (!idem_pg_next_result(connection, &result))
            return IDEM_PG_LOST;
        if (!result)
            continue;
        const ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
            connection->results[connection->received++] = result;
            continue;
        }
        if (status == PGRES_FATAL_ERROR && outcome == IDEM_PG_ANSWERED) {
            note_refusal(connection, result);
            outcome = connection->sqlstate[0] ? IDEM_PG_REFUSED : IDEM_PG_LOST;
        }
        PQclear(result);
        if (outcome == IDEM_PG_LOST)
            return outcome;
        if (status == PGRES_PIPELINE_SYNC &&
            (outcome == IDEM_PG_REFUSED || connection->received == connection->queued))
            return outcome;
    }
    note(connection, "the server's answers do not match the statements");
    return IDEM_PG_LOST;
}

idem_pg_outcome idem_pg_exchange(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    connection->sqlstate[0] = '\0';
    idem_pg_outcome outcome = IDEM_PG_LOST;
    if (!connection->unsent && PQpipelineSync(session))
        outcome = receive(connection);
    else
        note_session(connection);

    /* A handler gets the session as libpq would make it. */
    if (outcome == IDEM_PG_LOST || !PQexitPipelineMode(session) ||
        PQsetnonblocking(session, 0) != 0)
        idem_pg_hang_up(connection);
    if (outcome != IDEM_PG_ANSWERED)
        connection->mode = IDEM_PG_UNSET;
    return outcome;
}

bool idem_pg_should_retry(idem_pg_connection *connection, idem_pg_outcome outcome)
{
    const char *const sqlstate = connection->sqlstate;
    if (connection->depth > 0 || idem_now_ms() >= connection->deadline_ms)
        return false;
    if (strcmp(sqlstate, "40001") == 0 || strcmp(sqlstate, "40P01") == 0)
        return true; /* a conflict with another transaction */
    /* A new session cures prepared statements that are gone, and a server that is now a standby. */
    if (strcmp(sqlstate, "26000") == 0 || strcmp(sqlstate, "25006") == 0)
        idem_pg_hang_up(connection);
    else if (outcome != IDEM_PG_LOST)
        return false;
    return connection->may_redial;
}

#include "store/sql/postgresql/transaction.h"

#include "store/sql/postgresql/emit.h"
#include "store/sql/postgresql/records.h"

#include <stdio.h>
#include <string.h>

/* Queue `command` on one of the two savepoints of a level, the outermost being 1. */
static size_t savepoint(idem_pg_connection *connection, const char *command, const char *name,
                        unsigned level)
{
    char sql[64];
    snprintf(sql, sizeof sql, "%s idem_%s_%u", command, name, level);
    return idem_pg_queue_text(connection, sql, NULL);
}

static void queue_undo(idem_pg_connection *connection, unsigned level)
{
    if (level == 1) {
        idem_pg_queue_text(connection, "ROLLBACK", NULL);
    } else {
        savepoint(connection, "ROLLBACK TO", "claim", level);
        savepoint(connection, "RELEASE", "claim", level);
    }
}

/* Undo a level, or failing that, all of them. Whatever made that necessary keeps its message. */
static void undo(idem_pg_connection *connection, unsigned level)
{
    if (!connection->session || connection->disconnected ||
        PQtransactionStatus(connection->session) == PQTRANS_IDLE)
        return;
    const idem_error cause = connection->error;
    const bool started = idem_pg_start_pipeline(connection);
    if (started)
        queue_undo(connection, level);
    if (!started || idem_pg_sync(connection) != IDEM_PG_OK)
        idem_pg_close(connection);
    connection->error = cause;
}

static const char *session_user(const idem_pg_connection *connection)
{
    const char *const user = PQparameterStatus(connection->session, "session_authorization");
    return user ? user : "";
}

/* What a direct session has from its start. The result is the role. */
static size_t queue_shared_settings(idem_pg_connection *connection)
{
#define SETTINGS \
    "SELECT current_setting('role'), CASE current_setting('idle_in_transaction_session_timeout') " \
    "WHEN '0' THEN set_config('idle_in_transaction_session_timeout', '1h', true) END"
    return idem_pg_queue_text(connection,
                              connection->store->watches ? SETTINGS
                                  ", set_config('client_connection_check_interval', '1000', true)"
                                                         : SETTINGS,
                              NULL);
#undef SETTINGS
}

/*
 * A write opens the level, and undoes it again if it misses. A read needs none, but for keeping its
 * failure from the application's transaction.
 */
static bool step(idem_pg_connection *connection, idem_pg_request *request)
{
    const unsigned level = connection->depth + 1;
    if (!idem_pg_start(connection, IDEM_PG_FOR_HANDLERS))
        return false;
    idem_pg_request_admit(connection, request);
    const bool opens = request->next != IDEM_PG_READ || connection->source == IDEM_PG_JOINED;
    const bool begins = opens && level == 1, direct = connection->source == IDEM_PG_DIRECT;
    size_t opening = 0, role = 0;
    if (opens)
        opening = begins ? idem_pg_queue_text(connection, "BEGIN READ WRITE", NULL)
                         : savepoint(connection, "SAVEPOINT", "claim", level);
    if (begins && !direct)
        role = queue_shared_settings(connection);
    if (request->count > 0)
        idem_pg_request_queue(connection, request);
    if (begins && direct)
        idem_pg_queue(connection, IDEM_PG_BEFORE_HANDLER, &request->arguments, 1);
    if (opens)
        savepoint(connection, "SAVEPOINT", "work", level);

    const idem_pg_status status = idem_pg_sync(connection);
    if (status == IDEM_PG_OK && request->count > 0 &&
        idem_pg_request_advance(connection, request)) {
        connection->depth = level;
        idem_pg_events_begin(connection);
        connection->backend = PQbackendPID(connection->session);
        if (begins)
            snprintf(connection->user, sizeof connection->user, "%s", session_user(connection));
        if (begins && !direct)
            snprintf(connection->role, sizeof connection->role, "%s",
                     PQgetvalue(connection->results[role], 0, 0));
        return true;
    }
    const bool opened = opens && connection->received > opening;
    const bool go_on = status == IDEM_PG_OK || idem_pg_should_retry(connection, status);
    const bool conflicts = strcmp(connection->sqlstate, "40001") == 0;
    if (opened)
        undo(connection, level);
    if (conflicts && connection->source == IDEM_PG_JOINED)
        idem_pg_fail(connection, "could not serialize access, as another transaction has used the "
                                 "key since this one began; roll it back and try it again");
    if (status != IDEM_PG_OK)
        request->next = IDEM_PG_READ;
    return go_on;
}

const char *idem_pg_find_obstacle(const PGconn *session)
{
    if (PQpipelineStatus(session) != PQ_PIPELINE_OFF)
        return "is in pipeline mode";
    switch (PQtransactionStatus(session)) {
    case PQTRANS_INTRANS:
        return NULL;
    case PQTRANS_IDLE:
        return "has no transaction open";
    case PQTRANS_ACTIVE:
        return "has a query in progress";
    case PQTRANS_INERROR:
        return "is in a transaction that has failed";
    default:
        return "is not connected";
    }
}

void idem_pg_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = idem_pg_enter(base, timeout_ms);
    const char *const obstacle =
        connection->source == IDEM_PG_JOINED ? idem_pg_find_obstacle(connection->session) : NULL;
    if (obstacle) {
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "the joined connection %s", obstacle);
        return;
    }
    const unsigned depth = connection->depth;
    idem_pg_request request = { .ops = &claim, .count = 1, .arguments.exclusive = true };
    idem_pg_request_start(connection, &request);
    while (request.count > 0 && step(connection, &request))
        continue;
    if (request.count > 0 || !idem_pg_confirm(connection))
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    else if (connection->depth == depth)
        idem_sql_deny_resent(claim);
    idem_pg_clear_results(connection);
    idem_pg_leave(connection);
}

/* Some servers' RESET SESSION AUTHORIZATION also drops the role that a login starts with. */
static void queue_own_role(idem_pg_connection *connection)
{
    if (strcmp(connection->user, session_user(connection)) != 0)
        idem_pg_queue_text(connection, "RESET SESSION AUTHORIZATION", NULL);
    if (connection->source == IDEM_PG_DIRECT)
        idem_pg_queue_text(connection, "RESET ROLE", NULL);
    else
        idem_pg_queue_before_commit(connection);
}

/* Queue the outcome and the level's end. Returns the index of the last result that matters. */
static size_t queue_finish(idem_pg_connection *connection, idem_op *op, bool keep_writes)
{
    const unsigned level = connection->depth;
    idem_record record;
    idem_op_decide(op, NULL, 0, &record);
    if (level == 1)
        queue_own_role(connection);
    idem_pg_queue_outcome(connection, op, &record, keep_writes);
    if (level > 1)
        return savepoint(connection, "RELEASE", "claim", level);
    const size_t commit = idem_pg_queue_text(connection, "COMMIT", NULL);
    if (connection->source == IDEM_PG_DIRECT) {
        idem_pg_queue_settings(connection, IDEM_PG_FOR_HANDLERS);
    } else if (connection->pooled_settings) {
        idem_pg_queue_text(connection, "RESET ALL", NULL);
        idem_pg_queue_text(connection, connection->pooled_settings, NULL);
    }
    return commit;
}

static void answer_broken(idem_pg_connection *connection, idem_op *op)
{
    idem_op_fail(
        op, IDEM_VERDICT_NOT_OWNER,
        "the handler ended idem's transaction; it must not commit, roll back or reconnect");
    /* Its locks must be gone before the bus records the doubt, and no later level can succeed. */
    if (connection->source != IDEM_PG_JOINED)
        undo(connection, 1);
    connection->mode = IDEM_PG_UNSET;
    connection->dirty = true;
}

static void close_level(idem_pg_connection *connection, idem_op *op, bool keep_writes)
{
    const unsigned level = connection->depth;
    const int backend = PQbackendPID(connection->session);
    if (backend != 0 && backend != connection->backend) {
        answer_broken(connection, op);
        return;
    }
    const char *problem = NULL;
    char cause[sizeof connection->error.message];
    if (!idem_pg_reclaim(connection))
        problem = "the handler left a query, COPY or pipeline unfinished";
    else if (PQtransactionStatus(connection->session) == PQTRANS_INERROR)
        problem = "a statement failed, yet the handler returned IDEM_OK";
    else if (keep_writes && !idem_pg_events_settle(connection))
        problem = memcpy(cause, connection->error.message, sizeof cause);
    const bool untrusted = problem && keep_writes;
    const bool recording = op->kind != IDEM_OP_RELEASE && !untrusted;

    idem_pg_status status = IDEM_PG_LOST;
    size_t last = 0;
    const bool started = idem_pg_start_pipeline(connection);
    if (started) {
        savepoint(connection, recording && keep_writes ? "RELEASE" : "ROLLBACK TO", "work", level);
        if (recording)
            last = queue_finish(connection, op, keep_writes);
        else
            queue_undo(connection, level);
        status = idem_pg_sync(connection);
    }
    const bool closed = started && connection->received > last;
    if (status == IDEM_PG_FAILED && connection->received == 0 &&
        (strcmp(connection->sqlstate, "3B001") == 0 ||
         strcmp(connection->sqlstate, "25P01") == 0)) {
        answer_broken(connection, op); /* no such savepoint, or no transaction */
        return;
    }
    if (!started)
        idem_pg_close(connection);
    else if (status == IDEM_PG_FAILED)
        undo(connection, level);

    if (untrusted)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "%s, so its writes were rolled back", problem);
    else if (closed || !recording)
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    else
        idem_op_fail(op,
                     started && status == IDEM_PG_LOST && level == 1 ? IDEM_VERDICT_UNKNOWN
                                                                     : IDEM_VERDICT_NOT_APPLIED,
                     "%s", connection->error.message);
    connection->dirty |= strcmp(connection->sqlstate, "26000") == 0;
}

void idem_pg_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = idem_pg_enter(base, timeout_ms);
    keep_writes = keep_writes && op->kind == IDEM_OP_COMPLETE;
    close_level(connection, op, keep_writes);
    idem_pg_events_end(connection, keep_writes && op->verdict == IDEM_VERDICT_GRANTED);
    idem_pg_clear_results(connection);
    connection->depth--;
    idem_pg_leave(connection);
}

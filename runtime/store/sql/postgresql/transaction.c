#include "store/sql/postgresql/transaction.h"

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

/* A write opens the level, and undoes it again if it misses. A read needs none. */
static bool step(idem_pg_connection *connection, idem_pg_request *request)
{
    const unsigned level = connection->depth + 1;
    const bool writing = request->next != IDEM_PG_READ;
    if (!idem_pg_start(connection, IDEM_PG_FOR_HANDLERS))
        return false;
    size_t opening = 0;
    if (writing)
        opening = level == 1 ? idem_pg_queue_text(connection, "BEGIN READ WRITE", NULL)
                             : savepoint(connection, "SAVEPOINT", "claim", level);
    idem_pg_request_queue(connection, request);
    if (writing && level == 1)
        idem_pg_queue(connection, IDEM_PG_BEFORE_HANDLER, &request->arguments, 1);
    if (writing)
        savepoint(connection, "SAVEPOINT", "work", level);

    const idem_pg_status status = idem_pg_sync(connection);
    if (status == IDEM_PG_OK && idem_pg_request_advance(connection, request)) {
        connection->depth = level;
        connection->backend = PQbackendPID(connection->session);
        return true;
    }
    const bool opened = writing && connection->received > opening;
    const bool go_on = status == IDEM_PG_OK || idem_pg_should_retry(connection, status);
    if (opened)
        undo(connection, level);
    if (status != IDEM_PG_OK)
        request->next = IDEM_PG_READ;
    return go_on;
}

void idem_pg_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = idem_pg_enter(base, timeout_ms);
    const unsigned depth = connection->depth;
    idem_pg_request request = { .ops = &claim, .count = 1, .arguments.exclusive = true };
    idem_pg_request_start(connection, &request);
    while (request.count > 0 && step(connection, &request))
        continue;
    if (request.count > 0)
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    else if (connection->depth == depth)
        idem_sql_deny_resent(claim);
    idem_pg_clear_results(connection);
}

/* Queue the outcome and the level's end. Returns the index of the last result that matters. */
static size_t queue_finish(idem_pg_connection *connection, idem_op *op)
{
    const unsigned level = connection->depth;
    idem_record record;
    idem_op_decide(op, NULL, 0, &record);
    idem_pg_arguments arguments = { 0 };
    idem_pg_set_record(&arguments, op, &record);
    if (level == 1)
        idem_pg_queue_text(connection, "RESET SESSION AUTHORIZATION", NULL); /* and any role */
    idem_pg_queue(connection, IDEM_PG_FINISH, &arguments, 1);
    if (level > 1)
        return savepoint(connection, "RELEASE", "claim", level);
    const size_t commit = idem_pg_queue_text(connection, "COMMIT", NULL);
    idem_pg_queue_settings(connection, IDEM_PG_FOR_HANDLERS);
    return commit;
}

static void answer_broken(idem_pg_connection *connection, idem_op *op)
{
    idem_op_fail(
        op, IDEM_VERDICT_NOT_OWNER,
        "the handler ended idem's transaction; it must not commit, roll back or reconnect");
    /* Its locks must be gone before the bus records the doubt, and no later level can succeed. */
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
    if (!idem_pg_reclaim(connection))
        problem = "the handler left a query, COPY or pipeline unfinished";
    else if (PQtransactionStatus(connection->session) == PQTRANS_INERROR)
        problem = "a statement failed, yet the handler returned IDEM_OK";
    const bool untrusted = problem && keep_writes;
    const bool recording = op->kind != IDEM_OP_RELEASE && !untrusted;

    idem_pg_status status = IDEM_PG_LOST;
    size_t last = 0;
    const bool started = idem_pg_start_pipeline(connection);
    if (started) {
        savepoint(connection, recording && keep_writes ? "RELEASE" : "ROLLBACK TO", "work", level);
        if (recording)
            last = queue_finish(connection, op);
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
    close_level(connection, op, keep_writes && op->kind == IDEM_OP_COMPLETE);
    idem_pg_clear_results(connection);
    if (--connection->depth == 0 && (connection->disconnected || connection->dirty))
        idem_pg_close(connection);
}

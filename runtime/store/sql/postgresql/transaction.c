/*
 * Handlers that run inside the store's transaction.
 *
 * Each level writes its claim and then sets a savepoint for its handler. If that savepoint is gone
 * when the handler returns, so is the transaction that it belonged to. A handler that commits it
 * commits the claim too, which keeps the command from running again.
 */
#include "store/sql/postgresql/store.h"

#include <idem/postgresql.h>

#include <stdio.h>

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
    if (!connection->session || connection->severed ||
        PQtransactionStatus(connection->session) == PQTRANS_IDLE)
        return;
    const idem_error cause = connection->error;
    const bool started = idem_pg_resume(connection);
    if (started)
        queue_undo(connection, level);
    if (!started || idem_pg_exchange(connection) != IDEM_PG_ANSWERED)
        idem_pg_hang_up(connection);
    connection->error = cause;
}

/* A write opens the level, and undoes it again if it misses. A read needs none. */
static bool step(idem_pg_connection *connection, idem_pg_task *task)
{
    const unsigned level = connection->depth + 1;
    const bool writing = task->next != IDEM_PG_LOOK;
    if (!idem_pg_start(connection, IDEM_PG_FOR_HANDLERS))
        return false;
    size_t opening = 0;
    if (writing)
        opening = level == 1 ? idem_pg_queue_fixed(connection, IDEM_PG_BEGIN)
                             : savepoint(connection, "SAVEPOINT", "claim", level);
    idem_pg_task_queue(connection, task, true);
    if (writing && level == 1)
        idem_pg_queue_fixed(connection, IDEM_PG_BEFORE_HANDLER);
    if (writing)
        savepoint(connection, "SAVEPOINT", "work", level);

    const idem_pg_outcome outcome = idem_pg_exchange(connection);
    if (outcome == IDEM_PG_ANSWERED && idem_pg_task_advance(connection, task)) {
        connection->depth = level;
        connection->backend = PQbackendPID(connection->session);
        return true;
    }
    const bool opened = writing && connection->received > opening;
    const bool go_on = outcome == IDEM_PG_ANSWERED || idem_pg_should_retry(connection, outcome);
    if (opened)
        undo(connection, level);
    if (outcome != IDEM_PG_ANSWERED)
        task->next = IDEM_PG_LOOK;
    return go_on;
}

void idem_pg_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    idem_pg_allow(connection, timeout_ms);
    const unsigned depth = connection->depth;
    idem_pg_task task = { .ops = &claim, .count = 1 };
    idem_pg_task_start(connection, &task);
    while (task.count > 0 && step(connection, &task))
        continue;
    if (task.count > 0)
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    else if (connection->depth == depth)
        idem_sql_deny_resent(claim);
    idem_pg_clear_results(connection);
}

/* See out a query or COPY that the handler started and left. */
static bool drain(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    if (PQpipelineStatus(session) != PQ_PIPELINE_OFF || PQsetnonblocking(session, 1) != 0)
        return false;
    for (PGresult *result; idem_pg_next_result(connection, &result);) {
        if (!result)
            return true;
        const ExecStatusType status = PQresultStatus(result);
        PQclear(result);
        if (status == PGRES_COPY_IN && PQputCopyEnd(session, "the handler has returned") < 0)
            return false;
        for (int size = 0; status == PGRES_COPY_OUT && size >= 0;) {
            char *row = NULL;
            size = PQgetCopyData(session, &row, 1);
            PQfreemem(row);
            if (size == 0 && !idem_pg_wait(connection))
                return false;
        }
    }
    return false;
}

/* Take the session back from its handler, and tell why the handler's writes cannot be trusted. */
static const char *take_back(idem_pg_connection *connection)
{
    PGconn *const session = connection->session;
    idem_pg_silence(connection);
    if (connection->severed)
        return NULL;
    PQexitPipelineMode(session);
    if (PQtransactionStatus(session) == PQTRANS_INERROR)
        return "a statement failed, yet the handler returned IDEM_OK";
    if (PQtransactionStatus(session) != PQTRANS_ACTIVE &&
        PQpipelineStatus(session) == PQ_PIPELINE_OFF)
        return NULL;
    if (!drain(connection))
        idem_pg_hang_up(connection);
    return "the handler left a query, COPY or pipeline unfinished";
}

/* Queue the outcome and the level's end. Returns the index of the last result that matters. */
static size_t queue_finish(idem_pg_connection *connection, idem_op *op)
{
    const unsigned level = connection->depth;
    idem_record record;
    idem_op_decide(op, NULL, 0, &record);
    if (level == 1)
        idem_pg_queue_fixed(connection, IDEM_PG_RESET_USER);
    idem_pg_queue(connection, IDEM_PG_FINISH,
                  &(const idem_pg_arguments){ .id = { op->id.bytes, sizeof op->id },
                                              .row = idem_sql_row_of(&record) },
                  1);
    if (level > 1)
        return savepoint(connection, "RELEASE", "claim", level);
    const size_t commit = idem_pg_queue_fixed(connection, IDEM_PG_COMMIT);
    idem_pg_queue_settings(connection, IDEM_PG_FOR_HANDLERS);
    return commit;
}

static void answer_rogue(idem_pg_connection *connection, idem_op *op)
{
    idem_op_fail(
        op, IDEM_VERDICT_NOT_OWNER,
        "the handler ended idem's transaction; it must not commit, roll back or reconnect");
    /* Its locks must be gone before the bus records the doubt, and no later level can succeed. */
    undo(connection, 1);
    connection->mode = IDEM_PG_UNSET;
    connection->spoilt = true;
}

static void close_level(idem_pg_connection *connection, idem_op *op, bool keep_writes)
{
    const unsigned level = connection->depth;
    const int backend = PQbackendPID(connection->session);
    if (backend != 0 && backend != connection->backend) {
        answer_rogue(connection, op);
        return;
    }
    const char *const problem = take_back(connection);
    const bool spoilt = problem && keep_writes;
    const bool recording = op->kind != IDEM_OP_RELEASE && !spoilt;

    idem_pg_outcome outcome = IDEM_PG_LOST;
    size_t last = 0;
    const bool started = idem_pg_resume(connection);
    if (started) {
        savepoint(connection, recording && keep_writes ? "RELEASE" : "ROLLBACK TO", "work", level);
        if (recording)
            last = queue_finish(connection, op);
        else
            queue_undo(connection, level);
        outcome = idem_pg_exchange(connection);
    }
    const bool closed = started && connection->received > last;
    if (outcome == IDEM_PG_REFUSED && connection->received == 0 &&
        (strcmp(connection->sqlstate, "3B001") == 0 ||
         strcmp(connection->sqlstate, "25P01") == 0)) {
        answer_rogue(connection, op); /* no such savepoint, or no transaction */
        return;
    }
    if (!started)
        idem_pg_hang_up(connection);
    else if (outcome == IDEM_PG_REFUSED)
        undo(connection, level);

    if (spoilt)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "%s, so its writes were rolled back", problem);
    else if (closed || !recording)
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    else
        idem_op_fail(op,
                     started && outcome == IDEM_PG_LOST && level == 1 ? IDEM_VERDICT_UNKNOWN
                                                                      : IDEM_VERDICT_NOT_APPLIED,
                     "%s", connection->error.message);
    connection->spoilt |= strcmp(connection->sqlstate, "26000") == 0;
}

void idem_pg_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    idem_pg_allow(connection, timeout_ms);
    close_level(connection, op, keep_writes && op->kind == IDEM_OP_COMPLETE);
    idem_pg_clear_results(connection);
    if (--connection->depth == 0 && (connection->severed || connection->spoilt))
        idem_pg_hang_up(connection);
}

PGconn *idem_postgresql(idem_call *call)
{
    const idem_connection *const base = call ? idem_call_transaction(call) : NULL;
    return base && base->store->methods == &idem_pg_methods
               ? ((const idem_pg_connection *)base)->session
               : NULL;
}

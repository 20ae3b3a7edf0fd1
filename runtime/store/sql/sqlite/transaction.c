#include "store/sql/sqlite/transaction.h"

#include "base/clock.h"
#include "store/sql/sqlite/joined.h"
#include "store/sql/sqlite/records.h"

/* Run `command` on one of the two savepoints of the innermost level. */
static int savepoint(idem_sqlite_connection *connection, const char *command, const char *name)
{
    return idem_sqlite_exec(connection, NULL, "%s idem_%s_%u", command, name, connection->depth);
}

static bool is_nested(const idem_sqlite_connection *connection)
{
    return connection->depth > 1;
}

/* Undo the innermost level, or failing that, all of them. */
static void undo(idem_sqlite_connection *connection)
{
    const idem_error cause = connection->error;
    if (!is_nested(connection) || savepoint(connection, "ROLLBACK TO", "claim") != SQLITE_OK)
        idem_sqlite_roll_back(connection);
    else
        savepoint(connection, "RELEASE", "claim");
    connection->error = cause;
}

static void leave_level(idem_sqlite_connection *connection)
{
    if (connection->depth > 0) {
        const bool in_handler = !connection->joined || connection->depth > 1;
        idem_sqlite_set_use(connection, in_handler ? IDEM_SQLITE_IN_HANDLER : IDEM_SQLITE_IDLE);
        return;
    }
    if (connection->dirty)
        idem_sqlite_close(connection);
    idem_sqlite_unlock_keys(connection);
    connection->commit_vetoed = connection->hook_replaced = false;
    idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
}

/* False in a child that a handler forked, where the transaction is still the parent's. */
static bool enter(idem_sqlite_connection *connection, idem_op *op)
{
    if (connection->use == IDEM_SQLITE_INHERITED) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "the transaction is the parent process's");
        return false;
    }
    idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    return true;
}

/* SQLITE_DONE if the claim changes nothing, and so has its answer. */
static int read_claim(idem_sqlite_connection *connection, void *claim)
{
    bool wanted = true;
    const int code = idem_sqlite_apply(connection, claim, &wanted);
    return wanted ? code : SQLITE_DONE;
}

static int open_level(idem_sqlite_connection *connection, idem_op *claim, int64_t deadline_ms)
{
    if (connection->depth > 0 && sqlite3_get_autocommit(connection->db))
        return idem_sqlite_refuse(connection, "the enclosing transaction has ended");
    int code = connection->depth > 0
                   ? read_claim(connection, claim)
                   : idem_sqlite_retry(connection, deadline_ms, read_claim, claim);
    if (code != SQLITE_OK)
        return code;
    /* The holder of a nested claim's key can only be waiting for this transaction, so it loses. */
    if (!idem_sqlite_lock_key(connection, &claim->id) && connection->depth == 0) {
        idem_op_answer(claim, IDEM_VERDICT_LOCKED, NULL, claim->now_ms);
        return SQLITE_DONE;
    }
    if (connection->depth == 0)
        code = idem_sqlite_start_writing(connection, deadline_ms);
    if (code != SQLITE_OK)
        return code;

    connection->depth++;
    if (is_nested(connection))
        code = savepoint(connection, "SAVEPOINT", "claim");
    if (code != SQLITE_OK) {
        connection->depth--;
        return code;
    }
    code = idem_sqlite_apply(connection, claim, NULL);
    if (code == SQLITE_OK)
        code = claim->verdict == IDEM_VERDICT_GRANTED ? savepoint(connection, "SAVEPOINT", "work")
                                                      : SQLITE_DONE;
    if (code != SQLITE_OK) {
        undo(connection);
        connection->depth--;
    }
    return code;
}

void idem_sqlite_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    if (!enter(connection, claim))
        return;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)timeout_ms;
    const bool nested = connection->depth > 0;
    const int64_t last_rowid = nested ? sqlite3_last_insert_rowid(connection->db) : 0;
    int code = connection->joined ? idem_sqlite_lock_joined(connection, deadline_ms) : SQLITE_OK;
    if (code == SQLITE_OK)
        code = open_level(connection, claim, deadline_ms);
    if (nested)
        sqlite3_set_last_insert_rowid(connection->db, last_rowid);
    if (code == SQLITE_DONE)
        idem_sql_deny_resent(claim);
    else if (code != SQLITE_OK)
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    leave_level(connection);
}

/* Stop the handlers' statements, and drop their callbacks, whose contexts may be gone by now. */
static int reclaim(idem_sqlite_connection *connection)
{
    sqlite3 *const db = connection->db;
    sqlite3_busy_handler(db, NULL, NULL);
    sqlite3_progress_handler(db, 0, NULL, NULL);
    sqlite3_rollback_hook(db, NULL, NULL);
    sqlite3_update_hook(db, NULL, NULL);
    sqlite3_trace_v2(db, 0, NULL, NULL);

    int code = SQLITE_OK;
    for (sqlite3_stmt *open = NULL; (open = sqlite3_next_stmt(db, open));) {
        /* One with no SQL is a blob handle, which only its owner can close. */
        if (sqlite3_stmt_busy(open) && sqlite3_sql(open) && sqlite3_reset(open) != SQLITE_OK)
            code = idem_sqlite_result(connection, sqlite3_errcode(db));
    }
    return code;
}

/* Write the outcome and close the level. */
static void record(idem_sqlite_connection *connection, idem_op *op)
{
    int code = idem_sqlite_apply(connection, op, NULL);
    if (code == SQLITE_OK && op->verdict != IDEM_VERDICT_GRANTED) {
        idem_error_set(&connection->error, IDEM_ERR_STORE,
                       "the command's record was changed while its handler ran");
        code = SQLITE_ABORT;
    }
    if (code == SQLITE_OK && is_nested(connection))
        code = savepoint(connection, "RELEASE", "claim");

    idem_verdict verdict = code == SQLITE_OK ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_NOT_APPLIED;
    if (code != SQLITE_OK) {
        undo(connection);
    } else if (!is_nested(connection)) {
        connection->depth = 0;
        verdict = idem_sqlite_commit(connection);
    }
    if (verdict != IDEM_VERDICT_GRANTED)
        idem_op_fail(op, verdict, "%s", connection->error.message);
}

/* The handler's savepoint is gone, or cannot be left. */
static void end_broken(idem_sqlite_connection *connection, idem_op *op, bool keep_writes,
                       int64_t deadline_ms)
{
    const bool rolled_back = sqlite3_get_autocommit(connection->db);
    /* An unknown outcome is recorded whatever became of the handler's writes. */
    const bool must_record = op->kind == IDEM_OP_ABANDON && !is_nested(connection);
    undo(connection);
    if (connection->hook_replaced) {
        idem_op_fail(op, IDEM_VERDICT_NOT_OWNER,
                     "the handler replaced the commit hook and ended idem's transaction");
    } else if (connection->commit_vetoed && !must_record) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the handler tried to commit outside idem's control, so all was rolled back");
    } else if (op->kind == IDEM_OP_RELEASE) {
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    } else if (!rolled_back && !must_record) {
        connection->dirty = true;
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the handler left the transaction unfit to commit (%s)",
                     connection->error.message);
    } else if (keep_writes || is_nested(connection)) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the transaction was rolled back while the handler ran");
    } else if (idem_sqlite_start_writing(connection, deadline_ms) == SQLITE_OK) {
        record(connection, op); /* a rejection needs none of what was lost */
    } else {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    }
}

/* The same where no hook can stop a commit, and no more than the level may be undone. */
static void end_broken_joined(idem_sqlite_connection *connection, idem_op *op)
{
    const idem_error cause = connection->error;
    if (savepoint(connection, "ROLLBACK TO", "claim") != SQLITE_OK) {
        idem_op_fail(op, IDEM_VERDICT_NOT_OWNER,
                     "the joined transaction ended while the handler ran; it must not commit or "
                     "roll back");
        return;
    }
    savepoint(connection, "RELEASE", "claim");
    idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                 "the handler left the transaction unfit to commit (%s)", cause.message);
}

void idem_sqlite_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    if (!enter(connection, op))
        return;
    const unsigned depth = connection->depth;
    keep_writes = keep_writes && op->kind == IDEM_OP_COMPLETE;
    connection->hook_replaced |= !connection->joined && !idem_sqlite_guard(connection);
    connection->dirty |= connection->hook_replaced;

    /* An enclosing handler may be in the middle of a query of its own. */
    int code = is_nested(connection) ? SQLITE_OK : reclaim(connection);
    if (code == SQLITE_OK || !keep_writes)
        code = savepoint(connection, keep_writes ? "RELEASE" : "ROLLBACK TO", "work");

    if (code != SQLITE_OK && connection->joined) {
        end_broken_joined(connection, op);
    } else if (code != SQLITE_OK) {
        end_broken(connection, op, keep_writes, idem_now_ms() + (int64_t)timeout_ms);
    } else if (op->kind == IDEM_OP_RELEASE) {
        undo(connection);
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    } else {
        record(connection, op);
    }
    connection->depth = depth - 1;
    leave_level(connection);
}

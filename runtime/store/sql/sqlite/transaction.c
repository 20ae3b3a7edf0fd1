#include "store/sql/sqlite/transaction.h"

#include "base/clock.h"
#include "store/sql/sqlite/joined.h"
#include "store/sql/sqlite/readers.h"
#include "store/sql/sqlite/records.h"
#include "store/sql/sqlite/writer.h"

/* Levels */

static bool is_nested(const idem_sqlite_connection *connection)
{
    return connection->depth > 1;
}

/* Whether the transaction holds more than the innermost level. */
static bool has_claim_savepoint(const idem_sqlite_connection *connection)
{
    return is_nested(connection) || connection->shared;
}

/* Undo the innermost level, or failing that, the whole transaction. */
static void undo(idem_sqlite_connection *connection)
{
    const idem_error cause = connection->error;
    /* An enclosing handler may yet finish a statement that keeps the savepoint open. */
    if (!has_claim_savepoint(connection) ||
        idem_sqlite_savepoint(connection, IDEM_SQLITE_UNDO_CLAIM) != SQLITE_OK ||
        (idem_sqlite_savepoint(connection, IDEM_SQLITE_RELEASE_CLAIM) != SQLITE_OK &&
         !is_nested(connection)))
        idem_sqlite_roll_back(connection);
    connection->error = cause;
}

/* Answer the claim in a new level, which stays open only if that is GRANTED. */
static void open_level(idem_sqlite_connection *connection, idem_op *claim)
{
    connection->depth++;
    int code = has_claim_savepoint(connection)
                   ? idem_sqlite_savepoint(connection, IDEM_SQLITE_SAVE_CLAIM)
                   : SQLITE_OK;
    const bool opened = code == SQLITE_OK;
    if (opened)
        code = idem_sqlite_apply(connection, claim, NULL);
    if (code == SQLITE_OK && claim->verdict == IDEM_VERDICT_GRANTED)
        code = idem_sqlite_savepoint(connection, IDEM_SQLITE_SAVE_WORK);
    if (code != SQLITE_OK)
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    if (claim->verdict == IDEM_VERDICT_GRANTED)
        return;
    if (opened)
        undo(connection);
    connection->depth--;
}

/* Back to the handler, or to the application whose transaction this is. */
static void resume(idem_sqlite_connection *connection)
{
    const bool in_handler = !connection->joined || connection->depth > 1;
    idem_sqlite_set_use(connection, in_handler ? IDEM_SQLITE_IN_HANDLER : IDEM_SQLITE_IDLE);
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

/* Beginning */

/* Whether a reader could answer `op`. */
static bool read_committed(idem_sqlite_store *store, idem_op *op, int64_t deadline_ms)
{
    idem_sql_batch open;
    idem_sql_take_batch(&open, &op, 1);
    idem_sqlite_read(store, &open, deadline_ms);
    return open.count == 0;
}

static bool is_committed(idem_sqlite_store *store, const idem_op *done, int64_t deadline_ms)
{
    idem_op peek = {
        .kind = IDEM_OP_PEEK, .id = done->id, .memory = done->memory, .error = &(idem_error){ 0 }
    };
    return read_committed(store, &peek, deadline_ms) && peek.verdict == IDEM_VERDICT_DONE &&
           peek.record.owner == done->record.owner;
}

static void begin_nested(idem_sqlite_connection *connection, idem_op *claim, int64_t deadline_ms)
{
    if (!enter(connection, claim))
        return;
    const int64_t last_rowid = sqlite3_last_insert_rowid(connection->db);
    int code = connection->joined ? idem_sqlite_lock_joined(connection, deadline_ms) : SQLITE_OK;
    if (code == SQLITE_OK && sqlite3_get_autocommit(connection->db))
        code = idem_sqlite_refuse(connection, "the enclosing transaction has ended");
    bool wanted = false;
    if (code == SQLITE_OK)
        code = idem_sqlite_apply(connection, claim, &wanted);
    if (code != SQLITE_OK) {
        idem_op_fail(claim, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    } else if (wanted) {
        /* Another that holds this key can only be waiting for this transaction, so it loses. */
        idem_sqlite_lock_nested_key(connection, &claim->id);
        open_level(connection, claim);
    } else {
        idem_sql_deny_resent(claim);
    }
    sqlite3_set_last_insert_rowid(connection->db, last_rowid);
    resume(connection);
    claim->uncommitted = claim->verdict == IDEM_VERDICT_DONE && connection->shared &&
                         !is_committed(connection->store, claim, deadline_ms);
}

/* Whether its handler is to run. Any other answer may rest on a neighbour's uncommitted record. */
static bool claim_in_turn(idem_sqlite_store *store, idem_op *claim, int64_t deadline_ms)
{
    for (;;) {
        if (!idem_sqlite_take_turn(store, claim, deadline_ms))
            return false;
        open_level(store->writer, claim);
        if (claim->verdict == IDEM_VERDICT_GRANTED)
            return true;
        const bool shared = store->writer->shared;
        if (idem_sqlite_end_turn(store, false, deadline_ms, &(idem_error){ 0 }) ==
                IDEM_VERDICT_GRANTED ||
            !shared)
            return false;
    }
}

static void begin_outermost(idem_sqlite_connection *caller, idem_op *claim, int64_t deadline_ms)
{
    idem_sqlite_store *const store = caller->store;
    if (read_committed(store, claim, deadline_ms)) {
        idem_sql_deny_resent(claim);
    } else if (idem_sqlite_lock_key(caller, claim)) {
        caller->has_turn = claim_in_turn(store, claim, deadline_ms);
        if (caller->has_turn)
            resume(store->writer);
        else
            idem_sqlite_unlock_key(caller);
    }
}

void idem_sqlite_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    idem_sqlite_connection *const caller = (idem_sqlite_connection *)base;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)timeout_ms;
    if (caller->joined || caller->has_turn)
        begin_nested(idem_sqlite_transacting(base), claim, deadline_ms);
    else
        begin_outermost(caller, claim, deadline_ms);
}

/* Ending */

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

/* A deferred foreign key would otherwise fail the commit, for everyone who shares it. */
static int check_foreign_keys(idem_sqlite_connection *connection)
{
    int violated = 0, highest;
    sqlite3_db_status(connection->db, SQLITE_DBSTATUS_DEFERRED_FKS, &violated, &highest, 0);
    if (violated)
        idem_error_set(&connection->error, IDEM_ERR_STORE, "SQLite: FOREIGN KEY constraint failed");
    return violated ? SQLITE_CONSTRAINT : SQLITE_OK;
}

static const char record_changed[] = "the command's record was changed while its handler ran";

/* Write the outcome and close the level. */
static void record(idem_sqlite_connection *connection, idem_op *op)
{
    int code = is_nested(connection) ? SQLITE_OK : check_foreign_keys(connection);
    if (code == SQLITE_OK)
        code = idem_sqlite_apply(connection, op, NULL);
    if (code == SQLITE_OK && op->verdict != IDEM_VERDICT_GRANTED) {
        idem_error_set(&connection->error, IDEM_ERR_STORE, record_changed);
        code = SQLITE_ABORT;
    }
    if (code == SQLITE_OK && has_claim_savepoint(connection))
        code = idem_sqlite_savepoint(connection, IDEM_SQLITE_RELEASE_CLAIM);
    if (code != SQLITE_OK) {
        undo(connection);
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "%s", connection->error.message);
    }
}

/* The handler's savepoint is gone, or cannot be left. GRANTED: a rejection, yet to be written. */
static void end_broken(idem_sqlite_connection *connection, idem_op *op, bool keep_writes)
{
    const bool rolled_back = sqlite3_get_autocommit(connection->db);
    const bool needs_nothing = !keep_writes && !has_claim_savepoint(connection); /* that was lost */
    undo(connection);
    if (connection->hook_replaced) {
        idem_op_fail(op, IDEM_VERDICT_NOT_OWNER,
                     "the handler replaced the commit hook and ended idem's transaction");
    } else if (connection->commit_vetoed) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the handler tried to commit outside idem's control, so all was rolled back");
    } else if (op->kind == IDEM_OP_RELEASE || (rolled_back && needs_nothing)) {
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    } else if (!rolled_back) {
        connection->dirty = true;
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the handler left the transaction unfit to commit (%s)",
                     connection->error.message);
    } else if (keep_writes || is_nested(connection)) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                     "the transaction was rolled back while the handler ran");
    } else {
        idem_op_fail(op, IDEM_VERDICT_UNKNOWN,
                     "the transaction was rolled back, with others' writes that the handler saw");
    }
}

/* The same where no hook can stop a commit, and no more than the level may be undone. */
static void end_broken_joined(idem_sqlite_connection *connection, idem_op *op)
{
    const idem_error cause = connection->error;
    if (idem_sqlite_savepoint(connection, IDEM_SQLITE_UNDO_CLAIM) != SQLITE_OK) {
        idem_op_fail(op, IDEM_VERDICT_NOT_OWNER,
                     "the joined transaction ended while the handler ran; it must not commit or "
                     "roll back");
        return;
    }
    idem_sqlite_savepoint(connection, IDEM_SQLITE_RELEASE_CLAIM);
    idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED,
                 "the handler left the transaction unfit to commit (%s)", cause.message);
}

/* Close the innermost level, and answer `op` as if that were a commit. False if it was broken. */
static bool close_level(idem_sqlite_connection *connection, idem_op *op, bool keep_writes)
{
    connection->hook_replaced |= !connection->joined && !idem_sqlite_guard(connection);
    connection->dirty |= connection->hook_replaced;

    /* An enclosing handler may be in the middle of a query of its own. */
    int code = is_nested(connection) ? SQLITE_OK : reclaim(connection);
    if (code == SQLITE_OK || !keep_writes)
        code = idem_sqlite_savepoint(connection, keep_writes ? IDEM_SQLITE_RELEASE_WORK
                                                             : IDEM_SQLITE_UNDO_WORK);
    if (code != SQLITE_OK && connection->joined) {
        end_broken_joined(connection, op);
    } else if (code != SQLITE_OK) {
        end_broken(connection, op, keep_writes);
    } else if (op->kind == IDEM_OP_RELEASE) {
        undo(connection);
        idem_op_answer(op, IDEM_VERDICT_GRANTED, NULL, 0);
    } else {
        record(connection, op);
    }
    connection->depth--;
    return code == SQLITE_OK;
}

/* Record an ending that has lost its transaction, while its key still keeps duplicates out. */
static void record_alone(idem_sqlite_store *store, idem_op *op, uint64_t timeout_ms)
{
    idem_sql_batch alone;
    idem_sql_take_batch(&alone, &op, 1);
    idem_sqlite_write(store, &alone, idem_now_ms() + (int64_t)timeout_ms);
    if (op->verdict == IDEM_VERDICT_NOT_OWNER)
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, record_changed);
}

static void end_outermost(idem_sqlite_connection *caller, idem_op *op, bool keep_writes,
                          uint64_t timeout_ms)
{
    idem_sqlite_store *const store = caller->store;
    const bool broken = !close_level(store->writer, op, keep_writes);
    store->writer->commit_vetoed = store->writer->hook_replaced = false;
    caller->has_turn = false;
    idem_error cause;
    const idem_verdict commit =
        idem_sqlite_end_turn(store, broken, idem_now_ms() + (int64_t)timeout_ms, &cause);

    const bool to_record = op->kind != IDEM_OP_RELEASE && op->verdict == IDEM_VERDICT_GRANTED;
    const bool recorded = to_record && !broken && commit == IDEM_VERDICT_GRANTED;
    /* An unknown outcome is recorded whatever became of the handler's writes. */
    const bool abandons = op->kind == IDEM_OP_ABANDON && op->verdict != IDEM_VERDICT_NOT_OWNER;
    if ((abandons && !recorded) || (to_record && broken))
        record_alone(store, op, timeout_ms);
    else if (to_record && !recorded)
        idem_op_fail(op, commit, "%s", cause.message);
    idem_sqlite_unlock_key(caller);
}

void idem_sqlite_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    idem_sqlite_connection *const connection = idem_sqlite_transacting(base);
    if (!enter(connection, op))
        return;
    keep_writes = keep_writes && op->kind == IDEM_OP_COMPLETE;
    if (is_nested(connection)) {
        close_level(connection, op, keep_writes);
        resume(connection);
    } else {
        end_outermost((idem_sqlite_connection *)base, op, keep_writes, timeout_ms);
    }
}

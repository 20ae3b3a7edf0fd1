/*
 * Reading and writing records, with no lock held across a round trip.
 *
 * An operation reads its row, is decided, and writes only if the row is still as it was seen; if
 * not, it starts again. A first claim and an owner's completion need no read. Each round trip
 * takes the ids of a batch one step further.
 */
#include "store/sql/postgresql/store.h"

/* libpq copies what it sends, so large outcomes take turns. */
enum { EXCHANGE_BYTES_MAX = 16 << 20 };

/* After this many duplicates in a row, the next claim is likely one too, and reads first. */
enum { REPLAY_STREAK = 4 };

/*
 * A claim that also fetches the record saves a duplicate a round trip, and costs a new key a small
 * part of one. So it is used for this many claims after each duplicate.
 */
enum { WARY_CLAIMS = 64 };

static idem_pg_statement statement_for_one(const idem_pg_connection *connection,
                                           idem_pg_statement step)
{
    return step == IDEM_PG_CLAIM && connection->wary_claims > 0 ? IDEM_PG_CLAIM_OR_LOOK : step;
}

void idem_pg_task_start(const idem_pg_connection *connection, idem_pg_task *task)
{
    task->next = IDEM_PG_LOOK;
    task->in_doubt = task->has_looked = false;
    if (task->count == 0)
        return;
    idem_op *const op = task->ops[0];
    if (op->kind == IDEM_OP_COMPLETE)
        task->next = IDEM_PG_COMPLETE;
    else if (op->kind == IDEM_OP_CLAIM && connection->replays < REPLAY_STREAK)
        task->next = IDEM_PG_CLAIM;
    if (task->next != IDEM_PG_LOOK)
        idem_op_decide(op, NULL, 0, &task->record);
}

static void next_op(idem_pg_connection *connection, idem_pg_task *task)
{
    const idem_op *const op = *task->ops++;
    if (op->kind == IDEM_OP_CLAIM && op->verdict == IDEM_VERDICT_GRANTED) {
        connection->replays = 0;
        connection->wary_claims -= connection->wary_claims > 0;
    } else if (op->kind == IDEM_OP_CLAIM) {
        connection->replays += connection->replays < REPLAY_STREAK;
        connection->wary_claims = WARY_CLAIMS;
    }
    task->count--;
    idem_pg_task_start(connection, task);
}

static void write_arguments(const idem_pg_connection *connection, const idem_pg_task *task,
                            idem_pg_statement statement, idem_pg_arguments *arguments)
{
    const idem_digest *const id = &task->ops[0]->id;
    arguments->id = (idem_bytes){ id->bytes, sizeof *id };
    if (statement == IDEM_PG_LOOK)
        return;
    arguments->number = idem_sql_lock_number(connection->store->table, id);
    arguments->row = idem_sql_row_of(&task->record);
    memcpy(arguments->seen, task->seen, sizeof task->seen);
}

void idem_pg_task_queue(idem_pg_connection *connection, idem_pg_task *task, bool exclusive)
{
    idem_pg_arguments arguments = { .exclusive = exclusive };
    write_arguments(connection, task, task->next, &arguments);
    /* This tells a write that was locked out from one whose row had changed. */
    if (task->has_looked && task->next != IDEM_PG_LOOK)
        idem_pg_queue(connection, IDEM_PG_LOCK, &arguments, 1);
    task->result =
        idem_pg_queue(connection, statement_for_one(connection, task->next), &arguments, 1);
}

/* The index of the task's row in a result, or -1. */
static int find_row(const PGresult *result, const idem_pg_task *task, int likely)
{
    const idem_digest *const wanted = &task->ops[0]->id;
    const int count = PQntuples(result);
    for (int i = 0; i < count; i++) {
        const int index = (likely + i) % count;
        const idem_bytes id = idem_pg_read_id(result, index);
        if (id.size == sizeof *wanted && memcmp(id.data, wanted, sizeof *wanted) == 0)
            return index;
    }
    return -1;
}

/* One reading answers every operation up to the first that changes something. */
static void decide(idem_pg_connection *connection, idem_pg_task *task, const PGresult *reading,
                   int index)
{
    const bool exists = index >= 0;
    const idem_sql_row row = exists ? idem_pg_read_row(reading, index) : (idem_sql_row){ 0 };
    const int64_t now_ms = exists ? idem_pg_read_time_ms(reading, index) : 0;
    const idem_record found = idem_sql_record_of(&row);
    for (; task->count > 0; next_op(connection, task)) {
        const idem_change change =
            idem_op_decide(task->ops[0], exists ? &found : NULL, now_ms, &task->record);
        if (change == IDEM_CHANGE_NONE)
            continue;
        task->next = change == IDEM_CHANGE_DELETE ? IDEM_PG_DELETE
                     : exists                     ? IDEM_PG_REPLACE
                                                  : IDEM_PG_INSERT;
        task->has_looked = true;
        task->seen[0] = row.numbers[1];
        task->seen[1] = (int64_t)found.owner;
        task->seen[2] = found.expires_at_ms;
        return;
    }
}

bool idem_pg_task_advance(idem_pg_connection *connection, idem_pg_task *task)
{
    const PGresult *const result = connection->results[task->result];
    const int index = find_row(result, task, task->position);
    const idem_pg_statement statement = task->next;
    idem_op *const op = task->ops[0];
    task->next = IDEM_PG_LOOK;
    if (statement == IDEM_PG_LOOK || (index >= 0 && idem_pg_was_read(result, index))) {
        decide(connection, task, result, index);
        return false;
    }
    if (index >= 0) {
        /* Only now is a new row's time known. */
        if (statement == IDEM_PG_CLAIM || statement == IDEM_PG_INSERT)
            idem_op_decide(op, NULL, idem_pg_read_time_ms(result, index), &task->record);
        next_op(connection, task);
    } else if (task->has_looked && PQntuples(connection->results[task->result - 1]) == 0) {
        idem_sql_answer_locked(op);
        if (task->in_doubt && op->verdict == IDEM_VERDICT_NOT_APPLIED)
            op->verdict = IDEM_VERDICT_UNKNOWN;
        next_op(connection, task);
    }
    return index >= 0;
}

/* Queue one statement for all the tasks that are at a common step. */
static void queue_together(idem_pg_connection *connection, idem_pg_task *tasks, size_t count,
                           idem_pg_statement statement)
{
    size_t taken = 0;
    for (idem_pg_task *task = tasks; task < tasks + count; task++) {
        if (task->is_queued && task->next == statement) {
            task->result = connection->queued;
            task->position = (int)taken;
            write_arguments(connection, task, statement, &connection->arguments[taken++]);
        }
    }
    if (taken > 0)
        idem_pg_queue(connection,
                      taken == 1 ? statement_for_one(connection, statement)
                                 : statement + IDEM_PG_COMMON_STEPS,
                      connection->arguments, taken);
}

/* The steps that can share a transaction. */
static idem_pg_statement company_of(idem_pg_statement step)
{
    return step == IDEM_PG_COMPLETE ? IDEM_PG_CLAIM
           : step == IDEM_PG_DELETE ? IDEM_PG_REPLACE
                                    : step;
}

/* Every transaction inserts before it updates, and does each in the order of ids: no deadlock. */
static void queue_some(idem_pg_connection *connection, idem_pg_task *tasks, size_t count)
{
    idem_pg_statement company = IDEM_PG_LOOK;
    size_t bytes = 0;
    for (idem_pg_task *task = tasks; task < tasks + count; task++) {
        if (company == IDEM_PG_LOOK)
            company = company_of(task->next);
        const bool writes = task->next != IDEM_PG_LOOK;
        task->is_queued =
            !writes || (company_of(task->next) == company && bytes < EXCHANGE_BYTES_MAX);
        if (task->is_queued && writes)
            bytes += task->record.outcome.size;
        if (task->is_queued && task->next >= IDEM_PG_COMMON_STEPS)
            idem_pg_task_queue(connection, task, false);
    }
    queue_together(connection, tasks, count, IDEM_PG_CLAIM);
    queue_together(connection, tasks, count, IDEM_PG_COMPLETE);
    queue_together(connection, tasks, count, IDEM_PG_LOOK);
}

/* Take some tasks a step further, and drop those that are finished. False: give up. */
static bool step(idem_pg_connection *connection, idem_pg_task *tasks, size_t *count)
{
    if (!idem_pg_start(connection, IDEM_PG_FOR_RECORDS))
        return false;
    queue_some(connection, tasks, *count);
    const idem_pg_outcome outcome = idem_pg_exchange(connection);
    size_t kept = 0;
    for (idem_pg_task *task = tasks; task < tasks + *count; task++) {
        if (task->is_queued && outcome == IDEM_PG_ANSWERED)
            idem_pg_task_advance(connection, task);
        else if (task->is_queued && outcome == IDEM_PG_LOST && task->next != IDEM_PG_LOOK)
            task->in_doubt = true;
        if (task->count > 0)
            tasks[kept++] = *task;
    }
    *count = kept;
    return outcome == IDEM_PG_ANSWERED || idem_pg_should_retry(connection, outcome);
}

static void execute_batch(idem_pg_connection *connection, idem_op *const *ops, size_t count)
{
    idem_op *sorted[IDEM_SQL_BATCH_MAX];
    idem_sql_sort(sorted, ops, count);
    idem_pg_task *const tasks = connection->tasks;
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && idem_sql_same_id(sorted[i - 1], sorted[i])) {
            tasks[open - 1].count++;
        } else {
            tasks[open] = (idem_pg_task){ .ops = &sorted[i], .count = 1 };
            idem_pg_task_start(connection, &tasks[open++]);
        }
    }
    while (open > 0 && step(connection, tasks, &open))
        continue;
    for (const idem_pg_task *task = tasks; task < tasks + open; task++)
        for (size_t i = 0; i < task->count; i++)
            idem_op_fail(task->ops[i],
                         i == 0 && task->in_doubt ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED,
                         "%s", connection->error.message);
    idem_pg_clear_results(connection);
}

void idem_pg_execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    idem_pg_allow(connection, timeout_ms);
    for (size_t done = 0; done < count; done += IDEM_SQL_BATCH_MAX)
        execute_batch(connection, ops + done,
                      count - done < IDEM_SQL_BATCH_MAX ? count - done : IDEM_SQL_BATCH_MAX);
}

/*
 * Reading and writing records, with no lock held across a round trip.
 *
 * An operation reads its row, is decided, and writes only if the row is still as it was seen; if
 * not, it starts again. A first claim and an owner's completion skip the read. Each round trip
 * takes every id in the batch one step further.
 */
#include "store/sql/postgresql/store.h"

#include <endian.h>
#include <stdlib.h>

enum { NOW_COLUMN = IDEM_SQL_NUMBERS + IDEM_SQL_STRINGS, ID_COLUMN };

/* libpq copies what it sends, so large outcomes take turns. */
enum { EXCHANGE_BYTES_MAX = 16 << 20 };

static int64_t read_number(const PGresult *result, int row, int column)
{
    uint64_t number = 0;
    if (PQgetlength(result, row, column) == sizeof number)
        memcpy(&number, PQgetvalue(result, row, column), sizeof number);
    return (int64_t)be64toh(number);
}

static idem_bytes read_string(const PGresult *result, int row, int column)
{
    return (idem_bytes){ (const unsigned char *)PQgetvalue(result, row, column),
                         (size_t)PQgetlength(result, row, column) };
}

static idem_sql_row read_row(const PGresult *result, int index)
{
    idem_sql_row row;
    for (int i = 0; i < IDEM_SQL_NUMBERS; i++)
        row.numbers[i] = read_number(result, index, i);
    for (int i = 0; i < IDEM_SQL_STRINGS; i++)
        row.strings[i] = read_string(result, index, IDEM_SQL_NUMBERS + i);
    return row;
}

/* Choose how the first operation starts. A shortcut's times count from the statement's. */
static void start_op(idem_pg_task *task)
{
    task->next = IDEM_PG_LOOK;
    task->in_doubt = false;
    if (task->count == 0)
        return;
    idem_op *const op = task->ops[0];
    if (op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_COMPLETE) {
        task->next = op->kind == IDEM_OP_CLAIM ? IDEM_PG_CLAIM : IDEM_PG_COMPLETE;
        idem_op_decide(op, NULL, 0, &task->record);
    }
}

static void next_op(idem_pg_task *task)
{
    task->ops++;
    task->count--;
    start_op(task);
}

void idem_pg_task_queue(idem_pg_connection *connection, idem_pg_task *task, bool exclusive)
{
    const idem_digest *const id = &task->ops[0]->id;
    idem_pg_arguments arguments = { .id = { id->bytes, sizeof *id }, .exclusive = exclusive };
    if (task->next != IDEM_PG_LOOK) {
        arguments.number = idem_sql_lock_number(connection->store->table, id);
        arguments.row = idem_sql_row_of(&task->record);
        memcpy(arguments.seen, task->seen, sizeof task->seen);
    }
    /* This tells a write that was locked out from one whose row had changed. */
    if (task->next == IDEM_PG_INSERT || task->next == IDEM_PG_REPLACE ||
        task->next == IDEM_PG_DELETE)
        idem_pg_queue(connection, IDEM_PG_LOCK, &arguments);
    task->result = idem_pg_queue(connection, task->next, &arguments);
}

/* One reading answers every operation up to the first that changes something. */
static void decide(idem_pg_task *task, const PGresult *reading)
{
    const bool exists = !PQgetisnull(reading, 0, 0);
    const idem_sql_row row = read_row(reading, 0);
    const idem_record found = idem_sql_record_of(&row);
    for (; task->count > 0; next_op(task)) {
        const idem_change change =
            idem_op_decide(task->ops[0], exists ? &found : NULL,
                           read_number(reading, 0, NOW_COLUMN), &task->record);
        if (change == IDEM_CHANGE_NONE)
            continue;
        task->next = change == IDEM_CHANGE_DELETE ? IDEM_PG_DELETE
                     : exists                     ? IDEM_PG_REPLACE
                                                  : IDEM_PG_INSERT;
        task->seen[0] = row.numbers[1];
        task->seen[1] = (int64_t)found.owner;
        task->seen[2] = found.expires_at_ms;
        return;
    }
}

static size_t count_changed(PGresult *result)
{
    return strtoul(PQcmdTuples(result), NULL, 10);
}

bool idem_pg_task_advance(const idem_pg_connection *connection, idem_pg_task *task)
{
    PGresult *const result = connection->results[task->result];
    const idem_pg_statement statement = task->next;
    task->next = IDEM_PG_LOOK;
    if (statement == IDEM_PG_LOOK || statement == IDEM_PG_CLAIM) {
        if (PQntuples(result) == 1)
            decide(task, result);
        return false;
    }
    const bool applied = count_changed(result) > 0;
    const bool locked = !applied && statement != IDEM_PG_COMPLETE &&
                        PQntuples(connection->results[task->result - 1]) == 0;
    if (locked)
        idem_sql_answer_locked(task->ops[0]);
    if (locked && task->in_doubt && task->ops[0]->verdict == IDEM_VERDICT_NOT_APPLIED)
        task->ops[0]->verdict = IDEM_VERDICT_UNKNOWN;
    if (applied || locked)
        next_op(task);
    return applied;
}

/* Take the first tasks a step further, and drop those that are finished. False: give up. */
static bool step(idem_pg_connection *connection, idem_pg_task *tasks, size_t *count)
{
    if (!idem_pg_start(connection, IDEM_PG_FOR_RECORDS))
        return false;
    size_t sent = 0;
    for (size_t bytes = 0; sent < *count && bytes < EXCHANGE_BYTES_MAX; sent++) {
        idem_pg_task_queue(connection, &tasks[sent], false);
        bytes += tasks[sent].next == IDEM_PG_LOOK ? 0 : tasks[sent].record.outcome.size;
    }
    const idem_pg_outcome outcome = idem_pg_exchange(connection);
    if (outcome != IDEM_PG_ANSWERED) {
        for (size_t i = 0; i < sent; i++)
            tasks[i].in_doubt |= outcome == IDEM_PG_LOST && tasks[i].next != IDEM_PG_LOOK;
        return idem_pg_should_retry(connection, outcome);
    }
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (i < sent)
            idem_pg_task_advance(connection, &tasks[i]);
        if (tasks[i].count > 0)
            tasks[kept++] = tasks[i];
    }
    *count = kept;
    return true;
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
            start_op(&tasks[open++]);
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

/* One statement on its own: `sql` with its argument, or else a prepared one with its. */
typedef struct request {
    const char *sql, *argument;
    idem_pg_statement statement;
    idem_pg_arguments arguments;
} request;

static PGresult *ask(idem_pg_connection *connection, const request *asked, idem_error *error)
{
    idem_pg_allow(connection, connection->store->settings.timeout_ms);
    while (idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        const size_t result = asked->sql
                                  ? idem_pg_queue_text(connection, asked->sql, asked->argument)
                                  : idem_pg_queue(connection, asked->statement, &asked->arguments);
        const idem_pg_outcome outcome = idem_pg_exchange(connection);
        if (outcome == IDEM_PG_ANSWERED)
            return connection->results[result];
        if (!idem_pg_should_retry(connection, outcome))
            break;
    }
    idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
    return NULL;
}

const PGresult *idem_pg_query(idem_pg_connection *connection, const char *sql, const char *argument,
                              idem_error *error)
{
    return ask(connection, &(const request){ .sql = sql, .argument = argument }, error);
}

idem_status idem_pg_purge(idem_connection *base, size_t limit, size_t *removed, idem_error *error)
{
    const request purge = { .statement = IDEM_PG_PURGE,
                            .arguments.number = limit > INT32_MAX ? INT32_MAX : (int64_t)limit };
    PGresult *const result = ask((idem_pg_connection *)base, &purge, error);
    *removed = result ? count_changed(result) : 0;
    return result ? IDEM_OK : IDEM_ERR_STORE;
}

idem_status idem_pg_list(idem_connection *base, idem_record_visitor *visit, void *context,
                         idem_error *error)
{
    unsigned char last[sizeof(idem_digest)];
    request next = { .statement = IDEM_PG_PAGE, .arguments.id = { last, 0 } };
    for (;;) {
        const PGresult *const page = ask((idem_pg_connection *)base, &next, error);
        if (!page)
            return IDEM_ERR_STORE;
        if (PQntuples(page) == 0)
            return IDEM_OK;
        for (int i = 0; i < PQntuples(page); i++) {
            const idem_bytes id = read_string(page, i, ID_COLUMN);
            const idem_sql_row row = read_row(page, i);
            if (id.size != sizeof(idem_digest))
                return idem_error_set(error, IDEM_ERR_STORE, "the table has a corrupt id");
            if (!idem_sql_visit(visit, context, id, &row, read_number(page, i, NOW_COLUMN)))
                return IDEM_OK;
            memcpy(last, id.data, id.size);
            next.arguments.id.size = id.size;
        }
    }
}

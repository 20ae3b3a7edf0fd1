#include "store/sql/postgresql/records.h"

#include "base/common.h"
#include "store/sql/postgresql/dial.h"

#include <stdlib.h>

/* libpq copies what it sends, so large outcomes take turns. */
enum { PIPELINE_BYTES_MAX = 16 << 20 };

/* After this many duplicates in a row a claim reads first, which doubles a batch's replays. */
enum { REPLAY_STREAK = 4 };

void idem_pg_request_start(const idem_pg_connection *connection, idem_pg_request *request)
{
    idem_op *const op = request->ops[0];
    idem_record record = { 0 };
    request->in_doubt = request->has_read = false;
    request->next = IDEM_PG_READ;
    if (op->kind == IDEM_OP_COMPLETE)
        request->next = IDEM_PG_COMPLETE;
    else if (op->kind == IDEM_OP_CLAIM && !op->resumes && connection->replays < REPLAY_STREAK)
        request->next = IDEM_PG_CLAIM;
    if (request->next != IDEM_PG_READ)
        idem_op_decide(op, NULL, 0, &record);
    idem_pg_set_record(&request->arguments, op, &record);
    request->arguments.lock = idem_sql_lock_number(connection->store->table, &op->id);
}

static void next_op(idem_pg_connection *connection, idem_pg_request *request)
{
    const idem_op *const op = *request->ops++;
    if (op->kind == IDEM_OP_CLAIM)
        connection->replays = op->verdict == IDEM_VERDICT_GRANTED ? 0 : connection->replays + 1;
    if (--request->count > 0)
        idem_pg_request_start(connection, request);
}

bool idem_pg_request_admit(idem_pg_connection *connection, idem_pg_request *request)
{
    while (idem_pg_is_unsafe(connection) && request->count > 0 &&
           request->ops[0]->kind == IDEM_OP_CLAIM && request->next != IDEM_PG_READ) {
        request->next = IDEM_PG_READ;
        if (request->has_read) {
            idem_op_fail(request->ops[0],
                         request->in_doubt ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED,
                         IDEM_PG_UNSAFE_FAILOVER);
            next_op(connection, request);
        }
    }
    return request->count > 0;
}

void idem_pg_request_queue(idem_pg_connection *connection, idem_pg_request *request)
{
    /* This tells a write that was locked out from one whose row had changed. */
    if (request->has_read && request->next != IDEM_PG_READ)
        idem_pg_queue(connection, IDEM_PG_LOCK, &request->arguments, 1);
    request->result = idem_pg_queue(connection, request->next, &request->arguments, 1);
}

/* -1 if the result has no row for the request. */
static int find_row(const PGresult *result, const idem_pg_request *request)
{
    for (int i = 0, count = PQntuples(result); i < count; i++) {
        const int row = (request->position + i) % count;
        idem_digest id;
        if (idem_sql_digest(&id, idem_pg_bytes(result, row, IDEM_PG_ID)) &&
            idem_digest_equal(&id, &request->ops[0]->id))
            return row;
    }
    return -1;
}

/* A commit shows before the standby has it if its wait is cut short, or its server restarts. */
static bool may_be_unreplicated(const idem_pg_store *store, const idem_op *op)
{
    return store->synchronous &&
           (op->verdict == IDEM_VERDICT_GRANTED ||
            (op->verdict == IDEM_VERDICT_DONE &&
             (op->record.owner == op->owner || store->confirmed_after != store->losses)));
}

bool idem_pg_confirm(idem_pg_connection *connection)
{
    const bool needed = connection->unconfirmed && connection->depth == 0;
    connection->unconfirmed = false;
    if (!needed)
        return true;
    const uint64_t losses = connection->store->losses;
    const size_t host = connection->host;
    if (!idem_pg_start(connection, IDEM_PG_FOR_RECORDS))
        return false;
    idem_pg_queue(connection, IDEM_PG_CONFIRM, &(const idem_pg_arguments){ 0 }, 1);
    if (idem_pg_commit(connection) != IDEM_PG_OK)
        return false;
    connection->store->confirmed_after = losses;
    return connection->host == host || idem_pg_fail(connection, "the primary has changed");
}

/* One read answers every operation up to the first that changes something. */
static void decide(idem_pg_connection *connection, idem_pg_request *request, const PGresult *result,
                   int row)
{
    const bool exists = row >= 0;
    const idem_record found = exists ? idem_pg_record(result, row) : (idem_record){ 0 };
    const int64_t now_ms = exists ? idem_pg_now_ms(result, row) : 0;
    for (; request->count > 0; next_op(connection, request)) {
        idem_record next = { 0 };
        const idem_change change =
            idem_op_decide(request->ops[0], exists ? &found : NULL, now_ms, &next);
        if (change == IDEM_CHANGE_NONE) {
            connection->unconfirmed |= may_be_unreplicated(connection->store, request->ops[0]);
            continue;
        }
        request->has_read = true;
        request->next = change == IDEM_CHANGE_DELETE ? IDEM_PG_DELETE
                        : exists                     ? IDEM_PG_REPLACE
                                                     : IDEM_PG_CLAIM;
        idem_pg_set_record(&request->arguments, request->ops[0], &next);
        request->arguments.seen_state = exists ? idem_pg_number(result, row, IDEM_PG_STATE) : 0;
        request->arguments.seen_owner = (int64_t)found.owner;
        request->arguments.seen_expires_at_ms = found.expires_at_ms;
        return;
    }
}

bool idem_pg_request_advance(idem_pg_connection *connection, idem_pg_request *request)
{
    const PGresult *const result = connection->results[request->result];
    const int row = find_row(result, request);
    const idem_pg_statement statement = request->next;
    idem_op *const op = request->ops[0];
    request->next = IDEM_PG_READ;
    if (statement == IDEM_PG_READ || (row >= 0 && PQnfields(result) > IDEM_PG_FORMAT &&
                                      !PQgetisnull(result, row, IDEM_PG_FORMAT))) {
        decide(connection, request, result, row);
        return false;
    }
    if (row >= 0) {
        /* Only now is a new row's time known. */
        if (statement == IDEM_PG_CLAIM)
            idem_op_decide(op, NULL, idem_pg_now_ms(result, row), &(idem_record){ 0 });
        next_op(connection, request);
    } else if (request->has_read && PQntuples(connection->results[request->result - 1]) == 0) {
        if (op->kind == IDEM_OP_CLAIM || op->kind == IDEM_OP_FORGET)
            idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, op->now_ms);
        else
            idem_op_fail(op, request->in_doubt ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED,
                         "an open transaction holds the key");
        next_op(connection, request);
    }
    return row >= 0;
}

typedef struct idem_pg_batch {
    size_t count;
    idem_pg_request requests[IDEM_SQL_BATCH_MAX];
    idem_pg_arguments arrays[IDEM_SQL_BATCH_MAX];
} batch;

/* The writes of one group can share a transaction. */
typedef enum group { READS, BLIND_WRITES, INSERTS, UPDATES } group;

static group group_of(const idem_pg_request *request)
{
    if (request->next == IDEM_PG_READ)
        return READS;
    return !request->has_read ? BLIND_WRITES : request->next == IDEM_PG_CLAIM ? INSERTS : UPDATES;
}

/* Queue one statement for all the requests whose next step is `one`. */
static void queue_together(idem_pg_connection *connection, batch *open, idem_pg_statement one,
                           idem_pg_statement many)
{
    idem_pg_request *taken[IDEM_SQL_BATCH_MAX];
    size_t count = 0;
    for (idem_pg_request *each = open->requests; each < open->requests + open->count; each++) {
        if (each->is_queued && each->next == one && group_of(each) != INSERTS) {
            each->position = (int)count;
            open->arrays[count] = each->arguments;
            taken[count++] = each;
        }
    }
    const size_t result =
        count > 0 ? idem_pg_queue(connection, count == 1 ? one : many, open->arrays, count) : 0;
    for (size_t i = 0; i < count; i++)
        taken[i]->result = result;
}

/* Every transaction inserts before it updates, and does each in the order of ids: no deadlock. */
static void queue_some(idem_pg_connection *connection, batch *open)
{
    group chosen = READS;
    size_t bytes = 0;
    for (idem_pg_request *each = open->requests; each < open->requests + open->count; each++) {
        each->is_queued = idem_pg_request_admit(connection, each);
        if (!each->is_queued)
            continue;
        const group own = group_of(each);
        chosen = chosen == READS ? own : chosen;
        each->is_queued = own == READS || (own == chosen && bytes < PIPELINE_BYTES_MAX);
        if (each->is_queued && own != READS)
            bytes += each->arguments.outcome.size;
        if (each->is_queued && (own == INSERTS || own == UPDATES))
            idem_pg_request_queue(connection, each);
    }
    queue_together(connection, open, IDEM_PG_CLAIM, IDEM_PG_CLAIM_MANY);
    queue_together(connection, open, IDEM_PG_COMPLETE, IDEM_PG_COMPLETE_MANY);
    queue_together(connection, open, IDEM_PG_READ, IDEM_PG_READ_MANY);
}

/* Take some requests a step further, and drop those that are finished. False: give up. */
static bool step(idem_pg_connection *connection, batch *open)
{
    if (!idem_pg_start(connection, IDEM_PG_FOR_RECORDS))
        return false;
    queue_some(connection, open);
    const idem_pg_status status = idem_pg_commit(connection);
    size_t kept = 0;
    for (idem_pg_request *each = open->requests; each < open->requests + open->count; each++) {
        if (each->is_queued && status == IDEM_PG_OK)
            idem_pg_request_advance(connection, each);
        else if (each->is_queued && status == IDEM_PG_LOST && each->next != IDEM_PG_READ)
            each->in_doubt = true;
        if (each->count > 0)
            open->requests[kept++] = *each;
    }
    open->count = kept;
    return status == IDEM_PG_OK || idem_pg_should_retry(connection, status);
}

static void execute_batch(idem_pg_connection *connection, batch *open, const idem_sql_batch *sorted)
{
    open->count = 0;
    for (idem_op *const *op = sorted->ops; op < sorted->ops + sorted->count; op++) {
        if (op > sorted->ops && idem_digest_equal(&op[-1]->id, &op[0]->id)) {
            open->requests[open->count - 1].count++;
        } else {
            open->requests[open->count] = (idem_pg_request){ .ops = op, .count = 1 };
            idem_pg_request_start(connection, &open->requests[open->count++]);
        }
    }
    while (open->count > 0 && step(connection, open))
        continue;
    for (const idem_pg_request *each = open->requests; each < open->requests + open->count; each++)
        for (size_t i = 0; i < each->count; i++)
            idem_op_fail(each->ops[i],
                         i == 0 && each->in_doubt ? IDEM_VERDICT_UNKNOWN : IDEM_VERDICT_NOT_APPLIED,
                         "%s", connection->error.message);
    const bool confirmed = idem_pg_confirm(connection);
    for (idem_op *const *op = sorted->ops; !confirmed && op < sorted->ops + sorted->count; op++)
        if ((*op)->verdict == IDEM_VERDICT_GRANTED || (*op)->verdict == IDEM_VERDICT_DONE)
            idem_op_fail(*op, IDEM_VERDICT_UNKNOWN, "%s", connection->error.message);
    idem_pg_clear_results(connection);
}

void idem_pg_execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms)
{
    idem_pg_connection *const connection = idem_pg_enter(base, timeout_ms);
    batch *const open = connection->batch =
        connection->batch ? connection->batch : malloc(sizeof *open);
    for (size_t done = 0; done < count && open;) {
        idem_sql_batch sorted;
        done += idem_sql_take_batch(&sorted, ops + done, count - done);
        execute_batch(connection, open, &sorted);
    }
    for (size_t i = 0; i < count && !open; i++)
        idem_op_fail(ops[i], IDEM_VERDICT_NOT_APPLIED, "out of memory");
    idem_pg_leave(connection);
}

idem_status idem_pg_purge(idem_connection *base, size_t limit, size_t *removed, idem_error *error)
{
    const idem_pg_arguments arguments = { .limit = limit > INT32_MAX ? INT32_MAX : (int64_t)limit };
    PGresult *const result = idem_pg_run(base, IDEM_PG_PURGE, &arguments, error);
    *removed = result ? strtoul(PQcmdTuples(result), NULL, 10) : 0;
    return result ? IDEM_OK : IDEM_ERR_STORE;
}

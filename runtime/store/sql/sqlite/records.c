/* Reading and writing records. */
#include "store/sql/sqlite/store.h"

#include "base/arena.h"
#include "base/clock.h"

#include <stdlib.h>

enum { NAME_COLUMN = IDEM_SQL_NUMBERS + 1, ROWID_COLUMN = IDEM_SQL_NUMBERS + IDEM_SQL_STRINGS };

/* The one clock that every process shares, before and after a reboot. */
static int64_t wall_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static idem_bytes read_string(sqlite3_stmt *statement, int column)
{
    const unsigned char *const data = column == NAME_COLUMN
                                          ? sqlite3_column_text(statement, column)
                                          : sqlite3_column_blob(statement, column);
    return (idem_bytes){ data, data ? (size_t)sqlite3_column_bytes(statement, column) : 0 };
}

/* Valid until the statement moves on. */
static idem_sql_row read_row(sqlite3_stmt *statement)
{
    idem_sql_row row;
    for (int i = 0; i < IDEM_SQL_NUMBERS; i++)
        row.numbers[i] = sqlite3_column_int64(statement, i);
    for (int i = 0; i < IDEM_SQL_STRINGS; i++)
        row.strings[i] = read_string(statement, IDEM_SQL_NUMBERS + i);
    return row;
}

/* A value that fails to bind is NULL, which no column takes. */
static void bind_record(sqlite3_stmt *statement, const idem_record *record)
{
    const idem_sql_row row = idem_sql_row_of(record);
    for (int i = 0; i < IDEM_SQL_NUMBERS; i++)
        sqlite3_bind_int64(statement, 2 + i, row.numbers[i]);
    for (int i = 0; i < IDEM_SQL_STRINGS; i++) {
        const int column = IDEM_SQL_NUMBERS + i;
        const idem_bytes value = row.strings[i];
        if (column == NAME_COLUMN)
            sqlite3_bind_text64(statement, 2 + column, (const char *)value.data, value.size,
                                SQLITE_STATIC, SQLITE_UTF8);
        else
            sqlite3_bind_blob64(statement, 2 + column, value.data, value.size, SQLITE_STATIC);
    }
}

int idem_sqlite_apply(idem_sqlite_connection *connection, idem_op *op, bool *wanted)
{
    sqlite3_stmt *const read = connection->statements[IDEM_SQLITE_READ];
    sqlite3_bind_blob(read, 1, op->id.bytes, sizeof op->id, SQLITE_STATIC);
    const int code = idem_sqlite_note(connection, sqlite3_step(read));
    const bool exists = code == SQLITE_ROW;
    if (!exists && code != SQLITE_DONE) {
        sqlite3_reset(read);
        return code;
    }
    idem_record found, next;
    int64_t rowid = 0;
    if (exists) {
        const idem_sql_row row = read_row(read);
        found = idem_sql_record_of(&row);
        rowid = sqlite3_column_int64(read, ROWID_COLUMN);
    }
    const idem_change change = idem_op_decide(op, exists ? &found : NULL, wall_clock_ms(), &next);
    sqlite3_reset(read);
    if (wanted)
        *wanted = change != IDEM_CHANGE_NONE;
    if (wanted || change == IDEM_CHANGE_NONE)
        return SQLITE_OK;

    const idem_sqlite_statement which = change == IDEM_CHANGE_DELETE ? IDEM_SQLITE_DELETE
                                        : exists                     ? IDEM_SQLITE_UPDATE
                                                                     : IDEM_SQLITE_INSERT;
    sqlite3_stmt *const write = connection->statements[which];
    if (exists)
        sqlite3_bind_int64(write, 1, rowid);
    else
        sqlite3_bind_blob(write, 1, op->id.bytes, sizeof op->id, SQLITE_STATIC);
    if (change == IDEM_CHANGE_WRITE)
        bind_record(write, &next);
    return idem_sqlite_run(connection, which);
}

void idem_sqlite_fail(const idem_sqlite_connection *connection, idem_op *op, idem_verdict verdict)
{
    idem_op_fail(op, verdict, "%s", connection->error.message);
}

/* The operations that have no answer yet, by id. */
typedef struct batch {
    idem_op *ops[IDEM_SQL_BATCH_MAX];
    size_t count;
} batch;

/* Whether `op` must wait its turn behind one of the first `kept` operations. */
static bool follows_kept(const batch *open, size_t kept, const idem_op *op)
{
    return kept > 0 && idem_sql_same_id(open->ops[kept - 1], op);
}

/* Answer, without the write lock, the operations that change nothing. */
static int answer_reads(idem_sqlite_connection *connection, void *context)
{
    batch *const open = context;
    const bool several = open->count > 1;
    int code = several ? idem_sqlite_run(connection, IDEM_SQLITE_BEGIN_READING) : SQLITE_OK;
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        idem_op *const op = open->ops[i];
        bool wanted = true;
        if (code == SQLITE_OK && op->kind != IDEM_OP_COMPLETE && !follows_kept(open, kept, op))
            code = idem_sqlite_apply(connection, op, &wanted);
        if (wanted)
            open->ops[kept++] = op;
    }
    open->count = kept;
    if (several && code == SQLITE_OK)
        code = idem_sqlite_run(connection, IDEM_SQLITE_COMMIT);
    idem_sqlite_roll_back(connection);
    return code;
}

/* Duplicates of a transactional command do not wait for it to end. */
static bool answer_locked(idem_sqlite_connection *connection, void *context)
{
    batch *const open = context;
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        idem_op *const op = open->ops[i];
        if (op->kind != IDEM_OP_COMPLETE && !follows_kept(open, kept, op) &&
            idem_sqlite_key_is_taken(connection, &op->id))
            idem_sql_answer_locked(op);
        else
            open->ops[kept++] = op;
    }
    open->count = kept;
    return kept == 0;
}

static void execute_batch(idem_sqlite_connection *connection, batch *open, int64_t deadline_ms)
{
    int code = idem_sqlite_read(connection, deadline_ms, answer_reads, open);
    if (code == SQLITE_OK && open->count > 0)
        code = idem_sqlite_start_writing(connection, deadline_ms, answer_locked, open);
    if (open->count == 0)
        return;
    for (size_t i = 0; i < open->count && code == SQLITE_OK; i++)
        code = idem_sqlite_apply(connection, open->ops[i], NULL);

    const idem_verdict verdict =
        code == SQLITE_OK ? idem_sqlite_commit(connection) : IDEM_VERDICT_NOT_APPLIED;
    idem_sqlite_roll_back(connection);
    for (size_t i = 0; i < open->count && verdict != IDEM_VERDICT_GRANTED; i++)
        idem_sqlite_fail(connection, open->ops[i], verdict);
}

void idem_sqlite_execute(idem_connection *base, idem_op *const *ops, size_t count,
                         uint64_t timeout_ms)
{
    idem_sqlite_connection *const connection = (idem_sqlite_connection *)base;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)timeout_ms;
    for (size_t done = 0; done < count; done += IDEM_SQL_BATCH_MAX) {
        batch open;
        open.count = count - done < IDEM_SQL_BATCH_MAX ? count - done : IDEM_SQL_BATCH_MAX;
        idem_sql_sort(open.ops, ops + done, open.count);
        idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
        execute_batch(connection, &open, deadline_ms);
        idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
    }
}

idem_status idem_sqlite_query(idem_sqlite_connection *connection, idem_sqlite_reader *reader,
                              void *context, idem_error *error)
{
    const int64_t deadline_ms = idem_now_ms() + (int64_t)connection->store->settings.timeout_ms;
    idem_sqlite_set_use(connection, IDEM_SQLITE_WORKING);
    const int code = idem_sqlite_read(connection, deadline_ms, reader, context);
    idem_sqlite_set_use(connection, IDEM_SQLITE_IDLE);
    return code == SQLITE_OK
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

typedef struct purging {
    size_t limit, removed;
} purging;

/* It looks first, so that an idle store is not locked every second. */
static int delete_expired(idem_sqlite_connection *connection, void *context)
{
    purging *const purge = context;
    const int64_t now_ms = wall_clock_ms();
    sqlite3_bind_int64(connection->statements[IDEM_SQLITE_ANY_EXPIRED], 1, now_ms);
    int code = idem_sqlite_run(connection, IDEM_SQLITE_ANY_EXPIRED);
    if (code != SQLITE_ROW)
        return code;
    code = idem_sqlite_start_writing(
        connection, idem_now_ms() + (int64_t)connection->store->settings.timeout_ms, NULL, NULL);
    if (code != SQLITE_OK)
        return code;

    sqlite3_stmt *const statement = connection->statements[IDEM_SQLITE_PURGE];
    sqlite3_bind_int64(statement, 1, now_ms);
    sqlite3_bind_int64(statement, 2, purge->limit > INT32_MAX ? INT32_MAX : (int64_t)purge->limit);
    code = idem_sqlite_run(connection, IDEM_SQLITE_PURGE);
    const size_t removed = (size_t)sqlite3_changes(connection->db);
    if (code == SQLITE_OK)
        code = idem_sqlite_run(connection, IDEM_SQLITE_COMMIT);
    if (code == SQLITE_OK)
        purge->removed = removed;
    idem_sqlite_roll_back(connection);
    return code;
}

idem_status idem_sqlite_purge(idem_connection *base, size_t limit, size_t *removed,
                              idem_error *error)
{
    purging purge = { .limit = limit };
    const idem_status status =
        idem_sqlite_query((idem_sqlite_connection *)base, delete_expired, &purge, error);
    *removed = purge.removed;
    return status;
}

typedef struct listed_row {
    struct listed_row *next;
    idem_bytes id;
    idem_sql_row row;
} listed_row;

/* A copy, so that a slow visitor holds up no checkpoint and no fork. */
typedef struct listed_page {
    idem_arena memory;
    listed_row *unfinished;
    int64_t last_rowid;
    bool is_empty;
} listed_page;

static bool keep_string(listed_page *page, idem_bytes *string)
{
    string->data =
        (const unsigned char *)idem_arena_copy(&page->memory, string->data, string->size);
    return string->data != NULL;
}

static bool keep_row(listed_page *page, sqlite3_stmt *statement)
{
    listed_row *const copy = idem_arena_alloc(&page->memory, sizeof *copy);
    if (!copy)
        return false;
    *copy = (listed_row){ page->unfinished, read_string(statement, ROWID_COLUMN + 1),
                          read_row(statement) };
    page->unfinished = copy;
    return keep_string(page, &copy->id) && keep_string(page, &copy->row.strings[0]) &&
           keep_string(page, &copy->row.strings[1]);
}

static int read_page(idem_sqlite_connection *connection, void *context)
{
    listed_page *const page = context;
    sqlite3_stmt *const statement = connection->statements[IDEM_SQLITE_PAGE];
    sqlite3_bind_int64(statement, 1, page->last_rowid);
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        page->is_empty = false;
        page->last_rowid = sqlite3_column_int64(statement, ROWID_COLUMN);
        if (sqlite3_column_int64(statement, 1) != IDEM_RECORD_DONE && !keep_row(page, statement)) {
            code = SQLITE_NOMEM;
            break;
        }
    }
    idem_sqlite_note(connection, code);
    sqlite3_reset(statement);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

idem_status idem_sqlite_list(idem_connection *base, idem_record_visitor *visit, void *context,
                             idem_error *error)
{
    listed_page page = { .last_rowid = INT64_MIN };
    idem_status status = IDEM_OK;
    for (bool more = true; more; idem_arena_reset(&page.memory)) {
        page.unfinished = NULL;
        page.is_empty = true;
        status = idem_sqlite_query((idem_sqlite_connection *)base, read_page, &page, error);
        more = status == IDEM_OK && !page.is_empty;
        const int64_t now_ms = wall_clock_ms();
        for (const listed_row *listed = page.unfinished; more && listed; listed = listed->next)
            more = idem_sql_visit(visit, context, listed->id, &listed->row, now_ms);
    }
    idem_arena_free(&page.memory);
    return status;
}

#include "store/sql/postgresql/outbox.h"

#include "base/common.h"
#include "base/error.h"
#include "store/sql/postgresql/dial.h"
#include "store/sql/postgresql/outbox_schema.h"
#include "store/sql/postgresql/statements.h"

/* The columns of IDEM_PG_TAKE_TURN and of IDEM_PG_FIND_WRITERS. */
enum { HAS_TURN, SYNCHRONOUS, TABLE_FILE, STARTED_AT };
enum { WRITERS, ANY_REMAINS };

/* To pass over fewer deleted rows costs less than to raise the floor. */
enum { FLOOR_STEP = 256 };

static idem_pg_connection *enter(idem_connection *base)
{
    return idem_pg_enter(base, ((const idem_pg_store *)base->store)->config.settings.timeout_ms);
}

static idem_status leave(idem_pg_connection *connection, bool succeeded, idem_error *error)
{
    idem_pg_clear_results(connection);
    idem_pg_leave(connection);
    return succeeded ? IDEM_OK
                     : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

/*
 * A deleted row stays in the index until a vacuum, which an old snapshot can put off for hours. So
 * a search starts from a floor. A row may commit after one with a higher position, so the floor
 * rises to a position only once the transactions that were writing when it was seen have ended.
 */

/* False if the floor that the page was read with may be wrong, as positions can have restarted. */
static bool keeps_floor(idem_pg_connection *connection, const PGresult *turn)
{
    idem_pg_floor *const floor = &connection->floor;
    const idem_pg_floor fresh = { .writers = floor->writers,
                                  .file = idem_pg_number(turn, 0, TABLE_FILE),
                                  .started_at = idem_pg_number(turn, 0, STARTED_AT),
                                  .losses = connection->store->losses };
    const bool kept = floor->position == 0;
    if (floor->file == fresh.file && floor->started_at == fresh.started_at &&
        floor->losses == fresh.losses)
        return true;
    *floor = fresh;
    return kept;
}

/* A crash gives out the positions of lost commits again, and only a direct session ends with it. */
static bool may_miss_a_restart(const idem_pg_connection *connection)
{
    return connection->store->config.settings.relaxed && connection->source != IDEM_PG_DIRECT;
}

/* `writers` was asked after `floor->highest` was read, and before the page. */
static void raise_floor(idem_pg_floor *floor, const PGresult *writers, const idem_outbox_page *page)
{
    if (idem_pg_is_true(writers, ANY_REMAINS))
        return;
    const idem_bytes now = idem_pg_bytes(writers, 0, WRITERS);
    const int64_t settled = now.size == 0 ? floor->highest : floor->candidate;
    floor->position = idem_max(
        floor->position, page->count > 0 ? idem_min(settled, page->rows->position - 1) : settled);
    floor->writers.size = 0;
    idem_buffer_append(&floor->writers, now.data, now.size);
    floor->candidate = floor->writers.failed ? 0 : floor->highest;
}

/* Reading */

typedef struct reading {
    idem_outbox_page *page;
    idem_pg_arguments arguments;
    bool may_be_lost; /* a commit among the rows may not have reached the disk, or the standby */
} reading;

static bool add_rows(idem_pg_connection *connection, reading *self, const PGresult *rows)
{
    size_t bytes = 0;
    for (int i = 0; i < PQntuples(rows); i++) {
        self->may_be_lost |= *PQgetvalue(rows, i, IDEM_OUTBOX_JOINED) != 0;
        const idem_outbox_row row = {
            .key = idem_pg_number(rows, i, IDEM_OUTBOX_KEY),
            .token = idem_pg_number(rows, i, IDEM_OUTBOX_TOKEN),
            .message = idem_pg_bytes(rows, i, IDEM_OUTBOX_MESSAGE),
            .position = idem_pg_number(rows, i, IDEM_OUTBOX_POSITION),
            .age_ms = idem_max(idem_pg_number(rows, i, IDEM_OUTBOX_AGE), 0),
            .blocked = *PQgetvalue(rows, i, IDEM_OUTBOX_BLOCKED) != 0,
        };
        if (!idem_sql_page_add(self->page, row, idem_pg_bytes(rows, i, IDEM_OUTBOX_CAUSE), &bytes))
            return idem_pg_fail(connection, "out of memory");
    }
    return true;
}

/* It leaves the transaction open. */
static bool take_and_read(idem_pg_connection *connection, reading *self)
{
    idem_outbox_page *const page = self->page;
    idem_pg_floor *const floor = &connection->floor;
    const bool has_floor = !page->held && page->turn_ms > 0;
    self->arguments.position = has_floor ? floor->position : page->after_position;
    self->arguments.message = idem_buffer_bytes(&floor->writers);
    size_t turn, writers = 0, rows;
    for (;;) {
        if (!idem_pg_start(connection, IDEM_PG_FOR_RECORDS))
            return false;
        if (!connection->in_block)
            idem_pg_queue_text(connection, "BEGIN", NULL);
        connection->in_block = true;
        turn = idem_pg_queue(connection, IDEM_PG_TAKE_TURN, &self->arguments, 1);
        if (has_floor && floor->highest >= floor->position + FLOOR_STEP)
            writers = idem_pg_queue(connection, IDEM_PG_FIND_WRITERS, &self->arguments, 1);
        rows = idem_pg_queue(connection, page->held ? IDEM_PG_READ_HELD : IDEM_PG_READ_READY,
                             &self->arguments, 1);
        const idem_pg_status status = idem_pg_sync(connection);
        if (status == IDEM_PG_OK)
            break;
        if (!idem_pg_should_retry(connection, status))
            return false;
    }
    PGresult *const *const results = connection->results;
    page->busy = !idem_pg_is_true(results[turn], HAS_TURN) ||
                 (has_floor && !keeps_floor(connection, results[turn]));
    if (page->busy)
        return true;
    self->may_be_lost = idem_pg_is_true(results[turn], SYNCHRONOUS);
    if (!add_rows(connection, self, results[rows]))
        return false;
    if (writers > 0)
        raise_floor(floor, results[writers], page);
    if (has_floor && page->count > 0 && !may_miss_a_restart(connection))
        floor->highest = idem_max(floor->highest, page->rows[page->count - 1].position);
    return true;
}

/*
 * A commit shows before the standby has it if its wait is cut short, and the application's need not
 * wait at all. One of idem's own does, for all before it. That ends the turn, which is taken again.
 */
static bool confirm(idem_pg_connection *connection, reading *self)
{
    if (!idem_pg_start_pipeline(connection))
        return false;
    idem_pg_queue(connection, IDEM_PG_CONFIRM, &self->arguments, 1);
    idem_pg_queue_text(connection, "COMMIT", NULL);
    idem_pg_queue_text(connection, "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE", NULL);
    connection->planned = false;
    const size_t turn = idem_pg_queue(connection, IDEM_PG_TAKE_TURN, &self->arguments, 1);
    if (idem_pg_sync(connection) != IDEM_PG_OK)
        return false;
    self->page->busy = !idem_pg_is_true(connection->results[turn], HAS_TURN);
    self->page->count = self->page->busy ? 0 : self->page->count;
    return true;
}

idem_status idem_pg_read_outbox(idem_connection *base, idem_outbox_page *page, idem_error *error)
{
    const idem_pg_store *const store = (const idem_pg_store *)base->store;
    const idem_status status = idem_sql_page_clear(page)
                                   ? idem_pg_need_outbox((idem_pg_connection *)base, error)
                                   : idem_error_no_memory(error);
    if (status != IDEM_OK)
        return status;
    idem_pg_connection *const connection = enter(base);
    reading self = { .page = page,
                     .arguments = {
                         .space = page->name_space,
                         .key = page->from_key,
                         .limit = (int64_t)page->limit,
                         .lock = page->turn_ms > 0 ? idem_sql_turn_lock(store->outbox, page) : 0,
                         .seconds = idem_sql_turn_seconds(page),
                         .text = idem_text(store->outbox),
                     } };
    bool read = take_and_read(connection, &self);
    if (read && page->count > 0 && page->turn_ms > 0) {
        if (idem_pg_is_unsafe(connection))
            read = idem_pg_fail(connection, IDEM_PG_UNSAFE_FAILOVER);
        else if (self.may_be_lost && !store->config.settings.relaxed)
            read = confirm(connection, &self);
    }
    if (read && page->count > 0 && page->turn_ms > 0)
        connection->depth = 1;
    else if (read)
        read = idem_pg_start_pipeline(connection) && idem_pg_commit(connection) == IDEM_PG_OK;
    return leave(connection, read, error);
}

/* Writing */

static void queue_changes(idem_pg_connection *connection, const idem_outbox_page *page,
                          idem_row_change change, idem_pg_arguments *arguments)
{
    size_t count = 0;
    for (const idem_outbox_row *row = page->rows; row < page->rows + page->count; row++)
        if (row->change == change)
            arguments[count++] = (idem_pg_arguments){ .space = page->name_space,
                                                      .key = idem_sql_queue(page, row),
                                                      .position = row->position,
                                                      .token = row->token,
                                                      .message = idem_text(row->cause) };
    if (count > 0)
        idem_pg_queue(connection, change == IDEM_ROW_HOLD ? IDEM_PG_HOLD_MANY : IDEM_PG_DELETE_MANY,
                      arguments, count);
}

idem_status idem_pg_write_outbox(idem_connection *base, const idem_outbox_page *page,
                                 idem_error *error)
{
    idem_pg_connection *const connection = enter(base);
    idem_arena memory = { 0 };
    idem_pg_arguments *const arguments = idem_arena_take(&memory, page->count * sizeof *arguments);
    if (!arguments)
        idem_pg_fail(connection, "out of memory");
    bool written = false;
    for (bool again = true; arguments && again;) {
        /* The server may have ended the turn's session, and then another does as well. */
        const bool in_turn = connection->depth > 0;
        idem_pg_status status = IDEM_PG_LOST;
        const bool started = idem_pg_start(connection, IDEM_PG_FOR_RECORDS);
        connection->depth = 0;
        if (started) {
            queue_changes(connection, page, IDEM_ROW_DELETE, arguments);
            queue_changes(connection, page, IDEM_ROW_HOLD, arguments);
            status = idem_pg_commit(connection);
        }
        written = status == IDEM_PG_OK;
        again = !written && (in_turn || (started && idem_pg_should_retry(connection, status)));
    }
    connection->depth = 0;
    idem_arena_free(&memory);
    return leave(connection, written, error);
}

idem_status idem_pg_count_outbox(idem_connection *base, uint32_t name_space,
                                 idem_outbox_backlog *backlog, idem_error *error)
{
    const idem_status status = idem_pg_need_outbox((idem_pg_connection *)base, error);
    if (status != IDEM_OK)
        return status;
    const PGresult *const counts = idem_pg_run(
        base, IDEM_PG_COUNT_OUTBOX, &(const idem_pg_arguments){ .space = name_space }, error);
    if (!counts)
        return IDEM_ERR_STORE;
    *backlog = (idem_outbox_backlog){
        .events = (uint64_t)idem_pg_number(counts, 0, 0),
        .held = (uint64_t)idem_pg_number(counts, 0, 1),
        .oldest_age_ms = idem_max(idem_pg_number(counts, 0, 2), 0),
        .other_namespaces = (uint64_t)idem_pg_number(counts, 0, 3),
    };
    return IDEM_OK;
}

#include "store/sql/sqlite/outbox.h"

#include "base/clock.h"
#include "base/common.h"
#include "store/sql/sqlite/locks.h"

idem_status idem_sqlite_emit(idem_connection *base, const idem_outbox_row *row, idem_error *error)
{
    idem_sqlite_connection *const connection = idem_sqlite_transacting(base);
    if (sqlite3_get_autocommit(connection->db))
        return idem_error_set(error, IDEM_ERR_STORE, "its transaction has been rolled back");
    int code = idem_sqlite_need(connection, IDEM_SQLITE_EMIT);
    if (code == SQLITE_OK) {
        sqlite3_stmt *const insert = connection->statements[IDEM_SQLITE_EMIT];
        sqlite3_bind_int64(insert, 1, row->name_space);
        sqlite3_bind_int64(insert, 2, row->key);
        sqlite3_bind_int64(insert, 3, row->token);
        sqlite3_bind_int64(insert, 4, idem_wall_clock_ms());
        sqlite3_bind_int(insert, 5, connection->joined);
        sqlite3_bind_blob64(insert, 6, row->message.data, row->message.size, SQLITE_STATIC);
        const int64_t last_rowid = sqlite3_last_insert_rowid(connection->db);
        code = idem_sqlite_run(connection, IDEM_SQLITE_EMIT);
        sqlite3_set_last_insert_rowid(connection->db, last_rowid);
    }
    return code == SQLITE_OK
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

/* An operator's connection creates no table, and may find a database of an earlier release. */
static idem_status query(idem_connection *base, idem_sqlite_step *step, void *context,
                         idem_error *error)
{
    const idem_sqlite_connection *const connection = (const idem_sqlite_connection *)base;
    const idem_status status = idem_sqlite_query(base, step, context, error);
    if (status != IDEM_OK && strstr(connection->error.message, "no such "))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is no outbox named %s_outbox (%s)",
                              connection->store->settings.table, connection->error.message);
    return status;
}

/* Writing */

static int change_row(idem_sqlite_connection *connection, const idem_outbox_row *row)
{
    const idem_sqlite_statement which =
        row->change == IDEM_ROW_HOLD ? IDEM_SQLITE_HOLD_EVENT : IDEM_SQLITE_DELETE_EVENT;
    const int code = idem_sqlite_need(connection, which);
    if (code != SQLITE_OK)
        return code;
    sqlite3_stmt *const change = connection->statements[which];
    sqlite3_bind_int64(change, 1, row->position);
    sqlite3_bind_int64(change, 2, row->token);
    if (row->change == IDEM_ROW_HOLD)
        sqlite3_bind_text(change, 3, row->cause, -1, SQLITE_STATIC);
    return idem_sqlite_run(connection, which);
}

/* A change that is lost only causes a duplicate. A commit that is `synced` saves all before it. */
static int commit_changes(idem_sqlite_connection *connection, const idem_outbox_page *page,
                          bool synced)
{
    const int64_t deadline_ms = idem_now_ms() + (int64_t)connection->store->settings.timeout_ms;
    int code =
        idem_sqlite_exec(connection, NULL, "PRAGMA synchronous = %s", synced ? "FULL" : "NORMAL");
    if (code == SQLITE_OK)
        code = idem_sqlite_start_writing(connection, deadline_ms);
    for (size_t i = 0; i < page->count && code == SQLITE_OK; i++)
        if (page->rows[i].change != IDEM_ROW_KEEP)
            code = change_row(connection, &page->rows[i]);
    if (code == SQLITE_OK)
        return idem_sqlite_commit(connection) == IDEM_VERDICT_GRANTED ? SQLITE_OK : SQLITE_ERROR;
    idem_sqlite_roll_back(connection);
    return code;
}

static int write_page(idem_sqlite_connection *connection, void *context)
{
    const idem_outbox_page *const page = *(const idem_outbox_page **)context;
    for (size_t i = 0; i < page->count; i++)
        if (page->rows[i].change != IDEM_ROW_KEEP)
            return commit_changes(connection, page, connection->store->settings.inspect);
    return SQLITE_OK;
}

idem_status idem_sqlite_write_outbox(idem_connection *base, const idem_outbox_page *page,
                                     idem_error *error)
{
    const idem_status status = query(base, write_page, &page, error);
    idem_sqlite_unlock_outbox((const idem_sqlite_connection *)base);
    return status;
}

/* Reading */

static int add_rows(idem_sqlite_connection *connection, sqlite3_stmt *select,
                    idem_outbox_page *page, bool *any_joined)
{
    size_t bytes = 0;
    while (page->count < page->limit && !page->more) {
        const int code = idem_sqlite_result(connection, sqlite3_step(select));
        if (code != SQLITE_ROW)
            return code == SQLITE_DONE ? SQLITE_OK : code;
        *any_joined |= sqlite3_column_int(select, IDEM_OUTBOX_JOINED) != 0;
        const idem_outbox_row row = {
            .key = sqlite3_column_int64(select, IDEM_OUTBOX_KEY),
            .token = sqlite3_column_int64(select, IDEM_OUTBOX_TOKEN),
            .message = idem_sqlite_bytes(select, IDEM_OUTBOX_MESSAGE),
            .position = sqlite3_column_int64(select, IDEM_OUTBOX_POSITION),
            .age_ms = idem_max(sqlite3_column_int64(select, IDEM_OUTBOX_AGE), 0),
            .blocked = sqlite3_column_int(select, IDEM_OUTBOX_BLOCKED) != 0,
        };
        if (!idem_sql_page_add(page, row, idem_sqlite_bytes(select, IDEM_OUTBOX_CAUSE), &bytes))
            return idem_sqlite_result(connection, SQLITE_NOMEM);
    }
    return SQLITE_OK;
}

static int read_page(idem_sqlite_connection *connection, void *context)
{
    idem_outbox_page *const page = context;
    const idem_sql_settings *const settings = &connection->store->settings;
    if (!idem_sql_page_clear(page))
        return idem_sqlite_result(connection, SQLITE_NOMEM);
    const int64_t now_ms = idem_wall_clock_ms();
    page->busy = page->turn_ms > 0 &&
                 !idem_sqlite_lock_outbox(connection,
                                          idem_sql_turn_lock(settings->table, page) + now_ms / 1000,
                                          idem_sql_turn_seconds(page) + 1);
    if (page->busy)
        return SQLITE_OK;

    const idem_sqlite_statement which = page->held ? IDEM_SQLITE_READ_HELD : IDEM_SQLITE_READ_READY;
    int code = idem_sqlite_need(connection, which);
    if (code != SQLITE_OK)
        return code;
    sqlite3_stmt *const select = connection->statements[which];
    sqlite3_bind_int64(select, 1, page->name_space);
    sqlite3_bind_int64(select, 2, now_ms);
    if (page->held)
        sqlite3_bind_int64(select, 3, page->from_key);
    bool any_joined = false;
    code = add_rows(connection, select, page, &any_joined);
    sqlite3_reset(select);
    return code == SQLITE_OK && any_joined && page->turn_ms > 0 && !settings->relaxed
               ? commit_changes(connection, page, true)
               : code;
}

idem_status idem_sqlite_read_outbox(idem_connection *base, idem_outbox_page *page,
                                    idem_error *error)
{
    const idem_status status = query(base, read_page, page, error);
    if (status != IDEM_OK || page->count == 0)
        idem_sqlite_unlock_outbox((const idem_sqlite_connection *)base);
    return status;
}

typedef struct counting {
    uint32_t name_space;
    idem_outbox_backlog *backlog;
} counting;

static int count(idem_sqlite_connection *connection, void *context)
{
    const counting *const self = context;
    int code = idem_sqlite_need(connection, IDEM_SQLITE_COUNT_OUTBOX);
    if (code != SQLITE_OK)
        return code;
    sqlite3_stmt *const select = connection->statements[IDEM_SQLITE_COUNT_OUTBOX];
    sqlite3_bind_int64(select, 1, self->name_space);
    sqlite3_bind_int64(select, 2, idem_wall_clock_ms());
    code = idem_sqlite_result(connection, sqlite3_step(select));
    *self->backlog = (idem_outbox_backlog){
        .events = (uint64_t)sqlite3_column_int64(select, 0),
        .held = (uint64_t)sqlite3_column_int64(select, 1),
        .oldest_age_ms = idem_max(sqlite3_column_int64(select, 2), 0),
        .other_namespaces = (uint64_t)sqlite3_column_int64(select, 3),
    };
    sqlite3_reset(select);
    return code == SQLITE_ROW ? SQLITE_OK : code;
}

idem_status idem_sqlite_count_outbox(idem_connection *base, uint32_t name_space,
                                     idem_outbox_backlog *backlog, idem_error *error)
{
    return query(base, count, &(counting){ name_space, backlog }, error);
}

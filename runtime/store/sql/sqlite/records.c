/* Times are the wall clock's: the one that every process shares, before and after a reboot. */
#include "store/sql/sqlite/records.h"

#include "base/clock.h"
#include "base/common.h"
#include "store/listing.h"

static int set_recoverable(idem_sqlite_connection *connection, const idem_digest *id, bool is)
{
    const idem_sqlite_statement which =
        is ? IDEM_SQLITE_ADD_RECOVERABLE : IDEM_SQLITE_REMOVE_RECOVERABLE;
    if (!connection->statements[which])
        return SQLITE_OK;
    sqlite3_bind_blob(connection->statements[which], 1, id->bytes, sizeof *id, SQLITE_STATIC);
    return idem_sqlite_run(connection, which);
}

int idem_sqlite_apply(idem_sqlite_connection *connection, idem_op *op, bool *wanted)
{
    sqlite3_stmt *const read = connection->statements[IDEM_SQLITE_READ];
    sqlite3_bind_blob(read, 1, op->id.bytes, sizeof op->id, SQLITE_STATIC);
    const int code = idem_sqlite_result(connection, sqlite3_step(read));
    const bool exists = code == SQLITE_ROW;
    if (!exists && code != SQLITE_DONE) {
        sqlite3_reset(read);
        return code;
    }
    const idem_record found = exists ? idem_sqlite_record(read) : (idem_record){ 0 };
    const int64_t rowid = exists ? sqlite3_column_int64(read, IDEM_SQLITE_ROWID) : 0;
    const bool was_recoverable = idem_record_is_recoverable(&found);
    idem_record next;
    const idem_change change =
        idem_op_decide(op, exists ? &found : NULL, idem_wall_clock_ms(), &next);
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
        idem_sqlite_bind_record(write, &next);
    const int written = idem_sqlite_run(connection, which);
    const bool is_recoverable = change == IDEM_CHANGE_WRITE && idem_record_is_recoverable(&next);
    return written == SQLITE_OK && is_recoverable != was_recoverable
               ? set_recoverable(connection, &op->id, is_recoverable)
               : written;
}

typedef struct purging {
    size_t limit, removed;
} purging;

/* It starts from one of 256 places, since the ids that stay would otherwise fill every stretch. */
static int purge_recoverable(idem_sqlite_connection *connection, size_t removed)
{
    sqlite3_stmt *const statement = connection->statements[IDEM_SQLITE_PURGE_RECOVERABLE];
    if (!statement)
        return SQLITE_OK;
    sqlite3_bind_blob(statement, 1, &connection->purge_start, 1, SQLITE_TRANSIENT);
    sqlite3_bind_int64(statement, 2, (int64_t)removed + 100);
    connection->purge_start += 159;
    return idem_sqlite_run(connection, IDEM_SQLITE_PURGE_RECOVERABLE);
}

/* It looks first, so that an idle store is not locked every second. */
static int delete_expired(idem_sqlite_connection *connection, void *context)
{
    purging *const purge = context;
    const int64_t now_ms = idem_wall_clock_ms();
    sqlite3_bind_int64(connection->statements[IDEM_SQLITE_ANY_EXPIRED], 1, now_ms);
    int code = idem_sqlite_run(connection, IDEM_SQLITE_ANY_EXPIRED);
    if (code != SQLITE_ROW)
        return code;
    code = idem_sqlite_start_writing(
        connection, idem_now_ms() + (int64_t)connection->store->settings.timeout_ms);
    if (code != SQLITE_OK)
        return code;

    sqlite3_stmt *const statement = connection->statements[IDEM_SQLITE_PURGE];
    sqlite3_bind_int64(statement, 1, now_ms);
    sqlite3_bind_int64(statement, 2, purge->limit > INT32_MAX ? INT32_MAX : (int64_t)purge->limit);
    code = idem_sqlite_run(connection, IDEM_SQLITE_PURGE);
    const size_t removed = (size_t)sqlite3_changes(connection->db);
    if (code == SQLITE_OK)
        code = purge_recoverable(connection, removed);
    if (code == SQLITE_OK && idem_sqlite_commit(connection) != IDEM_VERDICT_GRANTED)
        code = SQLITE_ERROR;
    purge->removed = code == SQLITE_OK ? removed : 0;
    idem_sqlite_roll_back(connection);
    return code;
}

idem_status idem_sqlite_purge(idem_connection *base, size_t limit, size_t *removed,
                              idem_error *error)
{
    purging purge = { .limit = limit };
    const idem_status status = idem_sqlite_query(base, delete_expired, &purge, error);
    *removed = purge.removed;
    return status;
}

/* A copy, so that a slow visitor holds up no checkpoint and no fork. */
typedef struct listed_page {
    idem_listing listing;
    int64_t last_rowid;
} listed_page;

static int read_page(idem_sqlite_connection *connection, void *context)
{
    listed_page *const page = context;
    idem_listing *const listing = &page->listing;
    sqlite3_stmt *row = connection->statements[IDEM_SQLITE_PAGE_RECOVERABLE];
    listing->now_ms = idem_wall_clock_ms();
    if (!listing->recoverable_only || !row)
        row = connection->statements[IDEM_SQLITE_PAGE];
    sqlite3_bind_int64(row, 1, page->last_rowid);
    int code = SQLITE_ROW;
    while (listing->bytes < IDEM_SQL_PAGE_BYTES && (code = sqlite3_step(row)) == SQLITE_ROW) {
        page->last_rowid = sqlite3_column_int64(row, IDEM_SQLITE_ROWID);
        idem_digest id;
        if (sqlite3_column_int64(row, IDEM_SQLITE_STATE) == IDEM_RECORD_DONE ||
            !idem_sql_digest(&id, idem_sqlite_bytes(row, IDEM_SQLITE_ID)))
            continue;
        const idem_record record = idem_sqlite_record(row);
        idem_listing_add(listing, &id, &record);
    }
    code = idem_sqlite_result(connection, listing->failed ? SQLITE_NOMEM : code);
    sqlite3_reset(row);
    return code == SQLITE_DONE || code == SQLITE_ROW ? SQLITE_OK : code;
}

static idem_status list(idem_connection *base, bool recoverable_only, idem_record_visitor *visit,
                        void *context, idem_error *error)
{
    for (int64_t after = INT64_MIN;;) {
        listed_page page = { .listing.recoverable_only = recoverable_only, .last_rowid = after };
        const idem_status status = idem_sqlite_query(base, read_page, &page, error);
        page.listing.failed |= status != IDEM_OK;
        if (!idem_listing_visit(&page.listing, visit, context) || page.last_rowid == after)
            return status;
        after = page.last_rowid;
    }
}

idem_status idem_sqlite_list(idem_connection *base, idem_record_visitor *visit, void *context,
                             idem_error *error)
{
    return list(base, false, visit, context, error);
}

idem_status idem_sqlite_list_recoverable(idem_connection *base, idem_record_visitor *visit,
                                         void *context, idem_error *error)
{
    return list(base, true, visit, context, error);
}

#include "store/sql/postgresql/emit.h"

#include "base/error.h"
#include "store/sql/postgresql/outbox_schema.h"
#include "store/sql/postgresql/statements.h"

#include <inttypes.h>
#include <libpq-events.h>
#include <stdio.h>
#include <stdlib.h>

/* Keys share locks, or a large transaction would fill the server's table of them. */
enum { KEY_LOCKS = 1024 };

/* They go as one statement, which the server limits to 1 GiB. */
enum { TRANSACTION_MIB_MAX = 256 };

static size_t count_of(const idem_pg_emitted *emitted)
{
    return emitted->levels.size / sizeof(unsigned);
}

static idem_pg_arguments *events_of(const idem_pg_emitted *emitted)
{
    return (idem_pg_arguments *)(void *)emitted->arguments.data;
}

static void keep_first(idem_pg_emitted *emitted, size_t count)
{
    emitted->arguments.size = count * sizeof(idem_pg_arguments);
    emitted->levels.size = count * sizeof(unsigned);
    emitted->unmarked = count < emitted->unmarked ? count : emitted->unmarked;
}

static bool is_outermost(const idem_pg_connection *connection)
{
    return connection->depth == (connection->source == IDEM_PG_JOINED ? 2 : 1);
}

/*
 * A handler may roll back to a savepoint of its own, and the events since then must go too. libpq
 * shows the tag of each of its statements, so only a handler that has set one pays for this: each
 * of its events leaves a mark in a setting, which the server rolls back with the savepoint.
 */

static int watch(PGEventId id, void *details, void *unused)
{
    (void)unused;
    if (id != PGEVT_RESULTCREATE)
        return 1;
    const PGEventResultCreate *const created = details;
    idem_pg_connection *const connection = PQinstanceData(created->conn, watch);
    if (connection && !connection->syncing) {
        const char *const tag = PQcmdStatus(created->result);
        connection->emitted.saw_savepoint |= strcmp(tag, "SAVEPOINT") == 0;
        connection->emitted.saw_rollback |= strcmp(tag, "ROLLBACK") == 0;
        connection->emitted.saw_reset |= strcmp(tag, "RESET") == 0;
    }
    return 1;
}

/* Drop the events after the one whose mark still stands, and make `token` the mark. */
static bool exchange_mark(idem_pg_connection *connection, int64_t token)
{
    idem_pg_emitted *const emitted = &connection->emitted;
    char mark[24];
    snprintf(mark, sizeof mark, "%" PRId64, token);
    if (!idem_pg_start_pipeline(connection))
        return false;
    idem_pg_queue_text(
        connection,
        "SELECT current_setting('idem.last_event', true), set_config('idem.last_event', $1, true)",
        mark);
    if (idem_pg_sync(connection) != IDEM_PG_OK)
        return false;

    size_t count = count_of(emitted);
    const int64_t surviving = strtoll(PQgetvalue(connection->results[0], 0, 0), NULL, 10);
    while (emitted->saw_rollback && count > emitted->unmarked &&
           events_of(emitted)[count - 1].token != surviving)
        count--;
    if (count < count_of(emitted) && count == emitted->unmarked && emitted->saw_reset)
        return idem_pg_fail(connection, "after both RESET and ROLLBACK TO, idem cannot tell which "
                                        "events stand; use SET ... TO DEFAULT in place of RESET");
    keep_first(emitted, count);
    emitted->saw_rollback = false;
    emitted->saw_reset &= count > emitted->unmarked;
    return true;
}

void idem_pg_events_begin(idem_pg_connection *connection)
{
    if (!is_outermost(connection))
        return;
    idem_pg_emitted *const emitted = &connection->emitted;
    emitted->arguments = emitted->levels = (idem_buffer){ .arena = &emitted->memory };
    emitted->bytes = emitted->unmarked = 0;
    emitted->saw_reset = false;
    emitted->outer = PQinstanceData(connection->session, watch);
    PQregisterEventProc(connection->session, watch, "idem", NULL); /* unless it is already */
    emitted->saw_savepoint = emitted->saw_rollback =
        !PQsetInstanceData(connection->session, watch, connection);
}

void idem_pg_events_end(idem_pg_connection *connection, bool kept)
{
    idem_pg_emitted *const emitted = &connection->emitted;
    if (is_outermost(connection)) {
        PQsetInstanceData(connection->session, watch, emitted->outer);
        idem_arena_reset(&emitted->memory);
        return;
    }
    unsigned *const levels = (unsigned *)(void *)emitted->levels.data;
    size_t outside = count_of(emitted);
    for (; outside > 0 && levels[outside - 1] == connection->depth; outside--)
        levels[outside - 1]--;
    if (!kept)
        keep_first(emitted, outside);
}

bool idem_pg_events_settle(idem_pg_connection *connection)
{
    const idem_pg_emitted *const emitted = &connection->emitted;
    return !is_outermost(connection) || !emitted->saw_rollback ||
           count_of(emitted) == emitted->unmarked || exchange_mark(connection, 0);
}

void idem_pg_queue_outcome(idem_pg_connection *connection, const idem_op *op,
                           const idem_record *record, bool keep_writes)
{
    const size_t count =
        keep_writes && is_outermost(connection) ? count_of(&connection->emitted) : 0;
    const idem_pg_arguments *const events = events_of(&connection->emitted);
    const bool joined = connection->source == IDEM_PG_JOINED, together = count == 1 && !joined;
    idem_pg_arguments arguments = together ? *events : (idem_pg_arguments){ 0 };
    idem_pg_set_record(&arguments, op, record);

    /* A deferred check may wait for a transaction that wants one of the keys. */
    if (count > 0 && !joined)
        idem_pg_queue(connection, IDEM_PG_CHECK_DEFERRED, &arguments, 1);
    idem_pg_queue(connection, together ? IDEM_PG_FINISH_AND_EMIT : IDEM_PG_FINISH, &arguments, 1);
    if (count > 0 && !together)
        idem_pg_queue(connection, joined ? IDEM_PG_EMIT_JOINED_MANY : IDEM_PG_EMIT_MANY, events,
                      count);
}

static idem_status add(idem_pg_connection *connection, const idem_outbox_row *row,
                       idem_error *error)
{
    idem_pg_emitted *const emitted = &connection->emitted;
    emitted->bytes += row->message.size + sizeof(idem_pg_arguments);
    if (emitted->bytes > (size_t)TRANSACTION_MIB_MAX << 20)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "the transaction's events are over the limit of %d MiB",
                              TRANSACTION_MIB_MAX);
    const char *const copy =
        idem_arena_copy(&emitted->memory, row->message.data, row->message.size);
    if (!copy || !idem_buffer_reserve(&emitted->arguments, sizeof(idem_pg_arguments)) ||
        !idem_buffer_reserve(&emitted->levels, sizeof connection->depth))
        return idem_error_no_memory(error);
    if (emitted->saw_savepoint && !exchange_mark(connection, row->token))
        return idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);

    const idem_pg_arguments event = {
        .space = row->name_space,
        .key = row->key,
        .token = row->token,
        .message = { (const unsigned char *)copy, row->message.size },
        .lock =
            idem_sql_lock_number(connection->store->outbox, &(const idem_digest){ "idem: keys" }) +
            row->key % KEY_LOCKS,
    };
    idem_buffer_append(&emitted->arguments, &event, sizeof event);
    idem_buffer_append(&emitted->levels, &connection->depth, sizeof connection->depth);
    emitted->unmarked += !emitted->saw_savepoint;
    return IDEM_OK;
}

idem_status idem_pg_emit(idem_connection *base, const idem_outbox_row *row, idem_error *error)
{
    idem_pg_connection *const connection =
        idem_pg_enter(base, ((const idem_pg_store *)base->store)->config.settings.timeout_ms);
    const idem_status status = idem_pg_need_outbox(connection, error);
    return status == IDEM_OK ? add(connection, row, error) : status;
}

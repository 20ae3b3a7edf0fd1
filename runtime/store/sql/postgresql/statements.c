#include "store/sql/postgresql/statements.h"

#include "base/buffer.h"
#include "base/common.h"
#include "base/error.h"
#include "store/sql/postgresql/dial.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>

static const char clock_sql[] =
    "(SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint / 1000 OFFSET 0) "
    "AS clock (now)";
static const char shared_clock_sql[] =
    "int8div((date_part('epoch', statement_timestamp()) * 1000000)::bigint, 1000) AS clock (now)";

enum { BYTEA = 17, BIGINT = 20, TEXT = 25, BYTEA_ARRAY = 1001, BIGINT_ARRAY = 1016 };

typedef struct parameter {
    const char *name;
    size_t offset;
    Oid type;
} parameter;

#define BYTES(name) \
    { \
        "$" #name, offsetof(idem_pg_arguments, name), BYTEA \
    }
#define NUMBER(name) \
    { \
        "$" #name, offsetof(idem_pg_arguments, name), BIGINT \
    }
static const parameter parameters[] = {
    BYTES(id),
    BYTES(fingerprint),
    BYTES(name),
    BYTES(outcome),
    NUMBER(state),
    NUMBER(attempt),
    NUMBER(owner),
    NUMBER(expires_at_ms),
    NUMBER(claimed_at_ms),
    NUMBER(lease_until_ms),
    NUMBER(seen_state),
    NUMBER(seen_owner),
    NUMBER(seen_expires_at_ms),
    NUMBER(lock),
    NUMBER(exclusive),
    NUMBER(limit),
    BYTES(message),
    { "$text", offsetof(idem_pg_arguments, text), TEXT },
    NUMBER(space),
    NUMBER(key),
    NUMBER(token),
    NUMBER(position),
    NUMBER(seconds),
};
enum { PARAMETERS = sizeof parameters / sizeof *parameters };

/* A statement as the server gets it. */
typedef struct idem_pg_query {
    char name[sizeof "idem_99"];
    const char *sql;
    bool takes_arrays;
    int count;
    const parameter *parameters[PARAMETERS];
    Oid types[PARAMETERS];
} query;

/* If `*at` starts with `mark`, pass over it and write `text` instead. */
static bool replace(idem_buffer *sql, const char **at, const char *mark, const char *text)
{
    if (strncmp(*at, mark, strlen(mark)) != 0)
        return false;
    idem_buffer_append(sql, text, strlen(text));
    *at += strlen(mark);
    return true;
}

static bool compile(idem_pg_store *store, query *out, idem_pg_statement statement, bool direct)
{
    const char *at = idem_pg_templates[statement];
    snprintf(out->name, sizeof out->name, "idem_%u", (unsigned)statement % 100);
    out->takes_arrays = strstr(at, "unnest($") || strstr(at, "ANY ($");
    char numbers[PARAMETERS][16];
    for (const parameter *each = parameters; each < parameters + PARAMETERS; each++) {
        if (!strstr(at, each->name))
            continue;
        const Oid array = each->type == BYTEA ? BYTEA_ARRAY : BIGINT_ARRAY;
        snprintf(numbers[out->count], sizeof *numbers, "$%d", out->count + 1);
        out->types[out->count] = out->takes_arrays ? array : each->type;
        out->parameters[out->count++] = each;
    }
    const bool relaxed = store->config.settings.relaxed;
    const char *const durable = !direct ? "true" : relaxed ? IDEM_PG_RELAXED : IDEM_PG_FULL;
    idem_buffer sql = { .arena = &store->memory };
    while (*at) {
        bool replaced = replace(&sql, &at, "{table}", store->table) ||
                        replace(&sql, &at, "{outbox}", store->outbox) ||
                        replace(&sql, &at, "{clock}", direct ? clock_sql : shared_clock_sql) ||
                        replace(&sql, &at, "{durable}", durable) ||
                        replace(&sql, &at, "{finishing}",
                                direct && !relaxed ? IDEM_PG_FULL " AND " IDEM_PG_WARNED : durable);
        for (int i = 0; i < out->count && !replaced; i++)
            replaced = replace(&sql, &at, out->parameters[i]->name, numbers[i]);
        if (!replaced)
            idem_buffer_append(&sql, at++, 1);
    }
    idem_buffer_append(&sql, "", 1);
    out->sql = (const char *)sql.data;
    return !sql.failed;
}

static void queue_preparation(idem_pg_connection *connection, idem_pg_statement statement)
{
    const query *const chosen = &connection->store->statements[statement];
    idem_pg_queued(connection, PQsendPrepare(connection->session, chosen->name, chosen->sql,
                                             chosen->count, chosen->types));
    connection->prepared |= UINT64_C(1) << statement;
    connection->preparing = true;
}

/* The outbox's statements wait for their first use. */
static bool prepare(idem_pg_connection *connection)
{
    if (!connection->store->statements || connection->prepared ||
        connection->source != IDEM_PG_DIRECT)
        return true;
    if (!idem_pg_start_pipeline(connection))
        return false;
    for (idem_pg_statement each = 0; each < IDEM_PG_READ_READY; each++)
        queue_preparation(connection, each);
    const bool prepared = idem_pg_sync(connection) == IDEM_PG_OK;
    if (!prepared)
        idem_pg_close(connection);
    return prepared;
}

idem_status idem_pg_compile(idem_pg_connection *connection, idem_error *error)
{
    idem_pg_store *const store = connection->store;
    query *const queries =
        idem_arena_alloc(&store->memory, 2 * IDEM_PG_STATEMENTS * sizeof *queries);
    for (idem_pg_statement each = 0; each < IDEM_PG_STATEMENTS; each++)
        if (!queries || !compile(store, &queries[each], each, true) ||
            !compile(store, &queries[IDEM_PG_STATEMENTS + each], each, false))
            return idem_error_no_memory(error);
    store->statements = queries;
    return prepare(connection)
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

static void queue_with_timeout(idem_pg_connection *connection, const char *sql)
{
    char timeout_ms[16];
    snprintf(timeout_ms, sizeof timeout_ms, "%d",
             (int)idem_min((int64_t)connection->store->config.settings.timeout_ms, INT_MAX));
    idem_pg_queue_text(connection, sql, timeout_ms);
}

/*
 * Each statement keeps to one plan, which goes through the index in the order of its ids. One
 * made while the table was nearly empty would otherwise go on scanning it as it fills.
 */
void idem_pg_queue_settings(idem_pg_connection *connection, idem_pg_mode mode)
{
    connection->mode = mode;
    idem_pg_queue_text(connection, "RESET ALL", NULL);
    if (mode == IDEM_PG_FOR_HANDLERS) {
        idem_pg_queue_text(connection, "SET enable_seqscan = off", NULL);
        return;
    }
    queue_with_timeout(
        connection, "SELECT set_config(name, value, false) FROM (VALUES "
                    "('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), "
                    "('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), "
                    "('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), "
                    "('default_transaction_read_only', 'off'), ('client_min_messages', 'warning'), "
                    "('default_transaction_isolation', 'read committed'), "
                    "('statement_timeout', $1)) AS setting (name, value)");
}

/* A shared session gets them for one transaction. */
static void queue_local_settings(idem_pg_connection *connection)
{
    connection->in_block = connection->store->strict;
    if (connection->in_block)
        idem_pg_queue_text(connection,
                           connection->store->config.settings.inspect
                               ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                               : "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE",
                           NULL);
#define TIMED "SELECT set_config('statement_timeout', $1, true), "
    queue_with_timeout(connection,
                       connection->store->config.settings.relaxed ? TIMED IDEM_PG_RELAXED
                       : connection->store->synchronous ? TIMED IDEM_PG_FULL ", " IDEM_PG_WARNED
                                                        : TIMED IDEM_PG_FULL);
    connection->planned = false;
}

void idem_pg_queue_before_commit(idem_pg_connection *connection)
{
#define OWN_ROLE "SELECT set_config('role', $1, false), "
    idem_pg_queue_text(connection,
                       connection->store->config.settings.relaxed ? OWN_ROLE IDEM_PG_RELAXED
                                                                  : OWN_ROLE IDEM_PG_FULL
                           ", " IDEM_PG_WARNED,
                       connection->role);
}

/* One row is found through the index anyway. */
static void queue_local_plan(idem_pg_connection *connection)
{
    connection->planned = true;
    idem_pg_queue_text(connection,
                       "SELECT set_config('jit', 'off', true), "
                       "set_config('enable_seqscan', 'off', true), "
                       "set_config('enable_bitmapscan', 'off', true), "
                       "set_config('enable_hashjoin', 'off', true), "
                       "set_config('enable_mergejoin', 'off', true)",
                       NULL);
}

bool idem_pg_start(idem_pg_connection *connection, idem_pg_mode mode)
{
    if (connection->depth > 0)
        return idem_pg_start_pipeline(connection);
    if (!idem_pg_dial(connection) || !prepare(connection) || !idem_pg_start_pipeline(connection))
        return false;
    connection->in_block = false;
    if (connection->source != IDEM_PG_DIRECT) {
        if (mode == IDEM_PG_FOR_RECORDS)
            queue_local_settings(connection);
    } else if (connection->mode != mode) {
        idem_pg_queue_text(connection, "BEGIN", NULL);
        idem_pg_queue_settings(connection, mode);
        idem_pg_queue_text(connection, "COMMIT", NULL);
    }
    return true;
}

idem_pg_status idem_pg_commit(idem_pg_connection *connection)
{
    if (connection->in_block)
        idem_pg_queue_text(connection, "COMMIT", NULL);
    return idem_pg_sync(connection);
}

/* A number's bytes are put in `*space`. An empty value has an address, or it would be NULL. */
static idem_bytes encode(const idem_pg_arguments *arguments, const parameter *which,
                         uint64_t *space)
{
    const void *const field = (const char *)arguments + which->offset;
    if (which->type != BIGINT && ((const idem_bytes *)field)->size > 0)
        return *(const idem_bytes *)field;
    *space = which->type == BIGINT ? htobe64(*(const uint64_t *)field) : 0;
    return (idem_bytes){ (const unsigned char *)space, which->type == BIGINT ? sizeof *space : 0 };
}

static void append_word(idem_buffer *array, size_t word)
{
    const uint32_t bytes = htobe32((uint32_t)word);
    idem_buffer_append(array, &bytes, sizeof bytes);
}

static idem_bytes encode_array(const idem_pg_arguments *arguments, size_t count,
                               const parameter *which, idem_arena *memory)
{
    idem_buffer array = { .arena = memory };
    /* One dimension, no NULLs, the elements' type, their count, and the first one's index. */
    const size_t header[] = { 1, 0, which->type, count, 1 };
    for (size_t i = 0; i < sizeof header / sizeof *header; i++)
        append_word(&array, header[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t space;
        const idem_bytes element = encode(&arguments[i], which, &space);
        append_word(&array, element.size);
        idem_buffer_append(&array, element.data, element.size);
    }
    return array.failed ? (idem_bytes){ 0 } : idem_buffer_bytes(&array);
}

size_t idem_pg_queue(idem_pg_connection *connection, idem_pg_statement statement,
                     const idem_pg_arguments *arguments, size_t count)
{
    const bool direct = connection->source == IDEM_PG_DIRECT;
    if (statement == IDEM_PG_CLAIM && (!direct || arguments->exclusive))
        statement = IDEM_PG_BLIND_CLAIM;
    const query *const chosen =
        &connection->store->statements[direct ? statement : IDEM_PG_STATEMENTS + statement];
    if (!direct && !connection->planned && statement < IDEM_PG_CHECK_DEFERRED &&
        (chosen->takes_arrays || statement >= IDEM_PG_PURGE))
        queue_local_plan(connection);
    if (direct && !(connection->prepared >> statement & 1))
        queue_preparation(connection, statement);
    idem_arena memory = { 0 };
    uint64_t spaces[PARAMETERS];
    const char *values[PARAMETERS];
    int sizes[PARAMETERS], binary[PARAMETERS];
    bool encoded = true;
    for (int i = 0; i < chosen->count; i++) {
        const idem_bytes value =
            chosen->takes_arrays ? encode_array(arguments, count, chosen->parameters[i], &memory)
                                 : encode(arguments, chosen->parameters[i], &spaces[i]);
        encoded = encoded && value.data;
        values[i] = (const char *)value.data;
        sizes[i] = (int)value.size;
        binary[i] = 1;
    }
    const bool sent =
        encoded && (direct ? PQsendQueryPrepared(connection->session, chosen->name, chosen->count,
                                                 values, sizes, binary, 1)
                           : PQsendQueryParams(connection->session, chosen->sql, chosen->count,
                                               chosen->types, values, sizes, binary, 1));
    idem_arena_free(&memory);
    return idem_pg_queued(connection, sent);
}

/* It sends `sql` if that is given, or else the prepared statement. */
static PGresult *run(idem_connection *base, const char *sql, const char *argument,
                     idem_pg_statement statement, const idem_pg_arguments *arguments,
                     idem_error *error)
{
    idem_pg_connection *const connection =
        idem_pg_enter(base, ((const idem_pg_store *)base->store)->config.settings.timeout_ms);
    PGresult *answer = NULL;
    while (!answer && idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        const size_t result = sql ? idem_pg_queue_text(connection, sql, argument)
                                  : idem_pg_queue(connection, statement, arguments, 1);
        const idem_pg_status status = idem_pg_commit(connection);
        if (status == IDEM_PG_OK)
            answer = connection->results[result];
        else if (!idem_pg_should_retry(connection, status))
            break;
    }
    if (!answer)
        idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
    idem_pg_leave(connection);
    return answer;
}

PGresult *idem_pg_run(idem_connection *base, idem_pg_statement statement,
                      const idem_pg_arguments *arguments, idem_error *error)
{
    return run(base, NULL, NULL, statement, arguments, error);
}

PGresult *idem_pg_run_text(idem_connection *base, const char *sql, const char *argument,
                           idem_error *error)
{
    return run(base, sql, argument, IDEM_PG_STATEMENTS, &(const idem_pg_arguments){ 0 }, error);
}

void idem_pg_set_record(idem_pg_arguments *arguments, const idem_op *op, const idem_record *record)
{
    arguments->id = (idem_bytes){ op->id.bytes, sizeof op->id };
    arguments->fingerprint = (idem_bytes){ op->fingerprint.bytes, sizeof op->fingerprint };
    arguments->name = (idem_bytes){ (const unsigned char *)record->name,
                                    record->name ? strlen(record->name) : 0 };
    arguments->outcome = record->outcome;
    arguments->state = record->state;
    arguments->attempt = record->attempt;
    arguments->owner = (int64_t)record->owner;
    arguments->expires_at_ms = record->expires_at_ms;
    arguments->claimed_at_ms = record->claimed_at_ms;
    arguments->lease_until_ms = record->lease_until_ms;
}

/* Statements on their way to the server, and rows on their way back, in its binary format. */
#include "store/sql/postgresql/store.h"

#include "base/buffer.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum { BYTEA = 17, BIGINT = 20, BYTEA_ARRAY = 1001, BIGINT_ARRAY = 1016 };

/* Where the parts of idem_pg_arguments start. */
enum {
    NUMBERS_AT = 2,
    STRINGS_AT = NUMBERS_AT + IDEM_SQL_NUMBERS,
    EXCLUSIVE_AT = STRINGS_AT + IDEM_SQL_STRINGS,
    SEEN_AT,
    ARGUMENTS = SEEN_AT + 3,
};

static bool is_string(int position)
{
    return position == 0 || (position >= STRINGS_AT && position < EXCLUSIVE_AT);
}

static bool takes_arrays(idem_pg_statement statement)
{
    return statement >= IDEM_PG_LOOK_MANY && statement <= IDEM_PG_COMPLETE_MANY;
}

static size_t count_queued(idem_pg_connection *connection, int succeeded)
{
    connection->unsent |= !succeeded;
    return connection->queued++;
}

typedef struct statement_name {
    char text[sizeof "idem_a"];
} statement_name;

static statement_name name_of(idem_pg_statement statement)
{
    return (statement_name){ { 'i', 'd', 'e', 'm', '_', (char)('a' + statement) } };
}

bool idem_pg_prepare(idem_pg_connection *connection)
{
    if (!idem_pg_resume(connection))
        return false;
    const char *const *const sql = connection->store->sql;
    for (idem_pg_statement statement = 0; statement < IDEM_PG_STATEMENTS && sql[statement];
         statement++) {
        Oid types[ARGUMENTS];
        for (int i = 0; i < ARGUMENTS; i++)
            types[i] = takes_arrays(statement) ? (is_string(i) ? BYTEA_ARRAY : BIGINT_ARRAY)
                                               : (is_string(i) ? BYTEA : BIGINT);
        count_queued(connection,
                     PQsendPrepare(connection->session, name_of(statement).text, sql[statement],
                                   idem_pg_argument_count(statement), types));
    }
    return idem_pg_exchange(connection) == IDEM_PG_ANSWERED;
}

/* A number's bytes are put in `*space`. */
static idem_bytes encode(const idem_pg_arguments *arguments, int position, uint64_t *space)
{
    if (is_string(position))
        return position == 0 ? arguments->id : arguments->row.strings[position - STRINGS_AT];
    const int64_t number = position < NUMBERS_AT   ? arguments->number
                           : position < STRINGS_AT ? arguments->row.numbers[position - NUMBERS_AT]
                           : position == EXCLUSIVE_AT ? arguments->exclusive
                                                      : arguments->seen[position - SEEN_AT];
    *space = htobe64((uint64_t)number);
    return (idem_bytes){ (const unsigned char *)space, sizeof *space };
}

static void append_word(idem_buffer *array, size_t word)
{
    const uint32_t bytes = htobe32((uint32_t)word);
    idem_buffer_append(array, &bytes, sizeof bytes);
}

static void encode_array(idem_buffer *array, const idem_pg_arguments *arguments, size_t count,
                         int position)
{
    /* One dimension, no NULLs, the elements' type, their count, and the first one's index. */
    const size_t header[] = { 1, 0, is_string(position) ? BYTEA : BIGINT, count, 1 };
    for (size_t i = 0; i < sizeof header / sizeof *header; i++)
        append_word(array, header[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t space;
        const idem_bytes element = encode(&arguments[i], position, &space);
        append_word(array, element.size);
        idem_buffer_append(array, element.data, element.size);
    }
}

size_t idem_pg_queue(idem_pg_connection *connection, idem_pg_statement statement,
                     const idem_pg_arguments *arguments, size_t count)
{
    const int argument_count = idem_pg_argument_count(statement);
    idem_arena memory = { 0 };
    uint64_t spaces[ARGUMENTS];
    const char *values[ARGUMENTS];
    int sizes[ARGUMENTS], binary[ARGUMENTS];
    bool encoded = true;
    for (int i = 0; i < argument_count; i++) {
        idem_buffer array = { .arena = &memory };
        if (takes_arrays(statement))
            encode_array(&array, arguments, count, i);
        const idem_bytes value =
            takes_arrays(statement) ? idem_buffer_bytes(&array) : encode(arguments, i, &spaces[i]);
        encoded = encoded && !array.failed;
        values[i] = (const char *)value.data;
        sizes[i] = (int)value.size;
        binary[i] = 1;
    }
    const bool sent = encoded && PQsendQueryPrepared(connection->session, name_of(statement).text,
                                                     argument_count, values, sizes, binary, 1);
    idem_arena_free(&memory);
    return count_queued(connection, sent);
}

size_t idem_pg_queue_fixed(idem_pg_connection *connection, idem_pg_statement statement)
{
    return count_queued(
        connection,
        PQsendQueryPrepared(connection->session, name_of(statement).text, 0, NULL, NULL, NULL, 0));
}

size_t idem_pg_queue_text(idem_pg_connection *connection, const char *sql, const char *argument)
{
    return count_queued(connection, PQsendQueryParams(connection->session, sql, argument ? 1 : 0,
                                                      NULL, &argument, NULL, NULL, 0));
}

/*
 * Each statement keeps to one plan, which goes through the index in the order of its ids. One
 * made while the table was nearly empty would otherwise go on scanning it as it fills.
 */
void idem_pg_queue_settings(idem_pg_connection *connection, idem_pg_mode mode)
{
    connection->mode = mode;
    if (mode == IDEM_PG_FOR_HANDLERS) {
        idem_pg_queue_fixed(connection, IDEM_PG_RESET_SETTINGS);
        idem_pg_queue_fixed(connection, IDEM_PG_PREFER_INDEX);
        return;
    }
    /* These go as text, since they are also needed before anything can be prepared. */
    const uint64_t timeout_ms = connection->store->settings.timeout_ms;
    char limit[24];
    snprintf(limit, sizeof limit, "%" PRIu64, timeout_ms < INT_MAX ? timeout_ms : INT_MAX);
    idem_pg_queue_text(connection, "RESET ALL", NULL);
    idem_pg_queue_text(connection,
                       "SELECT set_config(name, value, false) FROM (VALUES "
                       "('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), "
                       "('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), "
                       "('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), "
                       "('default_transaction_read_only', 'off'), "
                       "('default_transaction_isolation', 'read committed'), "
                       "('statement_timeout', $1)) AS setting (name, value)",
                       limit);
}

enum { ID_COLUMN, TIME_COLUMN, ROW_COLUMN };

static int64_t read_number(const PGresult *result, int index, int column)
{
    uint64_t number = 0;
    if (PQgetlength(result, index, column) == sizeof number)
        memcpy(&number, PQgetvalue(result, index, column), sizeof number);
    return (int64_t)be64toh(number);
}

static idem_bytes read_string(const PGresult *result, int index, int column)
{
    return (idem_bytes){ (const unsigned char *)PQgetvalue(result, index, column),
                         (size_t)PQgetlength(result, index, column) };
}

idem_bytes idem_pg_read_id(const PGresult *result, int index)
{
    return read_string(result, index, ID_COLUMN);
}

/* A timestamp counts microseconds from the year 2000. */
int64_t idem_pg_read_time_ms(const PGresult *result, int index)
{
    return read_number(result, index, TIME_COLUMN) / 1000 + INT64_C(946684800000);
}

idem_sql_row idem_pg_read_row(const PGresult *result, int index)
{
    idem_sql_row row;
    for (int i = 0; i < IDEM_SQL_NUMBERS; i++)
        row.numbers[i] = read_number(result, index, ROW_COLUMN + i);
    for (int i = 0; i < IDEM_SQL_STRINGS; i++)
        row.strings[i] = read_string(result, index, ROW_COLUMN + IDEM_SQL_NUMBERS + i);
    return row;
}

bool idem_pg_was_read(const PGresult *result, int index)
{
    return PQnfields(result) > ROW_COLUMN && !PQgetisnull(result, index, ROW_COLUMN);
}

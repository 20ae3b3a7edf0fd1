/* Work on the table as a whole. */
#include "store/sql/postgresql/store.h"

#include <stdlib.h>

/* One statement on its own: `sql` if that is given, or else a prepared one. */
typedef struct request {
    const char *sql, *argument;
    idem_pg_statement statement;
    idem_pg_arguments arguments;
} request;

static PGresult *ask(idem_pg_connection *connection, const request *asked, idem_error *error)
{
    idem_pg_allow(connection, connection->store->settings.timeout_ms);
    while (idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        const size_t result =
            asked->sql ? idem_pg_queue_text(connection, asked->sql, asked->argument)
                       : idem_pg_queue(connection, asked->statement, &asked->arguments, 1);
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
    *removed = result ? strtoul(PQcmdTuples(result), NULL, 10) : 0;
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
            const idem_bytes id = idem_pg_read_id(page, i);
            const idem_sql_row row = idem_pg_read_row(page, i);
            if (id.size != sizeof(idem_digest))
                return idem_error_set(error, IDEM_ERR_STORE, "the table has a corrupt id");
            if (!idem_sql_visit(visit, context, id, &row, idem_pg_read_time_ms(page, i)))
                return IDEM_OK;
            memcpy(last, id.data, id.size);
            next.arguments.id.size = id.size;
        }
    }
}

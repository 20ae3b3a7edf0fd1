#include "sql.h"

#include <idem/postgresql.h>
#include <idem/sqlite.h>

#include <inttypes.h>
#include <stdlib.h>

static bool on_sqlite(idem_call *call, const char *sql, int count, const int64_t arguments[],
                      int64_t *value)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(idem_sqlite(call), sql, -1, &statement, NULL) != SQLITE_OK)
        return false;
    for (int i = 0; i < count; i++)
        sqlite3_bind_int64(statement, i + 1, arguments[i]);
    if (sqlite3_step(statement) == SQLITE_ROW && value)
        *value = sqlite3_column_int64(statement, 0);
    return sqlite3_finalize(statement) == SQLITE_OK;
}

static bool on_postgresql(idem_call *call, const char *sql, int count, const int64_t arguments[],
                          int64_t *value)
{
    const char *texts[3] = { NULL };
    for (int i = 0; i < count; i++)
        texts[i] = idem_format(call, "%" PRId64, arguments[i]);
    PGresult *result = PQexecParams(idem_postgresql(call), sql, count, NULL, texts, NULL, NULL, 0);
    const ExecStatusType status = PQresultStatus(result);
    if (PQntuples(result) > 0 && value)
        *value = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

bool sql_run(idem_call *call, const char *sql, int count, const int64_t arguments[], int64_t *value)
{
    return (idem_sqlite(call) ? on_sqlite : on_postgresql)(call, sql, count, arguments, value);
}

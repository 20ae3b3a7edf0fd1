#include "store/sql/postgresql/rows.h"

#include <endian.h>
#include <string.h>

int64_t idem_pg_number(const PGresult *result, int row, int column)
{
    uint64_t number = 0;
    if (PQgetlength(result, row, column) == sizeof number)
        memcpy(&number, PQgetvalue(result, row, column), sizeof number);
    return (int64_t)be64toh(number);
}

idem_bytes idem_pg_bytes(const PGresult *result, int row, int column)
{
    return (idem_bytes){ (const unsigned char *)PQgetvalue(result, row, column),
                         (size_t)PQgetlength(result, row, column) };
}

/* A timestamp counts microseconds from the year 2000. */
int64_t idem_pg_now_ms(const PGresult *result, int row)
{
    return idem_pg_number(result, row, IDEM_PG_NOW) / 1000 + INT64_C(946684800000);
}

idem_record idem_pg_record(const PGresult *result, int row)
{
    idem_record record = {
        .format = idem_sql_narrow(idem_pg_number(result, row, IDEM_PG_FORMAT)),
        .state = (idem_record_state)idem_sql_narrow(idem_pg_number(result, row, IDEM_PG_STATE)),
        .owner = (uint64_t)idem_pg_number(result, row, IDEM_PG_OWNER),
        .expires_at_ms = idem_pg_number(result, row, IDEM_PG_EXPIRES_AT),
        .claimed_at_ms = idem_pg_number(result, row, IDEM_PG_CLAIMED_AT),
        .lease_until_ms = idem_pg_number(result, row, IDEM_PG_LEASE_UNTIL),
        .name = PQgetvalue(result, row, IDEM_PG_NAME),
        .outcome = idem_pg_bytes(result, row, IDEM_PG_OUTCOME),
    };
    if (idem_sql_digest(&record.fingerprint, idem_pg_bytes(result, row, IDEM_PG_FINGERPRINT)))
        record.attempt = idem_sql_narrow(idem_pg_number(result, row, IDEM_PG_ATTEMPT));
    return record;
}

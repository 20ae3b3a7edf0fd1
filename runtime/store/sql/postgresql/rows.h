/* Reads the rows of a result, which are in the server's binary format. */
#pragma once

#include "store/sql/postgresql/connection.h"

/* A result's columns. A row that was written has only the first two, or NULL in the rest. */
enum {
    IDEM_PG_ID,
    IDEM_PG_NOW,
    IDEM_PG_FORMAT,
    IDEM_PG_STATE,
    IDEM_PG_ATTEMPT,
    IDEM_PG_OWNER,
    IDEM_PG_EXPIRES_AT,
    IDEM_PG_CLAIMED_AT,
    IDEM_PG_LEASE_UNTIL,
    IDEM_PG_FINGERPRINT,
    IDEM_PG_NAME,
    IDEM_PG_OUTCOME
};

int64_t idem_pg_number(const PGresult *result, int row, int column);
idem_bytes idem_pg_bytes(const PGresult *result, int row, int column);
int64_t idem_pg_now_ms(const PGresult *result, int row);
idem_record idem_pg_record(const PGresult *result, int row);

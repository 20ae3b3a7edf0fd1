#include "store/sql/postgresql/list.h"

#include "base/error.h"
#include "store/listing.h"
#include "store/sql/postgresql/index.h"
#include "store/sql/postgresql/statements.h"

static idem_status list(idem_connection *base, idem_pg_statement statement, bool recoverable_only,
                        idem_record_visitor *visit, void *context, idem_error *error)
{
    idem_pg_arguments after = { .limit = IDEM_SQL_PAGE_BYTES };
    idem_digest id, fingerprint;
    for (;;) {
        const PGresult *const page = idem_pg_run(base, statement, &after, error);
        if (!page || PQntuples(page) == 0)
            return page ? IDEM_OK : IDEM_ERR_STORE;
        for (int row = 0; row < PQntuples(page); row++) {
            const idem_record record = idem_pg_record(page, row);
            const int64_t now_ms = idem_pg_now_ms(page, row);
            if (!idem_sql_digest(&id, idem_pg_bytes(page, row, IDEM_PG_ID)) ||
                (statement == IDEM_PG_PAGE_RECOVERABLE &&
                 !idem_sql_digest(&fingerprint, idem_pg_bytes(page, row, IDEM_PG_FINGERPRINT))))
                return idem_error_set(error, IDEM_ERR_STORE,
                                      "the table has a corrupt id or fingerprint");
            if (idem_listing_shows(recoverable_only, &record, now_ms) &&
                !visit(context, &id, &record, now_ms))
                return IDEM_OK;
        }
        after.id = (idem_bytes){ id.bytes, sizeof id };
        after.fingerprint = (idem_bytes){ fingerprint.bytes, sizeof fingerprint };
    }
}

idem_status idem_pg_list(idem_connection *base, idem_record_visitor *visit, void *context,
                         idem_error *error)
{
    return list(base, IDEM_PG_PAGE, false, visit, context, error);
}

idem_status idem_pg_list_recoverable(idem_connection *base, idem_record_visitor *visit,
                                     void *context, idem_error *error)
{
    bool indexed;
    const idem_status status = idem_pg_need_index(base, &indexed, error);
    return status == IDEM_OK ? list(base, indexed ? IDEM_PG_PAGE_RECOVERABLE : IDEM_PG_PAGE, true,
                                    visit, context, error)
                             : status;
}

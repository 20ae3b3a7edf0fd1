#include "store/sql/postgresql/index.h"

#include "store/sql/postgresql/records.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum { TURN_MS = 10000 };

enum { VALID, NAME, MAY_BUILD, BUSY };

/* A build holds its lock on the table throughout, as does a vacuum. */
static const char describe_index[] =
    "SELECT coalesce(indisvalid, false), indexrelid::regclass, "
    "pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE'), "
    "EXISTS (SELECT FROM pg_locks WHERE relation = c.oid AND mode = 'ShareUpdateExclusiveLock') "
    "FROM pg_class AS c LEFT JOIN pg_index ON indrelid = c.oid "
    "AND pg_get_indexdef(indexrelid) LIKE '%(fingerprint, id) WHERE %' "
    "WHERE c.oid = $1::regclass ORDER BY 1 DESC";

/* Two builds would deadlock. A record picks one process, where a session's lock might be pooled. */
static bool take_turn(idem_connection *base, uint64_t timeout_ms)
{
    idem_arena memory = { 0 };
    idem_op op = { .kind = IDEM_OP_COMPLETE,
                   .attempt = 1,
                   .id = { "idem: the index" },
                   .ttl_ms = TURN_MS,
                   .name = "",
                   .memory = &memory };
    if (getentropy(&op.owner, sizeof op.owner) == 0)
        idem_pg_execute(base, &(idem_op *){ &op }, 1, timeout_ms);
    idem_arena_free(&memory);
    return op.verdict == IDEM_VERDICT_GRANTED;
}

/* Nobody waits for the answer. The server carries on even if this process ends. */
static void start(idem_pg_store *store, const char *sql)
{
    idem_connection *const builder = idem_pg_connect(&store->base);
    if (builder && idem_pg_run_text(builder, "SELECT", NULL, NULL)) {
        const idem_pg_connection *const connection = (const idem_pg_connection *)builder;
        if (connection->source != IDEM_PG_DIRECT ||
            idem_pg_run_text(builder,
                             "SELECT set_config('statement_timeout', '0', false), "
                             "set_config('client_connection_check_interval', '0', false)",
                             NULL, NULL))
            PQsendQuery(connection->session, sql);
    }
    idem_connection *const earlier = atomic_exchange(&store->builder, builder);
    if (earlier)
        idem_pg_disconnect(earlier, false);
}

idem_status idem_pg_need_index(idem_connection *base, bool *indexed, idem_error *error)
{
    idem_pg_store *const store = (idem_pg_store *)base->store;
    if ((*indexed = store->indexed))
        return IDEM_OK;
    const PGresult *const description = idem_pg_run_text(base, describe_index, store->table, error);
    if (!description)
        return IDEM_ERR_STORE;
    if (idem_pg_is_true(description, VALID)) {
        store->indexed = *indexed = true;
        idem_connection *const builder = atomic_exchange(&store->builder, NULL);
        if (builder)
            idem_pg_disconnect(builder, false);
        return IDEM_OK;
    }
    /* The application's pool might have no other connection than the one that builds. */
    if (store->config.settings.inspect || store->pool.borrow ||
        !idem_pg_is_true(description, MAY_BUILD) || idem_pg_is_true(description, BUSY))
        return IDEM_OK;

    /* A build that failed leaves an index that is of no use. */
    char sql[512];
    if (PQgetisnull(description, 0, NAME))
        snprintf(sql, sizeof sql, "CREATE INDEX CONCURRENTLY ON %s " IDEM_PG_DETAILS_INDEX,
                 store->table);
    else
        snprintf(sql, sizeof sql, "DROP INDEX CONCURRENTLY %s", PQgetvalue(description, 0, NAME));
    if (take_turn(base, store->config.settings.timeout_ms))
        start(store, sql);
    return IDEM_OK;
}

idem_status idem_pg_check_index(idem_connection *base, idem_finding_visitor *visit, void *context,
                                idem_error *error)
{
    const idem_pg_store *const store = (const idem_pg_store *)base->store;
    const PGresult *const description = idem_pg_run_text(base, describe_index, store->table, error);
    if (!description)
        return IDEM_ERR_STORE;
    char missing[512];
    snprintf(missing, sizeof missing,
             "none (recovery reads the whole table until it has this: "
             "CREATE INDEX CONCURRENTLY ON %s " IDEM_PG_DETAILS_INDEX ")",
             store->table);
    visit(context,
          &(const idem_finding){ "recovery_index",
                                 idem_pg_is_true(description, VALID) ? "present" : missing, NULL });
    return IDEM_OK;
}

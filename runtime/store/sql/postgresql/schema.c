/* The table, and the statements that use it. In their text, @ stands for its name. */
#include "store/sql/postgresql/store.h"

#include "base/buffer.h"
#include "base/error.h"

#define NOW "floor(date_part('epoch', statement_timestamp()) * 1000)::bigint"

/*
 * No write waits for an open transaction: that holds its key's advisory lock alone, while plain
 * writes share it. Every write also sees to it that its commit waits for the disk, where # is.
 */
#define LOCKED \
    "(CASE $3 WHEN 1 THEN pg_try_advisory_xact_lock($2) " \
    "ELSE pg_try_advisory_xact_lock_shared($2) END AND #)"

static const char durable[] = "(current_setting('synchronous_commit') <> 'off' OR "
                              "set_config('synchronous_commit', 'on', true) IS NOT NULL)";
static const char relaxed[] = "set_config('synchronous_commit', 'off', true) IS NOT NULL";

#define INSERT "INSERT INTO @ (id, " IDEM_SQL_COLUMNS ") SELECT $1, "
#define ROW "$4, $5, $6, $7, $8, $9, $10, $11, $12, $13"
#define ROW_FROM_NOW "$4, $5, $6, $7, " NOW " + $8, " NOW ", " NOW " + $10, $11, $12, $13"
#define SET_OUTCOME \
    "SET (state, expires_at_ms, lease_until_ms, fingerprint, name, outcome) = ($5, " NOW \
    " + $8, " NOW ", $11, $12, $13)"
#define AS_SEEN "id = $1 AND (state, owner, expires_at_ms) = ($14, $15, $16) AND " LOCKED

/* Those that read give the row's columns, and then the time. */
static const struct {
    int argument_count;
    const char *sql;
} statements[IDEM_PG_STATEMENTS] = {
    [IDEM_PG_LOOK] = { 1, "SELECT " IDEM_SQL_COLUMNS ", " NOW
                          " FROM (SELECT) AS always LEFT JOIN @ ON id = $1" },
    /* It gives no row if the key is locked, or if another claim won the race. */
    [IDEM_PG_CLAIM] = { 13,
                        "WITH found AS (SELECT " IDEM_SQL_COLUMNS " FROM @ WHERE id = $1), "
                        "added AS (" INSERT ROW_FROM_NOW
                        " WHERE CASE WHEN EXISTS (SELECT FROM found) THEN false ELSE " LOCKED
                        " END ON CONFLICT (id) DO NOTHING RETURNING " IDEM_SQL_COLUMNS ") "
                        "SELECT *, " NOW " FROM (TABLE found UNION ALL TABLE added) AS either" },
    [IDEM_PG_COMPLETE] = { 13,
                           "UPDATE @ " SET_OUTCOME " WHERE id = $1 AND format = $4 AND state = 1"
                           " AND owner = $7 AND expires_at_ms > " NOW " AND " LOCKED },
    [IDEM_PG_LOCK] = { 3, "SELECT WHERE " LOCKED },
    [IDEM_PG_INSERT] = { 13, INSERT ROW " WHERE " LOCKED " ON CONFLICT (id) DO NOTHING" },
    [IDEM_PG_REPLACE] = { 16, "UPDATE @ SET (" IDEM_SQL_COLUMNS ") = (" ROW ") WHERE " AS_SEEN },
    [IDEM_PG_DELETE] = { 16, "DELETE FROM @ WHERE " AS_SEEN },
    /* As it searches for nothing, serializable transactions on other keys do not conflict. */
    [IDEM_PG_FINISH] = { 13,
                         INSERT ROW_FROM_NOW " WHERE # ON CONFLICT (id) DO UPDATE " SET_OUTCOME },
    [IDEM_PG_PURGE] = { 2, "DELETE FROM @ WHERE id = ANY (ARRAY(SELECT id FROM @ "
                           "WHERE expires_at_ms <= " NOW
                           " ORDER BY expires_at_ms LIMIT $2 FOR UPDATE SKIP LOCKED))" },
    /* The unfinished rows of a page, and its last, with their ids. */
    [IDEM_PG_PAGE] = { 1, "WITH page AS (SELECT id, " IDEM_SQL_HEAD_COLUMNS
                          " FROM @ WHERE id > $1 ORDER BY id LIMIT " IDEM_SQL_PAGE ") "
                          "SELECT " IDEM_SQL_HEAD_COLUMNS ", ''::bytea, " NOW ", id FROM page "
                          "WHERE state <> 3 OR id = (SELECT id FROM page ORDER BY id DESC LIMIT 1) "
                          "ORDER BY id" },
    /* The handler's queries are planned as usual, and a client that hangs does not keep its key. */
    [IDEM_PG_BEFORE_HANDLER] = { 0, "SELECT set_config('enable_seqscan', NULL, true), "
                                    "CASE current_setting('idle_in_transaction_session_timeout') "
                                    "WHEN '0' THEN set_config("
                                    "'idle_in_transaction_session_timeout', '1h', true) END" },
};

static const char create_table[] = "CREATE TABLE @ ("
                                   "id bytea PRIMARY KEY, "
                                   "format bigint NOT NULL DEFAULT " IDEM_SQL_VERSION ", "
                                   "state bigint NOT NULL, "
                                   "attempt bigint NOT NULL, "
                                   "owner bigint NOT NULL, "
                                   "expires_at_ms bigint NOT NULL, "
                                   "claimed_at_ms bigint NOT NULL, "
                                   "lease_until_ms bigint NOT NULL, "
                                   "fingerprint bytea NOT NULL, "
                                   "name bytea NOT NULL, "
                                   "outcome bytea NOT NULL)";

/* Its whole name, its version, whether it outlives a crash, and whether this user can write it. */
static const char describe_table[] =
    "SELECT format('%I.%I', nspname, relname), coalesce(pg_get_expr(adbin, adrelid), ''), "
    "relpersistence = 'p', (SELECT bool_and(has_table_privilege(c.oid, privilege)) "
    "FROM unnest('{select,insert,update,delete}'::text[]) AS privilege) "
    "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace "
    "LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = 'format' "
    "LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum WHERE c.oid = to_regclass($1)";

int idem_pg_argument_count(idem_pg_statement statement)
{
    return statements[statement].argument_count;
}

static const char *fill_in(idem_pg_store *store, const char *sql, const char *table)
{
    const char *const durability = store->settings.relaxed ? relaxed : durable;
    idem_buffer text = { .arena = &store->memory };
    for (; *sql; sql++) {
        const char *const filling = *sql == '@' ? table : *sql == '#' ? durability : NULL;
        idem_buffer_append(&text, filling ? filling : sql, filling ? strlen(filling) : 1);
    }
    idem_buffer_append(&text, "", 1);
    return text.failed ? NULL : (const char *)text.data;
}

/* Quote `name` or `schema.name`. False for a part that is empty, or that the server would cut. */
static bool quote(char *out, const char *name)
{
    for (int part = 0; part < 2; part++, name++, *out++ = '.') {
        const size_t length = strcspn(name, ".");
        if (length == 0 || length > IDEM_SQL_NAME_MAX)
            return false;
        *out++ = '"';
        for (const char *const end = name + length; name < end; *out++ = *name++)
            if (*name == '"')
                *out++ = '"';
        *out++ = '"';
        *out = '\0';
        if (*name == '\0')
            return true;
    }
    return false;
}

static idem_status create(idem_pg_connection *connection, const char *quoted, idem_error *error)
{
    const char *const table = fill_in(connection->store, create_table, quoted);
    const char *const index =
        fill_in(connection->store, "CREATE INDEX ON @ (expires_at_ms)", quoted);
    if (!table || !index)
        return idem_error_no_memory(error);
    if (idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        idem_pg_queue_text(connection, "BEGIN", NULL);
        idem_pg_queue_text(connection, "SET LOCAL synchronous_commit = on", NULL);
        idem_pg_queue_text(connection, table, NULL);
        idem_pg_queue_text(connection, index, NULL);
        idem_pg_queue_text(connection, "COMMIT", NULL);
        if (idem_pg_exchange(connection) == IDEM_PG_ANSWERED)
            return IDEM_OK;
    }
    return idem_error_set(error, IDEM_ERR_STORE, "cannot create the table %s: %s", quoted,
                          connection->error.message);
}

static idem_status judge(const idem_sql_settings *settings, const PGresult *description,
                         idem_error *error)
{
    const bool exists = PQntuples(description) > 0;
    const idem_status status = idem_sql_check_version(
        settings->table, exists ? PQgetvalue(description, 0, 1) : NULL, error);
    if (status != IDEM_OK || settings->inspect)
        return status;
    if (*PQgetvalue(description, 0, 2) != 't' && !settings->relaxed)
        return idem_error_set(error, IDEM_ERR_STORE,
                              "the table %s is unlogged or temporary, so a crash would empty it",
                              settings->table);
    if (*PQgetvalue(description, 0, 3) != 't')
        return idem_error_set(error, IDEM_ERR_STORE,
                              "this user needs SELECT, INSERT, UPDATE and DELETE on the table %s",
                              settings->table);
    return IDEM_OK;
}

idem_status idem_pg_set_up(idem_pg_connection *connection, idem_error *error)
{
    idem_pg_store *const store = connection->store;
    char quoted[2 * sizeof store->settings.table + 8];
    if (!quote(quoted, store->settings.table))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "table must be NAME or SCHEMA.NAME, each of 1 to %d bytes",
                              IDEM_SQL_NAME_MAX);

    const PGresult *description = idem_pg_query(connection, describe_table, quoted, error);
    if (description && PQntuples(description) == 0 && !store->settings.inspect) {
        /* It fails if another process creates the table first, which is as good. */
        idem_error cause;
        const idem_status created = create(connection, quoted, &cause);
        description = idem_pg_query(connection, describe_table, quoted, error);
        if (description && PQntuples(description) == 0 && created != IDEM_OK)
            return idem_error_set(error, created, "%s", cause.message);
    }
    const idem_status status =
        description ? judge(&store->settings, description, error) : IDEM_ERR_STORE;
    if (status != IDEM_OK)
        return status;

    /* With its schema, the name means the same whatever a handler does to the search path. */
    store->table = fill_in(store, "@", PQgetvalue(description, 0, 0));
    for (size_t i = 0; i < IDEM_PG_STATEMENTS; i++) {
        store->sql[i] = store->table ? fill_in(store, statements[i].sql, store->table) : NULL;
        if (!store->sql[i])
            return idem_error_no_memory(error);
    }
    return idem_pg_prepare(connection)
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
}

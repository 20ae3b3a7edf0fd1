/* The table, and the statements that use it. In their text, @ stands for its name. */
#include "store/sql/postgresql/store.h"

#include "base/buffer.h"
#include "base/error.h"

/*
 * No write waits for an open transaction: that holds its key's advisory lock alone, while plain
 * writes share it. Every write also sees to it that its commit waits for the disk, where # is.
 */
#define LOCKED \
    "(CASE $13 WHEN 1 THEN pg_try_advisory_xact_lock($2) " \
    "ELSE pg_try_advisory_xact_lock_shared($2) END AND #)"
#define SHARED "(pg_try_advisory_xact_lock_shared(a.lock) AND #)"

static const char durable[] = "(current_setting('synchronous_commit') <> 'off' OR "
                              "set_config('synchronous_commit', 'on', true) IS NOT NULL)";
static const char relaxed[] = "set_config('synchronous_commit', 'off', true) IS NOT NULL";

#define NOW "(date_part('epoch', statement_timestamp()) * 1000000)::bigint / 1000"
#define CLOCK "(SELECT " NOW " OFFSET 0) AS clock (now)"

/* The arguments as a table `a`. Unless a row was read first, its times count from now. */
#define ROW "$3, $4, $5, $6, $7, $8, $9, $10, $11, $12"
#define ONE "(SELECT $1, $2, " ROW ") AS a (id, lock, " IDEM_SQL_COLUMNS "), " CLOCK
#define MANY CLOCK ", unnest($1, $2, " ROW ") AS a (id, lock, " IDEM_SQL_COLUMNS ")"

#define SELECT "SELECT id, statement_timestamp(), "
#define LOOK SELECT IDEM_SQL_COLUMNS " FROM @ WHERE id = $1"
#define INSERT(source) \
    "INSERT INTO @ (id, " IDEM_SQL_COLUMNS ") SELECT id, format, state, attempt, owner, " \
    "now + expires_at_ms, now, now + lease_until_ms, fingerprint, name, outcome FROM " source
#define UNLESS_TAKEN " ON CONFLICT (id) DO NOTHING RETURNING id, statement_timestamp()"
#define CLAIM(source, condition) INSERT(source) " WHERE " condition UNLESS_TAKEN
#define UNLESS_FOUND(query, lock) "CASE WHEN EXISTS (" query ") THEN false ELSE " lock " END"
#define TAKEN "SELECT FROM @ AS r WHERE r.id = a.id OFFSET 0"
/* Reading a key that is not there would set serializable neighbours at odds. */
#define FOUND LOOK " AND current_setting('transaction_isolation') <> 'serializable'"
#define MADE CLAIM(ONE, UNLESS_FOUND("TABLE found", LOCKED))
#define COMPLETE(source) \
    "UPDATE @ AS r SET state = 3, expires_at_ms = now + a.expires_at_ms, lease_until_ms = now, " \
    "fingerprint = a.fingerprint, name = a.name, outcome = a.outcome FROM " source \
    " WHERE r.id = a.id AND CASE WHEN (r.format, r.state, r.owner) = (a.format, 1, a.owner) " \
    "AND r.expires_at_ms > now THEN " SHARED " END RETURNING r.id"
#define OUTCOME "state, expires_at_ms, lease_until_ms, fingerprint, name, outcome"
#define AS_SEEN \
    "id = $1 AND (state, owner, expires_at_ms) = ($14, $15, $16) AND " LOCKED " RETURNING id"

static const struct {
    int argument_count;
    const char *sql;
} statements[IDEM_PG_STATEMENTS] = {
    [IDEM_PG_LOOK] = { 1, LOOK },
    [IDEM_PG_LOOK_MANY] = { 1, SELECT IDEM_SQL_COLUMNS " FROM @ WHERE id = ANY ($1)" },
    [IDEM_PG_CLAIM] = { 13, CLAIM(ONE, LOCKED) },
    [IDEM_PG_CLAIM_MANY] = { 12, CLAIM(MANY, UNLESS_FOUND(TAKEN, SHARED)) },
    [IDEM_PG_COMPLETE] = { 12, COMPLETE(ONE) },
    [IDEM_PG_COMPLETE_MANY] = { 12, COMPLETE(MANY) },
    [IDEM_PG_CLAIM_OR_LOOK] = { 13, "WITH found AS (" FOUND "), made AS (" MADE ") "
                                    "TABLE found UNION ALL SELECT *, NULL, NULL, NULL, NULL, NULL, "
                                    "NULL, NULL, NULL, NULL, NULL FROM made" },
    [IDEM_PG_LOCK] = { 13, "SELECT WHERE " LOCKED },
    [IDEM_PG_INSERT] = { 13, INSERT(ONE) " WHERE " LOCKED UNLESS_TAKEN },
    [IDEM_PG_REPLACE] = { 16, "UPDATE @ SET (" IDEM_SQL_COLUMNS ") = (" ROW ") WHERE " AS_SEEN },
    [IDEM_PG_DELETE] = { 16, "DELETE FROM @ WHERE " AS_SEEN },
    /* As it searches for nothing, serializable transactions on other keys do not conflict. */
    [IDEM_PG_FINISH] = { 12, INSERT(ONE) " WHERE # ON CONFLICT (id) DO UPDATE SET (" OUTCOME ") = "
                                         "($4, excluded.expires_at_ms, excluded.lease_until_ms, "
                                         "$10, $11, $12)" },
    [IDEM_PG_PURGE] = { 2, "DELETE FROM @ WHERE id = ANY (ARRAY(SELECT id FROM @ "
                           "WHERE expires_at_ms <= " NOW
                           " ORDER BY expires_at_ms LIMIT $2 FOR UPDATE SKIP LOCKED))" },
    /* The unfinished rows of a page, and its last. */
    [IDEM_PG_PAGE] = { 1, "WITH page AS (SELECT id, " IDEM_SQL_HEAD_COLUMNS
                          " FROM @ WHERE id > $1 ORDER BY id LIMIT " IDEM_SQL_PAGE
                          ") " SELECT IDEM_SQL_HEAD_COLUMNS ", ''::bytea FROM page "
                          "WHERE state <> 3 OR id = (SELECT id FROM page ORDER BY id DESC LIMIT 1) "
                          "ORDER BY id" },
    [IDEM_PG_BEGIN] = { 0, "BEGIN READ WRITE" },
    /* The handler's queries are planned as usual, and a client that hangs does not keep its key. */
    [IDEM_PG_BEFORE_HANDLER] = { 0, "SELECT set_config('enable_seqscan', NULL, true), "
                                    "CASE current_setting('idle_in_transaction_session_timeout') "
                                    "WHEN '0' THEN set_config("
                                    "'idle_in_transaction_session_timeout', '1h', true) END" },
    [IDEM_PG_RESET_USER] = { 0, "RESET SESSION AUTHORIZATION" }, /* and any role */
    [IDEM_PG_COMMIT] = { 0, "COMMIT" },
    [IDEM_PG_RESET_SETTINGS] = { 0, "RESET ALL" },
    [IDEM_PG_PREFER_INDEX] = { 0, "SET enable_seqscan = off" },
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

#include "store/sql/postgresql/schema.h"

#include "base/error.h"
#include "store/sql/postgresql/dial.h"
#include "store/sql/postgresql/index.h"
#include "store/sql/postgresql/outbox_schema.h"

#include <stdio.h>
#include <string.h>

static const char create_table[] =
    "CREATE TABLE %s (id bytea PRIMARY KEY, format bigint NOT NULL DEFAULT 1, "
    "state bigint NOT NULL, attempt bigint NOT NULL, owner bigint NOT NULL, "
    "expires_at_ms bigint NOT NULL, claimed_at_ms bigint NOT NULL, lease_until_ms bigint NOT NULL, "
    "fingerprint bytea NOT NULL, name bytea NOT NULL, outcome bytea NOT NULL)";

enum { QUOTED_MAX = 4 * IDEM_SQL_NAME_MAX + 8 };

/* Its whole name, its version, whether this user can write it, and its outbox's name. */
static const char describe_table[] =
    "SELECT format('%I.%I', nspname, relname), coalesce(pg_get_expr(adbin, adrelid), ''), "
    "(SELECT bool_and(has_table_privilege(c.oid, privilege)) "
    "FROM unnest('{select,insert,update,delete}'::text[]) AS privilege), "
    "format('%I.%I', nspname, CASE WHEN octet_length(relname::text) <= 56 THEN relname::text "
    "ELSE 'idem_' || left(encode(sha256(textsend(relname)), 'hex'), 16) END || '_outbox') "
    "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace "
    "LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = 'format' "
    "LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum WHERE c.oid = to_regclass($1)";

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
    char table[sizeof create_table + QUOTED_MAX], index[64 + QUOTED_MAX], details[128 + QUOTED_MAX];
    snprintf(table, sizeof table, create_table, quoted);
    snprintf(index, sizeof index, "CREATE INDEX ON %s (expires_at_ms)", quoted);
    snprintf(details, sizeof details, "CREATE INDEX ON %s " IDEM_PG_DETAILS_INDEX, quoted);
    if (idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        idem_pg_queue_text(connection, "SELECT set_config('synchronous_commit', 'on', true)", NULL);
        idem_pg_queue_text(connection, table, NULL);
        idem_pg_queue_text(connection, index, NULL);
        idem_pg_queue_text(connection, details, NULL);
        if (idem_pg_commit(connection) == IDEM_PG_OK)
            return IDEM_OK;
    }
    return idem_error_set(error, IDEM_ERR_STORE, "cannot create the table %s: %s", quoted,
                          connection->error.message);
}

static idem_status check_table(const idem_sql_settings *settings, const PGresult *description,
                               idem_error *error)
{
    const bool exists = PQntuples(description) > 0;
    const idem_status status = idem_sql_check_version(
        settings->table, exists ? PQgetvalue(description, 0, 1) : NULL, error);
    if (status != IDEM_OK || settings->inspect)
        return status;
    if (*PQgetvalue(description, 0, 2) != 't')
        return idem_error_set(error, IDEM_ERR_STORE,
                              "this user needs SELECT, INSERT, UPDATE and DELETE on the table %s",
                              settings->table);
    return IDEM_OK;
}

/* With its schema, a name means the same whatever a handler does to the search path. */
static idem_status keep_names(idem_pg_store *store, const PGresult *description, idem_error *error)
{
    const char *const table = PQgetvalue(description, 0, 0);
    const char *const outbox = PQgetvalue(description, 0, 3);
    store->table = idem_arena_copy(&store->memory, table, strlen(table));
    store->outbox = idem_arena_copy(&store->memory, outbox, strlen(outbox));
    return store->table && store->outbox ? IDEM_OK : idem_error_no_memory(error);
}

idem_status idem_pg_set_up(idem_pg_connection *connection, idem_error *error)
{
    const idem_sql_settings *const settings = &connection->store->config.settings;
    char quoted[QUOTED_MAX];
    if (!quote(quoted, settings->table))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "table must be NAME or SCHEMA.NAME, each of 1 to %d bytes",
                              IDEM_SQL_NAME_MAX);

    const PGresult *description =
        idem_pg_run_text(&connection->base, describe_table, quoted, error);
    if (description && idem_pg_is_unsafe(connection))
        return idem_error_set(error, IDEM_ERR_STORE, IDEM_PG_UNSAFE_FAILOVER);
    if (description && PQntuples(description) == 0 && !settings->inspect) {
        /* It fails if another process creates the table first, which is as good. */
        idem_error cause;
        const idem_status created = create(connection, quoted, &cause);
        description = idem_pg_run_text(&connection->base, describe_table, quoted, error);
        if (description && PQntuples(description) == 0 && created != IDEM_OK)
            return idem_error_set(error, created, "%s", cause.message);
    }
    idem_status status = description ? check_table(settings, description, error) : IDEM_ERR_STORE;
    if (status == IDEM_OK)
        status = keep_names(connection->store, description, error);
    if (status == IDEM_OK)
        status = idem_pg_compile(connection, error);
    if (status == IDEM_OK)
        status = idem_sql_refuse_risks(&connection->base, settings, error);
    return status == IDEM_OK ? idem_pg_set_up_outbox(connection, error) : status;
}

idem_status idem_pg_check(idem_connection *base, idem_finding_visitor *visit, void *context,
                          idem_error *error)
{
    static const char sql[] =
        "SELECT current_setting('fsync'), current_setting('full_page_writes'), "
        "(SELECT CASE relpersistence WHEN 'p' THEN 'logged' ELSE 'unlogged' END "
        "FROM pg_class WHERE oid = $1::regclass), "
        "CASE WHEN " IDEM_PG_IS_SYNCHRONOUS " THEN 'synchronous' "
        "WHEN EXISTS (SELECT FROM pg_stat_replication) THEN 'asynchronous' ELSE 'none' END, "
        "CASE current_setting('synchronous_commit') WHEN 'off' THEN 'on (the server has it off)' "
        "ELSE current_setting('synchronous_commit') END";
    static const struct {
        const char *setting, *unsafe, *risk;
    } rules[] = {
        { "fsync", "off", "a power loss can lose or corrupt any record; set fsync = on" },
        { "full_page_writes", "off",
          "a power loss can tear a page of records; set full_page_writes = on" },
        { "table", "unlogged", "a crash empties the table; run ALTER TABLE ... SET LOGGED" },
        { "replication", "asynchronous", IDEM_PG_FAILOVER_RISK },
        { "synchronous_commit", "off", IDEM_SQL_RELAXED_RISK },
    };
    enum { RULES = sizeof rules / sizeof *rules };

    const idem_pg_store *const store = (const idem_pg_store *)base->store;
    const PGresult *const result = idem_pg_run_text(base, sql, store->table, error);
    for (int i = 0; result && i < RULES; i++) {
        const bool overridden = i == RULES - 1 && store->config.settings.relaxed;
        const char *const value = overridden ? "off" : PQgetvalue(result, 0, i);
        /* With several hosts, one that is not connected now can still be promoted. */
        const bool unsafe = strcmp(value, rules[i].unsafe) == 0 ||
                            (strcmp(value, "none") == 0 && store->config.host_count > 1);
        visit(context,
              &(const idem_finding){ rules[i].setting, value, unsafe ? rules[i].risk : NULL });
    }
    return result ? idem_pg_check_index(base, visit, context, error) : IDEM_ERR_STORE;
}

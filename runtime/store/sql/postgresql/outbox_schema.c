#include "store/sql/postgresql/outbox_schema.h"

#include "store/sql/postgresql/statements.h"

enum { EXISTS, IS_OURS, MAY_READ, MAY_WRITE, MAY_CREATE };

static const char describe_outbox[] =
    "SELECT oid IS NOT NULL, "
    "EXISTS (SELECT FROM pg_attribute WHERE attrelid = oid AND attname = 'commit_lock'), "
    "has_table_privilege(oid, 'select'), (SELECT bool_and(has_table_privilege(oid, privilege)) "
    "FROM unnest('{select,insert,update,delete}'::text[]) AS privilege), "
    "has_schema_privilege((parse_ident($1))[1], 'create') FROM (SELECT to_regclass($1)::oid) AS o "
    "(oid)";

/*
 * The application commits a joined transaction, so there a deferred trigger does what idem's own
 * commit does: lock the keys in order, and then give the rows their positions. Its first firing
 * notes each lock and queues a second, which so comes after the application's own deferred checks.
 * It reads no row but its own, or serializable transactions would conflict. Its condition is a
 * bare column because the server parses that for every insertion.
 */
static const char create_outbox[] =
    "DO $do$ DECLARE outbox text := current_setting('idem.outbox'); BEGIN "
    "EXECUTE format('CREATE TABLE %s (name_space bigint NOT NULL, queue bigint NOT NULL DEFAULT 0, "
    "  position bigint GENERATED ALWAYS AS IDENTITY, key bigint NOT NULL, token bigint NOT NULL, "
    "  emitted_at timestamptz NOT NULL DEFAULT statement_timestamp(), "
    "  joined boolean NOT NULL DEFAULT false, commit_lock bigint, cause bytea, "
    "  message bytea NOT NULL, PRIMARY KEY (name_space, queue, position)) "
    "  WITH (vacuum_truncate = false)', outbox); "
    "EXECUTE format('CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql "
    "  SET enable_seqscan = off AS %L', outbox, format($body$ "
    "  DECLARE locks bigint[] := nullif(current_setting('idem.commit_locks', true), ''); BEGIN "
    "  IF NEW.commit_lock > 0 THEN "
    "    IF (NEW.commit_lock = ANY (locks)) IS NOT true THEN "
    "      PERFORM set_config('idem.commit_locks', (locks || NEW.commit_lock)::text, true); "
    "    END IF; "
    "    UPDATE %1$s SET commit_lock = -commit_lock WHERE ctid = NEW.ctid; "
    "  ELSE "
    "    IF locks IS NOT NULL THEN "
    "      PERFORM pg_advisory_xact_lock(lock) FROM unnest(locks) AS lock ORDER BY lock; "
    "      PERFORM set_config('idem.commit_locks', '', true); "
    "    END IF; "
    "    UPDATE %1$s SET position = DEFAULT WHERE ctid = NEW.ctid; "
    "  END IF; "
    "  RETURN NULL; END $body$, outbox)); "
    "EXECUTE format('CREATE CONSTRAINT TRIGGER idem_commit_order "
    "  AFTER INSERT OR UPDATE OF commit_lock ON %1$s INITIALLY DEFERRED FOR EACH ROW "
    "  WHEN (NEW.joined) EXECUTE FUNCTION %1$s()', outbox); "
    "END $do$";

static const PGresult *describe(idem_pg_connection *connection, idem_error *error)
{
    const char *const outbox = connection->store->outbox;
    if (connection->depth == 0)
        return idem_pg_run_text(&connection->base, describe_outbox, outbox, error);
    if (idem_pg_start_pipeline(connection)) {
        idem_pg_queue_text(connection, describe_outbox, outbox);
        if (idem_pg_sync(connection) == IDEM_PG_OK)
            return connection->results[0];
    }
    idem_error_set(error, IDEM_ERR_STORE, "%s", connection->error.message);
    return NULL;
}

static idem_status judge(idem_pg_store *store, const PGresult *description, idem_error *error)
{
    if (!description)
        return IDEM_ERR_STORE;
    if (!idem_pg_is_true(description, EXISTS))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "there is no table %s; open a bus once as a user who may create "
                              "tables, and grant it to this one",
                              store->outbox);
    if (!idem_pg_is_true(description, IS_OURS))
        return idem_error_set(
            error, IDEM_ERR_ARGUMENT,
            "the table %s is not idem's outbox; rename it, and open the bus again", store->outbox);
    if (!idem_pg_is_true(description, store->config.settings.inspect ? MAY_READ : MAY_WRITE))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "this user needs SELECT, INSERT, UPDATE and DELETE on the table %s",
                              store->outbox);
    store->has_outbox = true;
    return IDEM_OK;
}

idem_status idem_pg_need_outbox(idem_pg_connection *connection, idem_error *error)
{
    return connection->store->has_outbox
               ? IDEM_OK
               : judge(connection->store, describe(connection, error), error);
}

/* It fails if another process creates the table first, which is as good. */
static void create(idem_pg_connection *connection)
{
    idem_pg_enter(&connection->base, connection->store->config.settings.timeout_ms);
    if (idem_pg_start(connection, IDEM_PG_FOR_RECORDS)) {
        idem_pg_queue_text(connection, "SELECT set_config('idem.outbox', $1, true)",
                           connection->store->outbox);
        idem_pg_queue_text(connection, create_outbox, NULL);
        idem_pg_commit(connection);
    }
    idem_pg_leave(connection);
}

idem_status idem_pg_set_up_outbox(idem_pg_connection *connection, idem_error *error)
{
    if (connection->store->config.settings.inspect)
        return IDEM_OK;
    const PGresult *description = describe(connection, error);
    if (description && !idem_pg_is_true(description, EXISTS) &&
        idem_pg_is_true(description, MAY_CREATE)) {
        create(connection);
        description = describe(connection, error);
    }
    judge(connection->store, description, NULL);
    return description ? IDEM_OK : IDEM_ERR_STORE;
}

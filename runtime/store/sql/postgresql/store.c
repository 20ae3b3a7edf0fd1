/* The postgresql: store: its life cycle and its methods. */
#include "store/sql/postgresql/store.h"

#include "base/error.h"

#include <stdlib.h>

static idem_connection *connect_to(idem_store *base)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    idem_pg_connection *const connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->base.store = base;
    connection->store = store;
    pthread_mutex_lock(&store->lock);
    LIST_INSERT_HEAD(&store->connections, connection, link);
    pthread_mutex_unlock(&store->lock);
    return &connection->base;
}

static void disconnect(idem_connection *base, bool inherited)
{
    idem_pg_connection *const connection = (idem_pg_connection *)base;
    if (inherited)
        idem_pg_disown(connection);
    pthread_mutex_lock(&connection->store->lock);
    LIST_REMOVE(connection, link);
    pthread_mutex_unlock(&connection->store->lock);
    idem_pg_clear_results(connection);
    PQfinish(connection->session);
    free(connection);
}

/* A child's copy of a socket would keep a dead parent's transaction open, and its key locked. */
static void forking(idem_store *base, idem_fork_phase phase)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    if (phase == IDEM_FORK_BEFORE) {
        pthread_mutex_lock(&store->lock);
        return;
    }
    idem_pg_connection *connection;
    LIST_FOREACH (connection, &store->connections, link)
        if (phase == IDEM_FORK_CHILD)
            idem_pg_disown(connection);
    pthread_mutex_unlock(&store->lock);
}

static idem_status check(idem_connection *base, idem_finding_visitor *visit, void *context,
                         idem_error *error)
{
    static const char sql[] =
        "SELECT current_setting('fsync'), current_setting('full_page_writes'), "
        "(SELECT CASE relpersistence WHEN 'p' THEN 'logged' ELSE 'unlogged' END "
        "FROM pg_class WHERE oid = $1::regclass), "
        "CASE WHEN NOT EXISTS (SELECT FROM pg_stat_replication) THEN 'none' "
        "WHEN current_setting('synchronous_standby_names') = '' "
        "OR current_setting('synchronous_commit') = 'local' THEN 'asynchronous' "
        "ELSE 'synchronous' END, "
        "CASE current_setting('synchronous_commit') WHEN 'off' THEN 'on (the server has it off)' "
        "ELSE current_setting('synchronous_commit') END";
    static const struct {
        const char *setting, *unsafe, *risk;
    } rules[] = {
        { "fsync", "off", "a power loss can lose or corrupt any record; set fsync = on" },
        { "full_page_writes", "off",
          "a power loss can corrupt records, unless the file system never tears a page; set "
          "full_page_writes = on" },
        { "table", "unlogged", "a crash empties the table; run ALTER TABLE ... SET LOGGED" },
        { "replication", "asynchronous",
          "a failover loses the last records; set synchronous_standby_names, with "
          "synchronous_commit = on" },
        { "synchronous_commit", "off", IDEM_SQL_RELAXED_RISK },
    };
    enum { RULES = sizeof rules / sizeof *rules };

    idem_pg_connection *const connection = (idem_pg_connection *)base;
    const PGresult *const result = idem_pg_query(connection, sql, connection->store->table, error);
    for (int i = 0; result && i < RULES; i++) {
        const bool overridden = i == RULES - 1 && connection->store->settings.relaxed;
        const char *const value = overridden ? "off" : PQgetvalue(result, 0, i);
        visit(context,
              &(const idem_finding){ rules[i].setting, value,
                                     strcmp(value, rules[i].unsafe) == 0 ? rules[i].risk : NULL });
    }
    return result ? IDEM_OK : IDEM_ERR_STORE;
}

static void close_store(idem_store *base)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    pthread_mutex_destroy(&store->lock);
    idem_arena_free(&store->memory);
    free(store);
}

const idem_store_methods idem_pg_methods = {
    .size = sizeof idem_pg_methods,
    .execute = idem_pg_execute,
    .close = close_store,
    .connect = connect_to,
    .disconnect = disconnect,
    .max_connections = 8,
    .forking = forking,
    .begin = idem_pg_begin,
    .end = idem_pg_end,
    .purge = idem_pg_purge,
    .list = idem_pg_list,
    .check = check,
};

static idem_status set_up(idem_pg_store *store, idem_error *error)
{
    idem_connection *const connection = connect_to(&store->base);
    if (!connection)
        return idem_error_no_memory(error);
    const idem_status status = idem_pg_set_up((idem_pg_connection *)connection, error);
    disconnect(connection, false);
    return status;
}

idem_status idem_postgresql_open(idem_store **store, const char *url,
                                 const idem_store_settings *settings, idem_error *error)
{
    idem_pg_store *const postgresql = malloc(sizeof *postgresql);
    if (!postgresql)
        return idem_error_no_memory(error);
    *postgresql =
        (idem_pg_store){ .base.methods = &idem_pg_methods, .lock = PTHREAD_MUTEX_INITIALIZER };
    idem_status status = idem_pg_read_url(postgresql, url, settings, error);
    if (status == IDEM_OK)
        status = set_up(postgresql, error);
    if (status == IDEM_OK)
        *store = &postgresql->base;
    else
        close_store(&postgresql->base);
    return status;
}

IDEM_DEFINE_STORE_OPEN(postgresql, IDEM_STORE_POSTGRESQL)

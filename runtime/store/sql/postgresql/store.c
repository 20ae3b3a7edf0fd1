/* The postgresql: store: its life cycle and its methods. */
#include "base/error.h"
#include "base/options.h"
#include "store/join.h"
#include "store/sql/postgresql/emit.h"
#include "store/sql/postgresql/list.h"
#include "store/sql/postgresql/outbox.h"
#include "store/sql/postgresql/records.h"
#include "store/sql/postgresql/schema.h"
#include "store/sql/postgresql/transaction.h"

#include <idem/postgresql.h>

#include <stdlib.h>

static void close_store(idem_store *base)
{
    idem_pg_store *const store = (idem_pg_store *)base;
    if (store->builder)
        idem_pg_disconnect(store->builder, false);
    pthread_mutex_destroy(&store->lock);
    idem_arena_free(&store->memory);
    free(store);
}

static const idem_store_methods methods = {
    .size = sizeof methods,
    .execute = idem_pg_execute,
    .close = close_store,
    .connect = idem_pg_connect,
    .disconnect = idem_pg_disconnect,
    .max_connections = 8,
    .forking = idem_pg_forking,
    .begin = idem_pg_begin,
    .end = idem_pg_end,
    .purge = idem_pg_purge,
    .list = idem_pg_list,
    .list_recoverable = idem_pg_list_recoverable,
    .check = idem_pg_check,
    .emit = idem_pg_emit,
    .read_outbox = idem_pg_read_outbox,
    .write_outbox = idem_pg_write_outbox,
    .count_outbox = idem_pg_count_outbox,
};

static idem_status open_store(idem_store **store, const char *url, const idem_postgresql_pool *pool,
                              const idem_store_settings *settings, idem_error *error)
{
    idem_pg_store *const postgresql = malloc(sizeof *postgresql);
    if (!postgresql)
        return idem_error_no_memory(error);
    *postgresql = (idem_pg_store){ .base.methods = &methods,
                                   .pool = *pool,
                                   .examined_ms = INT64_MIN,
                                   .lock = PTHREAD_MUTEX_INITIALIZER };
    idem_connection *const connection = idem_pg_connect(&postgresql->base);
    idem_status status = IDEM_ERR_MEMORY;
    if (!connection)
        idem_error_no_memory(error);
    else if (pool->borrow)
        status = idem_pg_config_read_parameters(&postgresql->config, &postgresql->memory,
                                                pool->parameters, settings, error);
    else
        status =
            idem_pg_config_read(&postgresql->config, &postgresql->memory, url, settings, error);
    if (status == IDEM_OK)
        status = idem_pg_set_up((idem_pg_connection *)connection, error);
    if (connection)
        idem_pg_disconnect(connection, false);
    if (status == IDEM_OK)
        *store = &postgresql->base;
    else
        close_store(&postgresql->base);
    return status;
}

idem_status idem_postgresql_open(idem_store **store, const char *url,
                                 const idem_store_settings *settings, idem_error *error)
{
    return open_store(store, url, &(const idem_postgresql_pool){ 0 }, settings, error);
}

IDEM_DEFINE_STORE_OPEN(postgresql, IDEM_STORE_POSTGRESQL)

idem_status idem_postgresql_store_open_pool(idem_store **store, const idem_postgresql_pool *pool,
                                            idem_error *error)
{
    idem_error_clear(error);
    if (!store)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the store");
    *store = NULL;
    idem_postgresql_pool copy;
    const idem_status status =
        idem_options_read(&copy, sizeof copy, pool, "idem_postgresql_pool", error);
    if (status != IDEM_OK)
        return status;
    if (!copy.borrow || !copy.give_back)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "a pool needs `borrow` and `give_back`");
    return open_store(store, NULL, &copy,
                      &(const idem_store_settings){ .timeout_ms = IDEM_DEFAULT_TIMEOUT_MS }, error);
}

PGconn *idem_postgresql(idem_call *call)
{
    const idem_connection *const base = call ? idem_call_transaction(call) : NULL;
    return base && base->store->methods == &methods ? ((const idem_pg_connection *)base)->session
                                                    : NULL;
}

static idem_status adopt(idem_connection **base, idem_store *store, void *session,
                         idem_error *error)
{
    if (store->methods != &methods)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus is not on a postgresql: store");
    const char *const obstacle = idem_pg_find_obstacle(session);
    if (obstacle)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the joined connection %s", obstacle);
    idem_pg_connection *const connection = (idem_pg_connection *)idem_pg_connect(store);
    if (!connection)
        return idem_error_no_memory(error);
    connection->depth = 1;
    idem_pg_set_session(connection, session, IDEM_PG_JOINED);
    *base = &connection->base;
    return IDEM_OK;
}

idem_status idem_postgresql_join(idem_bus **joined, idem_bus *bus, PGconn *connection,
                                 idem_error *error)
{
    return idem_bus_join(joined, bus, adopt, connection, error);
}

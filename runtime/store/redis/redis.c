/* The Redis store. plan.h says how operations become commands, and tend.h how they travel. */
#include "base/error.h"
#include "store/redis/commands.h"
#include "store/redis/tour.h"

#include <limits.h>
#include <stdlib.h>

/* Redis does one thing at a time, so callers gain more by sharing a few round trips. */
enum { CONNECTIONS = 2 };

/* A lookup cannot be stopped. By default the resolver tries 3 name servers twice, for 5 s each. */
enum { LOOKUP_PATIENCE_S = 30 };

static void close_store(idem_store *base)
{
    redis_store *const store = (redis_store *)base;
    idem_redis_strays_free(store->strays, LOOKUP_PATIENCE_S);
    idem_redis_tls_close(&store->tls);
    if (store->url)
        explicit_bzero(store->url, store->url_size);
    free(store->url);
    free(store);
}

static const idem_store_methods methods = {
    .size = sizeof methods,
    .execute = idem_redis_execute,
    .close = close_store,
    .connect = idem_redis_connect,
    .disconnect = idem_redis_disconnect,
    .max_connections = CONNECTIONS,
    .submit = idem_redis_submit,
    .collect = idem_redis_collect,
    .descriptor = idem_redis_descriptor,
    .patience_ms = idem_redis_patience_ms,
    .list = idem_redis_list,
    .check = idem_redis_check,
};

static idem_status reach(redis_store *store, idem_error *error)
{
    store->guides = store->config.seeds;
    idem_connection *const first = idem_redis_connect(&store->base);
    if (!first)
        return idem_error_no_memory(error);
    redis_connection *const connection = (redis_connection *)first;
    store->opening = true;
    const idem_status status = idem_redis_vet(connection, error);
    store->opening = false;
    /* Later connections must find a cluster even when the nodes in the URL are down. */
    if (store->config.topology == REDIS_CLUSTER)
        store->guides = connection->routes.guides;
    idem_redis_disconnect(first, false);
    return status;
}

static idem_status set_up(redis_store *store, const char *url, idem_error *error)
{
    store->url = strdup(url);
    store->url_size = strlen(url);
    if (!store->url)
        return idem_error_no_memory(error);
    idem_status status = idem_redis_config_parse(&store->config, store->url, error);
    if (status == IDEM_OK && store->config.tls)
        status = idem_redis_tls_open(&store->tls, &store->config, error);
    if (status == IDEM_OK && !idem_redis_script_digest(store->script_digest))
        status = idem_error_set(error, IDEM_ERR_MEMORY, "OpenSSL cannot compute SHA-1");
    return status == IDEM_OK ? reach(store, error) : status;
}

idem_status idem_redis_open(idem_store **opened, const char *url,
                            const idem_store_settings *settings, idem_error *error)
{
    redis_store *const store = calloc(1, sizeof *store);
    if (!store)
        return idem_error_no_memory(error);
    store->base.methods = &methods;
    store->settings = *settings;
    if (store->settings.timeout_ms > INT_MAX)
        store->settings.timeout_ms = INT_MAX;
    store->good_guide = &store->good_guide_index;
    store->strays = &store->stray_lookups;

    const idem_status status = set_up(store, url, error);
    if (status == IDEM_OK) {
        *opened = &store->base;
    } else {
        idem_redis_strays_free(store->strays, 0); /* opening ends within its timeout */
        close_store(&store->base);
    }
    return status;
}

IDEM_DEFINE_STORE_OPEN(redis, IDEM_STORE_REDIS)

/* The Redis store's methods. plan.h says how operations become commands, and client/ sends them. */
#include "base/clock.h"
#include "base/error.h"
#include "store/open.h"
#include "store/redis/client/poller.h"
#include "store/redis/commands.h"
#include "store/redis/index.h"
#include "store/redis/list.h"
#include "store/redis/plan.h"
#include "store/redis/safety.h"

#include <limits.h>
#include <stdlib.h>

static void disconnect(idem_connection *connection, bool inherited)
{
    redis_session *const session = (redis_session *)connection;
    idem_redis_operations_free(session);
    idem_redis_client_free(&session->client, inherited);
    free(session);
}

static idem_connection *connect_to(idem_store *base)
{
    redis_store *const store = (redis_store *)base;
    redis_session *const session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->base.store = base;
    session->store = store;
    TAILQ_INIT(&session->answered);
    TAILQ_INIT(&session->spare);
    if (idem_redis_client_init(&session->client, &store->shared))
        return &session->base;
    disconnect(&session->base, false);
    return NULL;
}

/* Returns the time. */
static int64_t open_all(redis_session *session, idem_op *const *ops, size_t count,
                        uint64_t timeout_ms, bool submitted)
{
    const int64_t now_ms = idem_redis_client_wake(&session->client);
    const redis_request model = {
        .methods = &idem_redis_operation_methods,
        .opened_ms = now_ms,
        .deadline_ms = now_ms + (timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX),
    };
    for (size_t i = 0; i < count; i++)
        idem_redis_operation_open(session, ops[i], &model, submitted);
    return now_ms;
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    redis_session *const session = (redis_session *)connection;
    idem_redis_client_run(&session->client, &session->executing,
                          open_all(session, ops, count, timeout_ms, false));
}

static void submit(idem_connection *connection, idem_op *const *ops, size_t count,
                   uint64_t timeout_ms)
{
    redis_session *const session = (redis_session *)connection;
    idem_redis_client_process(&session->client, open_all(session, ops, count, timeout_ms, true));
}

static bool has_answers(const redis_session *session)
{
    return !TAILQ_EMPTY(&session->answered) || session->unopened;
}

static size_t collect(idem_connection *connection, idem_op **answered, size_t capacity)
{
    redis_session *const session = (redis_session *)connection;
    if (!has_answers(session) || !TAILQ_EMPTY(&session->client.requests.open))
        idem_redis_client_poll(&session->client);
    size_t count = 0;
    while (count < capacity && has_answers(session))
        answered[count++] = idem_redis_operations_collect(session);
    return count;
}

static int descriptor(idem_connection *connection)
{
    return idem_redis_poller_descriptor(&((redis_session *)connection)->client.poller);
}

static int patience_ms(const idem_connection *connection)
{
    const redis_session *const session = (const redis_session *)connection;
    return has_answers(session) ? 0 : idem_redis_client_timeout_ms(&session->client, idem_now_ms());
}

static bool has_sent(const idem_connection *connection)
{
    const redis_session *const session = (const redis_session *)connection;
    return !has_answers(session) && idem_redis_client_has_sent(&session->client);
}

static void close_store(idem_store *base)
{
    redis_store *const store = (redis_store *)base;
    idem_redis_tls_close(&store->shared.tls);
    if (store->url)
        explicit_bzero(store->url, store->url_size);
    free(store->url);
    free(store->slot_tags);
    free(store);
}

static const idem_store_methods methods = {
    .size = sizeof methods,
    .execute = execute,
    .close = close_store,
    .connect = connect_to,
    .disconnect = disconnect,
    .max_connections = 2, /* Redis does one thing at a time, so callers gain more by sharing */
    .submit = submit,
    .collect = collect,
    .descriptor = descriptor,
    .patience_ms = patience_ms,
    .has_sent = has_sent,
    .list = idem_redis_list,
    .check = idem_redis_check,
    .list_recoverable = idem_redis_list_recoverable,
};

static void apply_config(redis_store *store, const idem_store_settings *settings)
{
    const redis_config *const config = &store->config;
    redis_options *const options = &store->shared.options;
    *options = config->client;
    options->timeout_ms = settings->timeout_ms < INT_MAX ? (int)settings->timeout_ms : INT_MAX;
    options->probe_ms = config->relaxed ? 30000 : 250;
    options->probes_persistence = !config->relaxed || config->wait_aof || settings->inspect;
    options->all_replicas = !config->relaxed;
    options->accepts_replica = settings->inspect && options->topology == REDIS_SINGLE;
    store->shared.seeds = options->seeds;
    store->methods = methods;
    store->methods.sharded = options->topology == REDIS_CLUSTER;
    store->methods.syncs = !config->relaxed;
    store->base.methods = &store->methods;
    store->inspect = settings->inspect;
    store->refused_flaws = settings->inspect ? 0 : idem_redis_refused_flaws(config);
}

static idem_status reach(redis_store *store, idem_error *error)
{
    redis_session *const first = (redis_session *)connect_to(&store->base);
    if (!first)
        return idem_error_no_memory(error);
    store->shared.opening = true;
    const idem_status status = idem_redis_vet(store, &first->client, error);
    store->shared.opening = false;
    /* Later connections must find the primaries even when the servers in the URL are down. */
    store->shared.seeds = first->client.discovery.addresses;
    disconnect(&first->base, false);
    return status;
}

static idem_status set_up(redis_store *store, const char *url, const idem_store_settings *settings,
                          idem_error *error)
{
    store->url = strdup(url);
    store->url_size = strlen(url);
    if (!store->url)
        return idem_error_no_memory(error);
    idem_status status = idem_redis_config_parse(&store->config, store->url, error);
    apply_config(store, settings);
    if (status == IDEM_OK && store->config.client.tls)
        status = idem_redis_tls_open(&store->shared.tls, &store->config.client, error);
    if (status == IDEM_OK && !idem_redis_script_digest(store->script_digest))
        status = idem_error_set(error, IDEM_ERR_MEMORY, "OpenSSL cannot compute SHA-1");
    if (status == IDEM_OK && store->methods.sharded && !idem_redis_index_prepare(store))
        status = idem_error_no_memory(error);
    return status == IDEM_OK ? reach(store, error) : status;
}

idem_status idem_redis_open(idem_store **opened, const char *url,
                            const idem_store_settings *settings, idem_error *error)
{
    redis_store *const store = calloc(1, sizeof *store);
    if (!store)
        return idem_error_no_memory(error);
    const idem_status status = set_up(store, url, settings, error);
    if (status == IDEM_OK)
        *opened = &store->base;
    else
        close_store(&store->base);
    return status;
}

IDEM_DEFINE_STORE_OPEN(redis, IDEM_STORE_REDIS)

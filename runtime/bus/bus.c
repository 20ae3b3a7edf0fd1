/* Opening and closing a bus. */
#include "bus/engine.h"

#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "bus/fork.h"
#include "bus/join.h"
#include "codec/details.h"
#include "store/methods.h"
#include "store/open.h"

#include <stdlib.h>

enum {
    DEFAULT_TTL_S = 24 * 60 * 60,
    DEFAULT_LEASE_MS = 30 * 1000,
    DEFAULT_MAX_RUN_MS = 60 * 60 * 1000,
    DEFAULT_MAX_CONNECTIONS = 8,
    LEAST_DEFAULT_TRANSACTIONS = 16, /* each holds its connection while its handler runs */
    DEFAULT_UNSETTLED_TTL_S = 30 * DEFAULT_TTL_S,
    DEFAULT_MAX_CRASHES = 10,
};

idem_status idem_bus_options_read(idem_bus_options *options, const idem_bus_options *given,
                                  idem_error *error)
{
    const idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_bus_options", error);
    if (status != IDEM_OK)
        return status;

    const idem_option_range ranges[] = {
        { "ttl_s", &options->ttl_s, DEFAULT_TTL_S, IDEM_DURATION_S_MAX },
        { "lease_ms", &options->lease_ms, DEFAULT_LEASE_MS, INT32_MAX },
        { "wait_ms", &options->wait_ms, 0, INT32_MAX },
        { "timeout_ms", &options->timeout_ms, IDEM_DEFAULT_TIMEOUT_MS, INT32_MAX },
        { "max_run_ms", &options->max_run_ms, DEFAULT_MAX_RUN_MS, IDEM_DURATION_S_MAX * 1000 },
        { "max_connections", &options->max_connections, 0, UINT16_MAX },
        { "early_reply", &options->early_reply, 0, 1 },
        { "unsettled_ttl_s", &options->unsettled_ttl_s, DEFAULT_UNSETTLED_TTL_S,
          IDEM_DURATION_S_MAX },
        { "max_crashes", &options->max_crashes, DEFAULT_MAX_CRASHES, UINT8_MAX },
        { 0 },
    };
    if (!options->middleware != (options->middleware_count == 0))
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "middleware and middleware_count must be set together");
    if (!options->name_space)
        options->name_space = "";
    return idem_options_settle(ranges, error);
}

static bool copy_borrowed_options(idem_engine *engine)
{
    idem_bus_options *const options = &engine->options;
    options->name_space =
        idem_arena_copy(&engine->memory, options->name_space, strlen(options->name_space));
    options->middleware = (const idem_middleware *)(const void *)idem_arena_copy(
        &engine->memory, options->middleware, options->middleware_count * sizeof(idem_middleware));
    return options->name_space && options->middleware;
}

static void init_parts(idem_engine *engine)
{
    idem_bus_options *const options = &engine->options;
    const bool by_default = options->max_connections == 0;
    if (options->max_connections == 0)
        options->max_connections = engine->methods.max_connections;
    if (options->max_connections == 0)
        options->max_connections = DEFAULT_MAX_CONNECTIONS;
    engine->root.engine = engine;
    engine->name_space_digest = idem_name_space_digest(options->name_space);
    engine->replies_early = options->early_reply && engine->methods.submit;
    engine->notices.observer = options->observer;
    engine->notices.context = options->context;
    idem_census_init(&engine->census);
    idem_wakeup_init(&engine->relays);
    idem_leases_init(&engine->leases);
    idem_waiters_init(&engine->waiters);

    idem_pool_settings settings = {
        .store = engine->store,
        .methods = &engine->methods,
        .timeout_ms = options->timeout_ms,
        .limit = (size_t)options->max_connections,
        .late_answer = idem_backlog_answered,
    };
    idem_pool_init(&engine->pool, &settings);
    if (by_default && settings.limit < LEAST_DEFAULT_TRANSACTIONS)
        settings.limit = LEAST_DEFAULT_TRANSACTIONS;
    idem_pool_init(&engine->transactions, &settings);
    idem_keeper_init(&engine->keeper, &(const idem_keeper_charge){
                                          .options = options,
                                          .leases = &engine->leases,
                                          .notices = &engine->notices,
                                          .waiters = &engine->waiters,
                                          .callers = &engine->pool,
                                      });
}

idem_status idem_bus_open_store(idem_bus **bus, idem_store *store, const idem_bus_options *options,
                                idem_error *error)
{
    if (bus)
        *bus = NULL;
    idem_error_clear(error);
    if (!store || !store->methods)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the store, or its methods, is NULL");

    idem_bus_options settings;
    idem_store_methods methods;
    idem_status status = idem_methods_read(&methods, store, error);
    if (status == IDEM_OK)
        status = idem_bus_options_read(&settings, options, error);
    if (status == IDEM_OK && !bus)
        status = idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the bus");

    idem_engine *const opened =
        status == IDEM_OK && bus ? aligned_alloc(alignof(idem_engine), sizeof *opened) : NULL;
    if (!opened) {
        if (store->methods->close)
            store->methods->close(store);
        return status == IDEM_OK ? idem_error_no_memory(error) : status;
    }

    memset(opened, 0, sizeof *opened); /* it is too large for a literal on the stack */
    opened->options = settings;
    opened->store = store;
    opened->methods = methods;
    init_parts(opened);
    status = idem_fork_watch(opened) && copy_borrowed_options(opened)
                 ? idem_keyring_read(&opened->keyring, settings.seal_keys, error)
                 : idem_error_no_memory(error);
    opened->options.seal_keys = NULL;
    if (status == IDEM_OK)
        *bus = &opened->root;
    else
        idem_bus_close(&opened->root);
    return status;
}

void idem_bus_close(idem_bus *bus)
{
    if (!bus)
        return;
    if (idem_bus_is_joined(bus)) {
        idem_bus_leave(bus);
        return;
    }
    idem_engine *const engine = bus->engine;
    const int cancellation = idem_cancellation_off();
    idem_keeper_stop(&engine->keeper);
    idem_census_stop(&engine->census);
    idem_fork_unwatch(engine);
    idem_census_destroy(&engine->census);
    idem_wakeup_destroy(&engine->relays);
    idem_keeper_destroy(&engine->keeper);
    idem_pool_destroy(&engine->transactions);
    idem_pool_destroy(&engine->pool);
    idem_waiters_destroy(&engine->waiters);
    idem_leases_destroy(&engine->leases);
    engine->methods.close(engine->store);
    idem_tallies_free(&engine->notices.tallies);
    idem_arena_free(&engine->memory);
    explicit_bzero(&engine->keyring, sizeof engine->keyring);
    free(engine);
    idem_cancellation_restore(cancellation);
}

uint64_t idem_bus_count(const idem_bus *bus, idem_notice_kind kind)
{
    return idem_notices_count(&bus->engine->notices, kind);
}

/* libidem: opening any store that was built, by its URL. */
#include "store/open.h"

#include "bus/engine.h"

static const idem_store_openers built = {
    .refusal = "idem was built without",
    .by_kind[IDEM_STORE_MEMORY] = idem_memory_open,
#ifdef IDEM_WITH_REDIS
    .by_kind[IDEM_STORE_REDIS] = idem_redis_open,
#endif
#ifdef IDEM_WITH_SQLITE
    .by_kind[IDEM_STORE_SQLITE] = idem_sqlite_open,
#endif
#ifdef IDEM_WITH_POSTGRESQL
    .by_kind[IDEM_STORE_POSTGRESQL] = idem_postgresql_open,
#endif
};

idem_status idem_store_open(idem_store **store, const char *url,
                            const idem_store_settings *settings, idem_error *error)
{
    return idem_store_open_among(&built, store, url, settings, error);
}

idem_status idem_bus_open(idem_bus **bus, const char *url, const idem_bus_options *options,
                          idem_error *error)
{
    if (bus)
        *bus = NULL;
    idem_bus_options settings;
    idem_store *store = NULL;
    idem_status status = idem_bus_options_read(&settings, options, error);
    if (status == IDEM_OK)
        status = idem_store_open(
            &store, url, &(const idem_store_settings){ .timeout_ms = settings.timeout_ms }, error);
    return status == IDEM_OK ? idem_bus_open_store(bus, store, options, error) : status;
}

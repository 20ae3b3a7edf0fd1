#include "store/open.h"

#include "base/ascii.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#ifndef IDEM_WITH_REDIS
#define idem_redis_open NULL
#endif
#ifndef IDEM_WITH_SQLITE
#define idem_sqlite_open NULL
#endif
#ifndef IDEM_WITH_POSTGRESQL
#define idem_postgresql_open NULL
#endif

static const struct {
    const char *prefix;
    idem_store_opener *open;
} schemes[] = {
    { "memory:", idem_memory_open },        { "redis:", idem_redis_open },
    { "rediss:", idem_redis_open },         { "redis+unix:", idem_redis_open },
    { "redis+sentinel:", idem_redis_open }, { "rediss+sentinel:", idem_redis_open },
    { "redis+cluster:", idem_redis_open },  { "rediss+cluster:", idem_redis_open },
    { "sqlite:", idem_sqlite_open },        { "postgresql:", idem_postgresql_open },
    { "postgres:", idem_postgresql_open },
};

/* A URL that was read from a file or the environment often has a BOM or a line end on it. */
static char *clean_copy(const char *url)
{
    static const char bom[] = "\xef\xbb\xbf";
    if (strncmp(url, bom, strlen(bom)) == 0)
        url += strlen(bom);
    url += strspn(url, " \t\r\n");
    size_t length = strlen(url);
    while (length > 0 && strchr(" \t\r\n", url[length - 1]))
        length--;

    char *const copy = strndup(url, length);
    for (char *c = copy; c && *c && *c != ':'; c++)
        *c = idem_lower(*c);
    return copy;
}

static idem_status open_by_scheme(idem_store **store, const char *url,
                                  const idem_store_settings *settings, idem_error *error)
{
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        if (strncmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) != 0)
            continue;
        if (!schemes[i].open)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "idem was built without the %s store",
                                  schemes[i].prefix);
        return schemes[i].open(store, url, settings, error);
    }
    return idem_error_set(error, IDEM_ERR_ARGUMENT,
                          "the store URL has no known scheme; use memory:, redis://, rediss://, "
                          "redis+unix://, redis+sentinel://, redis+cluster://, sqlite: or "
                          "postgresql://");
}

idem_status idem_store_open(idem_store **store, const char *url,
                            const idem_store_settings *settings, idem_error *error)
{
    *store = NULL;
    if (!url)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the store URL is NULL");
    char *const clean = clean_copy(url);
    if (!clean)
        return idem_error_no_memory(error);
    const idem_status status = open_by_scheme(store, clean, settings, error);
    free(clean);
    return status;
}

#include "store/open.h"

#include "base/ascii.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *prefix;
    idem_store_kind kind;
} schemes[] = {
    { "memory:", IDEM_STORE_MEMORY },        { "redis:", IDEM_STORE_REDIS },
    { "rediss:", IDEM_STORE_REDIS },         { "redis+unix:", IDEM_STORE_REDIS },
    { "redis+sentinel:", IDEM_STORE_REDIS }, { "rediss+sentinel:", IDEM_STORE_REDIS },
    { "redis+cluster:", IDEM_STORE_REDIS },  { "rediss+cluster:", IDEM_STORE_REDIS },
    { "sqlite:", IDEM_STORE_SQLITE },        { "postgresql:", IDEM_STORE_POSTGRESQL },
    { "postgres:", IDEM_STORE_POSTGRESQL },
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

static idem_status open_by_scheme(const idem_store_openers *openers, idem_store **store,
                                  const char *url, const idem_store_settings *settings,
                                  idem_error *error)
{
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        if (strncmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) != 0)
            continue;
        idem_store_opener *const open = openers->by_kind[schemes[i].kind];
        if (!open)
            return idem_error_set(error, IDEM_ERR_ARGUMENT, "%s the %s store", openers->refusal,
                                  schemes[i].prefix);
        return open(store, url, settings, error);
    }
    return idem_error_set(error, IDEM_ERR_ARGUMENT,
                          "the store URL has no known scheme; use memory:, redis://, rediss://, "
                          "redis+unix://, redis+sentinel://, redis+cluster://, sqlite: or "
                          "postgresql://");
}

idem_status idem_store_open_among(const idem_store_openers *openers, idem_store **store,
                                  const char *url, const idem_store_settings *settings,
                                  idem_error *error)
{
    static const idem_store_settings defaults = { .timeout_ms = IDEM_DEFAULT_TIMEOUT_MS };
    idem_error_clear(error);
    if (!store)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "there is nowhere to put the store");
    *store = NULL;
    if (!url)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the store URL is NULL");
    char *const clean = clean_copy(url);
    if (!clean)
        return idem_error_no_memory(error);
    const idem_status status =
        open_by_scheme(openers, store, clean, settings ? settings : &defaults, error);
    free(clean);
    return status;
}

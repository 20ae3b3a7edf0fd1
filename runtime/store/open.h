/* Opening the store that a URL names. */
#pragma once

#include <idem/store.h>

typedef struct idem_store_settings {
    uint64_t timeout_ms; /* for opening, and for methods that take no timeout of their own */
    bool inspect;        /* an operator's look: create nothing, and accept unsafe settings */
} idem_store_settings;

/*
 * Returns IDEM_ERR_ARGUMENT for a bad URL, and IDEM_ERR_STORE if the store cannot be reached or
 * would lose records. No message quotes the URL, which may hold a password.
 */
typedef idem_status idem_store_opener(idem_store **store, const char *url,
                                      const idem_store_settings *settings, idem_error *error);

/* Trims the URL and lowers its scheme, so that the openers below get it clean. */
idem_store_opener idem_store_open;

idem_store_opener idem_memory_open;
idem_store_opener idem_redis_open;
idem_store_opener idem_sqlite_open;
idem_store_opener idem_postgresql_open;

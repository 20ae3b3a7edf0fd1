/* Opening the store that a URL names. */
#pragma once

#include <idem/store.h>

enum { IDEM_DEFAULT_TIMEOUT_MS = 5 * 1000 };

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

/* These take a URL that is trimmed, and whose scheme is their own, in lower case. */
IDEM_API idem_store_opener idem_memory_open, idem_redis_open, idem_sqlite_open,
    idem_postgresql_open;

typedef enum idem_store_kind {
    IDEM_STORE_MEMORY,
    IDEM_STORE_REDIS,
    IDEM_STORE_SQLITE,
    IDEM_STORE_POSTGRESQL,
    IDEM_STORE_KINDS
} idem_store_kind;

typedef struct idem_store_openers {
    idem_store_opener *by_kind[IDEM_STORE_KINDS];
    const char *refusal; /* for a kind that has none; " the redis: store" follows it */
} idem_store_openers;

/* Clean the URL, and pass it to the opener for its scheme. `settings` may be NULL. */
idem_status idem_store_open_among(const idem_store_openers *openers, idem_store **store,
                                  const char *url, const idem_store_settings *settings,
                                  idem_error *error);

/* The same, among all the stores that were built. Only libidem has it. */
idem_store_opener idem_store_open;

/* Define the public function of one store's library. */
#define IDEM_DEFINE_STORE_OPEN(name, kind) \
    idem_status idem_##name##_store_open(idem_store **store, const char *url, idem_error *error) \
    { \
        static const idem_store_openers own = { \
            .by_kind[kind] = idem_##name##_open, \
            .refusal = "idem_" #name "_store_open() does not open", \
        }; \
        return idem_store_open_among(&own, store, url, NULL, error); \
    }

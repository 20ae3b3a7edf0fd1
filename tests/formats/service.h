/* Both releases' generators read this. */
#pragma once

#include <idem/events.h>

typedef struct {
    const char *sku;
    double price;
} item;

typedef struct {
    const char *build; /* the one that ran the handler */
    const char *derived_key;
    int64_t cents;
    bool urgent;
    IDEM_COUNT(item_count) const item *items;
    size_t item_count;
} receipt;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint64_t account;
    IDEM_KEY const char *key;
    int64_t cents;
} plain;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint64_t account;
    IDEM_KEY const char *key;
    int64_t cents;
} rerun;

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint64_t account;
    IDEM_KEY const char *key;
    int64_t cents;
} transactional;

/* The new build has gained annotations for it. */
#ifndef IDEM_DURABLE
#define LABEL
#define DURABLE
#else
#define LABEL IDEM_LABEL
#define DURABLE IDEM_DURABLE
#endif

typedef struct IDEM_COMMAND {
    IDEM_SCOPE uint64_t account;
    IDEM_KEY const char *key;
    LABEL int64_t cents;
} durable;

IDEM_HANDLER idem_status run_plain(idem_call *call, const plain *cmd, receipt *result);
IDEM_HANDLER IDEM_RERUN idem_status run_rerun(idem_call *call, const rerun *cmd, receipt *result);
IDEM_HANDLER IDEM_TRANSACTIONAL idem_status run_transactional(idem_call *call,
                                                              const transactional *cmd,
                                                              receipt *result);
IDEM_HANDLER DURABLE idem_status run_durable(idem_call *call, const durable *cmd, receipt *result);

typedef struct IDEM_EVENT {
    int64_t cents;
} paid;

IDEM_EVENT_HANDLER("books.enter", "books") idem_status enter(idem_call *call, const paid *event);

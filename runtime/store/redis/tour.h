/* Work that goes to every primary in turn: the checks at open, and an operator's list and check. */
#pragma once

#include "store/redis/engine.h"

/* The first member of each job's own state. */
typedef struct redis_tour {
    redis_connection *connection;
    unsigned slot;       /* one of the current primary's */
    int64_t deadline_ms; /* for the whole tour; 0: each command has a timeout of its own */
    idem_error failure;
    bool stopped;
} redis_tour;

/* For an errand's handler. */
static inline redis_tour *idem_redis_tour_of(const redis_link *link)
{
    return link->connection->tour;
}

static inline bool idem_redis_tour_goes_on(const redis_tour *tour)
{
    return tour->failure.code == IDEM_OK && !tour->stopped;
}

idem_status idem_redis_tour_take(redis_tour *tour, void (*stop_at_primary)(redis_tour *tour),
                                 idem_error *error);

void idem_redis_tour_run(redis_tour *tour, const redis_errand *errand, idem_op *const *ops,
                         size_t count);

/* Send the current primary a command. `handle` gets its reply, even if that is an error. */
bool idem_redis_tour_ask(redis_tour *tour, const char *const words[], redis_reply_handler *handle);

/* Fails unless every primary can be reached and keeps records, and the user may run the script. */
idem_status idem_redis_vet(redis_connection *connection, idem_error *error);

/* The store methods of the same names. */
idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error);
idem_status idem_redis_check(idem_connection *connection, idem_finding_visitor *visit,
                             void *context, idem_error *error);

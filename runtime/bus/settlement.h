/* Settling a record by hand: find it, then forget it or give it an outcome. */
#pragma once

#include "codec/identity.h"

#include <idem/store.h>

typedef struct idem_settlement {
    idem_bus *bus;
    idem_arena *memory;
    idem_error *error; /* not NULL */

    idem_op found;           /* the peek; a fence is no record */
    idem_digest fingerprint; /* that the identity has under that id */
} idem_settlement;

typedef struct idem_resolution {
    idem_record_kind kind; /* of the records that can replay it; 0: a command's or an event's */
    const char *name;      /* that the record must have; or NULL */
    idem_bytes outcome;

    const idem_map *map; /* or NULL; with one, `outcome` must be a result of the record's command */

    /* In place of all the above. */
    const idem_command *command;
    const void *result;
    bool needs_fingerprint; /* the record must be of the very payload that found it */
} idem_resolution;

/* Look where a dispatch would. A fault is left in `found`, for the next step to report. */
void idem_settlement_find(idem_settlement *self, const idem_identity *identity);

/* As idem_record_forget(). */
idem_status idem_settlement_forget(const idem_settlement *self, bool force);

/* As idem_record_resolve(). */
idem_status idem_settlement_resolve(const idem_settlement *self, const idem_resolution *resolution);

/* Find and resolve. It checks `bus` and `id`, and `error` may be NULL. */
IDEM_API idem_status idem_settle(idem_bus *bus, const idem_digest *id,
                                 const idem_resolution *resolution, idem_error *error);

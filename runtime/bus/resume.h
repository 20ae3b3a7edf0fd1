/* Finding the records that can be recovered, and going on with one of them. */
#pragma once

#include "base/buffer.h"
#include "bus/engine.h"

#include <idem/recovery.h>

/* An abandoned record, as it was found. */
typedef struct idem_resumable {
    idem_digest id;
    const idem_command *command;
    uint32_t attempt;
    uint32_t unknown_outcomes; /* attempts that did not crash, and ended without an outcome */
    bool has_crashed_again;    /* so its payload may be the cause */
    int64_t idle_ms;           /* since its last attempt ended; -1 if that one crashed */
} idem_resumable;

/* IDEM_ERR_ARGUMENT unless the bus and the map allow recovery. */
idem_status idem_resumption_check(const idem_bus *bus, const idem_map *map, idem_error *error);

/* The store's `list_recoverable`, on a connection of `pool`. */
idem_status idem_recoverables_visit(idem_pool *pool, idem_record_visitor *visit, void *context,
                                    idem_error *error);

/* Add to `found` an idem_resumable for each record of the bus's and the map's that is not parked.
 */
idem_status idem_resumables_find(const idem_engine *engine, const idem_map *map, idem_pool *pool,
                                 idem_buffer *found, idem_error *error);

/* False, with a notice, if this build or its middleware will not go on with it. */
bool idem_resume(idem_engine *engine, const idem_resumable *resumable);

/* Go on with every such record now, on this thread. `*count` is how many there were. */
IDEM_API idem_status idem_resume_all(idem_bus *bus, const idem_map *map, size_t *count,
                                     idem_error *error);

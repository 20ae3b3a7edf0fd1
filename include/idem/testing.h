/*
 * Faults and time for your own tests, on a bus whose store is `memory:`.
 *
 * Each call returns IDEM_ERR_ARGUMENT on any other store.
 * Threads: any, also from inside a handler.
 */
#ifndef IDEM_TESTING_H
#define IDEM_TESTING_H

#include <idem/map.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Move the store's clock on, so that leases lapse and records expire. */
IDEM_API idem_status idem_testing_advance_clock(idem_bus *bus, uint64_t ms);

/** While `failing`, the store refuses every operation, as an unreachable one would. */
IDEM_API idem_status idem_testing_fail_store(idem_bus *bus, bool failing);

/**
 * Let the next handler run as if its process died before recording: its caller gets the
 * result with `recorded` false, and its key is in progress until the lease has lapsed.
 */
IDEM_API idem_status idem_testing_crash_next(idem_bus *bus);

/**
 * Do now, on this thread and with no back-off, what an idem_recovery would do for `map`. `*count`,
 * which may be NULL, is how many records it went on with. Unlike the others, it works on any store.
 */
IDEM_API idem_status idem_testing_recover(idem_bus *bus, const idem_map *map, size_t *count,
                                          idem_error *error);

#ifdef __cplusplus
}
#endif

#endif

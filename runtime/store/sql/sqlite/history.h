/*
 * Which commands may run in a transaction that holds the work of others.
 *
 * Those others cannot commit until the handler returns, and are undone if it rolls back. So a
 * command earns this with a series of short runs, and loses it by one that is slow or rolls back.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { IDEM_SQLITE_HISTORIES = 512 };

typedef struct idem_sqlite_history {
    uint64_t name_hash; /* 0: unused */
    int64_t runs_alone; /* left, before it may share */
} idem_sqlite_history;

/* The entry for `name` in `all`, which starts zeroed. NULL, which never shares, if that is full. */
idem_sqlite_history *idem_sqlite_history_of(idem_sqlite_history all[static IDEM_SQLITE_HISTORIES],
                                            const char *name);

void idem_sqlite_history_add(idem_sqlite_history *history, int64_t run_ms, bool broken);
bool idem_sqlite_may_share(const idem_sqlite_history *history);

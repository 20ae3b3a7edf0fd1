#include "store/sql/sqlite/history.h"

#include "base/common.h"
#include "store/sql/table.h"

enum {
    SHORT_RUN_MS = 10,
    RUNS_ALONE_AT_FIRST = 8,
    RUNS_ALONE_PER_SLOW_MS = 10, /* so that a thread that was only preempted is soon forgiven */
    RUNS_ALONE_AFTER_ROLLBACK = 100000,
};

idem_sqlite_history *idem_sqlite_history_of(idem_sqlite_history all[static IDEM_SQLITE_HISTORIES],
                                            const char *name)
{
    const uint64_t hash = (uint64_t)idem_sql_lock_number(name ? name : "", &(idem_digest){ 0 });
    for (size_t i = 0; i < IDEM_SQLITE_HISTORIES; i++) {
        idem_sqlite_history *const history = &all[(hash + i) % IDEM_SQLITE_HISTORIES];
        if (history->name_hash == 0)
            *history = (idem_sqlite_history){ hash, RUNS_ALONE_AT_FIRST };
        if (history->name_hash == hash)
            return history;
    }
    return NULL;
}

void idem_sqlite_history_add(idem_sqlite_history *history, int64_t run_ms, bool broken)
{
    const int64_t for_slowness = idem_max(0, run_ms - SHORT_RUN_MS) * RUNS_ALONE_PER_SLOW_MS;
    if (history)
        history->runs_alone =
            idem_max(history->runs_alone - 1, broken ? RUNS_ALONE_AFTER_ROLLBACK : for_slowness);
}

bool idem_sqlite_may_share(const idem_sqlite_history *history)
{
    return history && history->runs_alone == 0;
}

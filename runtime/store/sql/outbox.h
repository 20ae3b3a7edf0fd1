/*
 * What the SQL stores' outboxes share. One index has a namespace's rows by `queue` and `position`.
 * The queue of a ready row is 0, and that of a held row is its key.
 */
#pragma once

#include "store/sql/table.h"

#include <idem/events.h>

/* The columns of a page. */
enum {
    IDEM_OUTBOX_POSITION,
    IDEM_OUTBOX_KEY,
    IDEM_OUTBOX_TOKEN,
    IDEM_OUTBOX_AGE,
    IDEM_OUTBOX_BLOCKED,
    IDEM_OUTBOX_JOINED, /* the application made its commit, and may not have waited for the disk */
    IDEM_OUTBOX_CAUSE,
    IDEM_OUTBOX_MESSAGE,
};

/* Forget the last answer, and make room for the next. False if memory runs out. */
bool idem_sql_page_clear(idem_outbox_page *page);

/* Add a row, with a copy of its bytes. False if memory runs out. */
bool idem_sql_page_add(idem_outbox_page *page, idem_outbox_row row, idem_bytes cause,
                       size_t *page_bytes);

static inline int64_t idem_sql_queue(const idem_outbox_page *page, const idem_outbox_row *row)
{
    return page->held ? row->key : 0;
}

/*
 * A turn is a lock on each second of the clock from now until it runs out. So it ends with a dead
 * process's locks, a hung one's soon keep nobody out, and nothing is written. This is the lock for
 * second 0, and the number of seconds after the present one.
 */
int64_t idem_sql_turn_lock(const char *table, const idem_outbox_page *page);

static inline int64_t idem_sql_turn_seconds(const idem_outbox_page *page)
{
    return (int64_t)(page->turn_ms + 999) / 1000;
}

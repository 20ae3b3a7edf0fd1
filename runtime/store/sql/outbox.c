#include "store/sql/outbox.h"

#include "base/arena.h"

bool idem_sql_page_clear(idem_outbox_page *page)
{
    page->count = 0;
    page->more = page->busy = false;
    page->rows = idem_arena_take(page->memory, page->limit * sizeof *page->rows);
    return page->rows != NULL;
}

bool idem_sql_page_add(idem_outbox_page *page, idem_outbox_row row, idem_bytes cause,
                       size_t *page_bytes)
{
    row.name_space = page->name_space;
    row.cause = idem_arena_copy(page->memory, cause.data, cause.size);
    row.message.data =
        (const unsigned char *)idem_arena_copy(page->memory, row.message.data, row.message.size);
    page->rows[page->count++] = row;
    *page_bytes += row.message.size;
    page->more = page->count == page->limit || *page_bytes >= IDEM_SQL_PAGE_BYTES;
    return row.cause && row.message.data;
}

int64_t idem_sql_turn_lock(const char *table, const idem_outbox_page *page)
{
    idem_digest id = { "idem: turn" };
    for (size_t i = 0; i < sizeof page->name_space; i++)
        id.bytes[11 + i] = (unsigned char)(page->name_space >> (8 * i));
    id.bytes[10] = page->held;
    return idem_sql_lock_number(table, &id);
}

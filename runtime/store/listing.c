#include "store/listing.h"

#include <string.h>

typedef struct idem_listed {
    struct idem_listed *next;
    idem_digest id;
    idem_record record;
} idem_listed;

bool idem_listing_shows(bool recoverable_only, const idem_record *record, int64_t now_ms)
{
    return record->state != IDEM_RECORD_DONE && record->expires_at_ms > now_ms &&
           (!recoverable_only || idem_record_is_recoverable(record));
}

void idem_listing_add(idem_listing *listing, const idem_digest *id, const idem_record *record)
{
    if (!idem_listing_shows(listing->recoverable_only, record, listing->now_ms))
        return;
    idem_arena *const memory = &listing->memory;
    const size_t size = listing->recoverable_only ? IDEM_DETAILS_HEAD_SIZE : record->outcome.size;
    const char *const name = idem_arena_copy(memory, record->name, strlen(record->name));
    const char *const details = idem_arena_copy(memory, record->outcome.data, size);
    idem_listed *const copy = idem_arena_alloc(memory, sizeof *copy);
    if (!name || !details || !copy) {
        listing->failed = true;
        return;
    }
    *copy = (idem_listed){ listing->records, *id, *record };
    copy->record.name = name;
    copy->record.outcome = (idem_bytes){ (const unsigned char *)details, size };
    listing->records = copy;
    listing->bytes += size;
}

bool idem_listing_visit(idem_listing *listing, idem_record_visitor *visit, void *context)
{
    bool go_on = !listing->failed;
    for (const idem_listed *each = listing->records; each && go_on; each = each->next)
        go_on = visit(context, &each->id, &each->record, listing->now_ms);
    idem_arena_free(&listing->memory);
    listing->records = NULL;
    return go_on;
}

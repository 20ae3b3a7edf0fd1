/* Copies of some unfinished records, so that a store holds no lock while they are visited. */
#pragma once

#include "base/arena.h"

#include <idem/store.h>

typedef struct idem_listing {
    bool recoverable_only; /* as for `list_recoverable` */
    int64_t now_ms;
    size_t bytes; /* of the details so far */
    bool failed;  /* for lack of memory */
    idem_arena memory;
    struct idem_listed *records;
} idem_listing;

bool idem_listing_shows(bool recoverable_only, const idem_record *record, int64_t now_ms);

/* Copy `record`, if the listing is to show it. */
void idem_listing_add(idem_listing *listing, const idem_digest *id, const idem_record *record);

/* Visit the copies, and free them. False if the visitor stopped, or the listing has failed. */
bool idem_listing_visit(idem_listing *listing, idem_record_visitor *visit, void *context);

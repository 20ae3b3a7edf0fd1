/* What a bus has counted for each stored name. Any thread may use it, and none waits for another.
 */
#pragma once

#include "base/hashtable.h"
#include "bus/histogram.h"
#include "bus/stripe.h"

#include <idem/events.h>

#include <stdalign.h>

enum { IDEM_TALLIES_MAX = 1024, IDEM_TALLY_SLOTS = 2 * IDEM_TALLIES_MAX };

typedef struct idem_tally {
    const char *name;
    size_t place; /* its own number, up to IDEM_TALLY_SLOTS; 0 for the nameless */
    atomic_bool is_consumer;
    struct {
        alignas(IDEM_STRIPE_ALIGNMENT) _Atomic uint64_t notices[IDEM_NOTICE_KINDS];
        _Atomic uint64_t reports[IDEM_REPORT_KINDS];
        idem_histogram runs;
    } stripes[IDEM_STRIPE_COUNT];
} idem_tally;

/* Zeroed, it has counted nothing. */
typedef struct idem_tallies {
    idem_tally nameless; /* also for names past the limit; its `name` is NULL */
    atomic_size_t count;
    idem_tally *_Atomic by_text[IDEM_TALLY_SLOTS];
    idem_tally
        *_Atomic by_address[IDEM_TALLY_SLOTS]; /* a cache, as a name's memory may be reused */
} idem_tallies;

/* The slow path of idem_tally_of(). */
idem_tally *idem_tally_find(idem_tallies *tallies, const char *name, idem_tally *_Atomic *cached);

/* Never NULL. The name is copied. */
static inline idem_tally *idem_tally_of(idem_tallies *tallies, const char *name)
{
    const size_t slot = idem_hashtable_mix((uintptr_t)name, IDEM_HASHTABLE_SEED) % IDEM_TALLY_SLOTS;
    idem_tally *_Atomic *const cached = &tallies->by_address[slot];
    idem_tally *const tally = atomic_load_explicit(cached, memory_order_acquire);
    return tally && strcmp(tally->name, name) == 0 ? tally : idem_tally_find(tallies, name, cached);
}

/* The tally at or after `*place`, which starts at 0 and is moved past it; or NULL. */
const idem_tally *idem_tally_next(const idem_tallies *tallies, size_t *place);

uint64_t idem_tally_notices(const idem_tally *tally, idem_notice_kind kind);

void idem_tallies_free(idem_tallies *tallies);

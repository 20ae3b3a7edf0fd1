#include "bus/tally.h"

#include <stdlib.h>

static idem_tally *new_tally(const char *name, size_t place)
{
    const size_t size = strlen(name) + 1;
    const size_t whole =
        (sizeof(idem_tally) + size + alignof(idem_tally) - 1) & -alignof(idem_tally);
    idem_tally *const tally = aligned_alloc(alignof(idem_tally), whole);
    if (tally)
        *tally = (idem_tally){ .name = memcpy(tally + 1, name, size), .place = place };
    return tally;
}

static idem_tally *find_or_add(idem_tallies *tallies, const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = idem_hashtable_mix(hash + (unsigned char)*at, IDEM_HASHTABLE_SEED);
    for (size_t i = 0; *name && i < IDEM_TALLY_SLOTS; i++) {
        const size_t place = (hash + i) % IDEM_TALLY_SLOTS;
        idem_tally *_Atomic *const slot = &tallies->by_text[place];
        idem_tally *held = *slot;
        if (!held) {
            idem_tally *const added =
                tallies->count < IDEM_TALLIES_MAX ? new_tally(name, place + 1) : NULL;
            if (!added)
                break;
            if (atomic_compare_exchange_strong(slot, &held, added)) {
                tallies->count++;
                return added;
            }
            free(added);
        }
        if (strcmp(held->name, name) == 0)
            return held;
    }
    return &tallies->nameless;
}

idem_tally *idem_tally_find(idem_tallies *tallies, const char *name, idem_tally *_Atomic *cached)
{
    idem_tally *const tally = find_or_add(tallies, name);
    if (tally->name)
        atomic_store_explicit(cached, tally, memory_order_release);
    return tally;
}

const idem_tally *idem_tally_next(const idem_tallies *tallies, size_t *place)
{
    while (*place < IDEM_TALLY_SLOTS) {
        const idem_tally *const tally = tallies->by_text[(*place)++];
        if (tally)
            return tally;
    }
    return (*place)++ == IDEM_TALLY_SLOTS ? &tallies->nameless : NULL;
}

uint64_t idem_tally_notices(const idem_tally *tally, idem_notice_kind kind)
{
    uint64_t count = 0;
    for (size_t stripe = 0; stripe < IDEM_STRIPE_COUNT; stripe++)
        count += tally->stripes[stripe].notices[kind];
    return count;
}

void idem_tallies_free(idem_tallies *tallies)
{
    for (size_t i = 0; i < IDEM_TALLY_SLOTS; i++)
        free(tallies->by_text[i]);
}

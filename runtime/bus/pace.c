#include "bus/pace.h"

#include "base/common.h"
#include "base/hashtable.h"

enum { PROBES_MAX = 8 };

idem_pace *idem_pace_of(idem_paces *paces, const char *name)
{
    const size_t count = sizeof paces->handlers / sizeof *paces->handlers;
    const size_t first = idem_hashtable_mix((uintptr_t)name, IDEM_HASHTABLE_SEED) % count;
    for (size_t i = first; i < first + PROBES_MAX; i++) {
        idem_pace *const pace = &paces->handlers[i % count];
        const char *held = pace->name;
        if (held == name || (!held && atomic_compare_exchange_strong(&pace->name, &held, name)))
            return pace;
    }
    return &paces->handlers[first]; /* so many kinds have to share */
}

static int64_t smooth(int64_t average, int64_t sample)
{
    return (3 * average + sample) / 4 + 1;
}

/* One slow run is believed at once. Quick ones have to earn it, in about twenty. */
void idem_pace_note_run(idem_pace *pace, int64_t run_ns)
{
    atomic_store_explicit(&pace->run_ns,
                          run_ns >= IDEM_HORIZON_NS_MAX ? IDEM_HORIZON_NS_MAX + 1
                                                        : smooth(idem_pace_run_ns(pace), run_ns),
                          memory_order_relaxed);
}

void idem_paces_note_round_trip(idem_paces *paces, int64_t round_trip_ns)
{
    const int64_t average = paces->round_trip_ns;
    atomic_store_explicit(&paces->round_trip_ns,
                          average ? smooth(average, round_trip_ns) : round_trip_ns,
                          memory_order_relaxed);
}

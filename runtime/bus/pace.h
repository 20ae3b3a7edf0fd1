/* How long handlers and round trips take on a bus, which decides how far it claims ahead. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * However far away the store is, claims reach no further ahead than this. A crash leaves in doubt
 * the handlers that fit into twice this time: those claimed ahead, and those not yet recorded.
 */
enum { IDEM_HORIZON_NS_MAX = 1000 * 1000 };

/* One kind of handler. */
typedef struct idem_pace {
    _Atomic(const char *) name;
    _Atomic int64_t run_ns; /* 0: none has run */
} idem_pace;

/* These are estimates, so threads update them without order. Zeroed, they know nothing. */
typedef struct idem_paces {
    _Atomic int64_t round_trip_ns;
    atomic_bool peeking_pays; /* the last claim found an outcome or a fault, and no run */
    idem_pace handlers[1024];
} idem_paces;

idem_pace *idem_pace_of(idem_paces *paces, const char *name);

/* A handler that has never run counts as slow, so claims begin with one. */
static inline int64_t idem_pace_run_ns(const idem_pace *pace)
{
    const int64_t run_ns = atomic_load_explicit(&pace->run_ns, memory_order_relaxed);
    return run_ns ? run_ns : IDEM_HORIZON_NS_MAX;
}

void idem_pace_note_run(idem_pace *pace, int64_t run_ns);
void idem_paces_note_round_trip(idem_paces *paces, int64_t round_trip_ns);

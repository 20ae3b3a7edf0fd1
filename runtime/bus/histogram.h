/* Durations, counted in buckets. Each stripe of threads has its own histogram. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Each bucket's upper bound, in microseconds. One more bucket holds the rest. */
#define IDEM_BUCKET_BOUNDS_US \
    { \
        25, 100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, \
            2500000, 5000000, 10000000, 30000000 \
    }

enum { IDEM_BUCKET_BOUNDS = sizeof(int64_t[]) IDEM_BUCKET_BOUNDS_US / sizeof(int64_t) };

typedef struct idem_histogram {
    _Atomic uint64_t sum_ns;
    _Atomic uint64_t counts[IDEM_BUCKET_BOUNDS + 1];
} idem_histogram;

static inline void idem_histogram_add(idem_histogram *histogram, int64_t duration_ns)
{
    static const int64_t bounds_us[] = IDEM_BUCKET_BOUNDS_US;
    size_t bucket = 0;
    while (bucket < IDEM_BUCKET_BOUNDS && duration_ns > 1000 * bounds_us[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum_ns, (uint64_t)duration_ns, memory_order_relaxed);
}

/* Measures contenders side by side, so that only their ratios need be trusted. */
#pragma once

#include <stddef.h>

double bench_seconds(void);

/* Keep this thread, and what it starts later, on one core; -1 allows them all again. */
void bench_pin(int core);

/* The number that follows `label`, which must be in `text`. */
double bench_number_after(const char *text, const char *label);

/* The kind of store that with-store started, for a heading. */
const char *bench_store_name(void);

typedef struct bench_contender {
    const char *name;
    double (*round)(void *context); /* does one round of work and returns its figure */
    void *context;
} bench_contender;

/*
 * Run the contenders in turn, `rounds` times over. Print each one's median, and the ratio of the
 * first one's to each other's. The list ends with an entry that has no name.
 */
void bench_compare(const char *work, const char *unit, int rounds,
                   const bench_contender contenders[]);

/* The value at `fraction` (0.5: the median) of `values`, which are left sorted. */
double bench_percentile(double *values, size_t count, double fraction);

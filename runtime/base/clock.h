/* This process's clock, for timeouts. Leases and TTLs run on the store's. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t idem_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t idem_now_ms(void)
{
    return idem_now_ns() / 1000000;
}

/* Several times cheaper, and up to 10 ms behind. */
static inline int64_t idem_rough_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Unix time, which may leap: for timestamps, never for timeouts. */
static inline int64_t idem_wall_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline struct timespec idem_timespec(int64_t ms)
{
    return (struct timespec){ .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
}

/* The shorter of two of poll()'s timeouts, where -1 is never. */
static inline int idem_sooner_ms(int a_ms, int b_ms)
{
    return a_ms < 0 || (b_ms >= 0 && b_ms < a_ms) ? b_ms : a_ms;
}

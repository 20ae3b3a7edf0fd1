/* Small things that C lacks. */
#pragma once

#include <idem/idem.h>

#include <string.h>

/* The struct whose `member` is at `pointer`. */
#define IDEM_HOLDER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline int64_t idem_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t idem_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline bool idem_digest_equal(const idem_digest *a, const idem_digest *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

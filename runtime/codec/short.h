/* memcpy() and memcmp() for names and short text, where the call would cost more than the work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Two pieces of a fixed width, which may overlap, cover any size up to twice that width. */
static inline void idem_copy_ends(unsigned char *to, const unsigned char *from, size_t size,
                                  size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

static inline void idem_copy_short(unsigned char *to, const void *from, size_t size)
{
    if (size > 16)
        memcpy(to, from, size);
    else if (size >= 8)
        idem_copy_ends(to, from, size, 8);
    else if (size >= 4)
        idem_copy_ends(to, from, size, 4);
    else if (size >= 2)
        idem_copy_ends(to, from, size, 2);
    else if (size == 1)
        memcpy(to, from, 1);
}

static inline bool idem_same_ends(const unsigned char *left, const unsigned char *right,
                                  size_t size, size_t width)
{
    return memcmp(left, right, width) == 0 &&
           memcmp(left + size - width, right + size - width, width) == 0;
}

static inline bool idem_same_short(const void *left, const void *right, size_t size)
{
    if (size > 16 || size < 2)
        return memcmp(left, right, size) == 0;
    if (size >= 8)
        return idem_same_ends(left, right, size, 8);
    return size >= 4 ? idem_same_ends(left, right, size, 4) : idem_same_ends(left, right, size, 2);
}

/* Bytes as hex digits, bare or in percent-escapes. */
#pragma once

#include "base/ascii.h"

/* Write `2 * size` lower-case digits and a NUL, and return where the NUL is. */
static inline char *idem_hex_write(char *text, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 0xf];
    }
    *text = '\0';
    return text;
}

/* The value of a digit in either case, or -1. */
static inline int idem_hex_value(char c)
{
    const char lower = idem_lower(c);
    return idem_is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* The byte that two digits stand for, or -1. It reads nothing past a NUL. */
static inline int idem_hex_byte(const char *at)
{
    const int high = idem_hex_value(at[0]);
    const int low = high < 0 ? -1 : idem_hex_value(at[1]);
    return low < 0 ? -1 : high * 16 + low;
}

/* The byte that a percent-escape at `at` stands for, or -1 if the `left` bytes start with none. */
static inline int idem_percent_byte(const char *at, size_t left)
{
    return left >= 3 && at[0] == '%' ? idem_hex_byte(at + 1) : -1;
}

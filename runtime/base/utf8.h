/* Strict UTF-8: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include <idem/idem.h>

/* Read the character at `at`, where `left` is not 0. Returns its length, or 0 if there is none. */
static inline size_t idem_utf8_read(const unsigned char *at, size_t left, uint32_t *character)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    *character = *at;
    if (*at < 0x80)
        return 1;
    const size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc0 || *at >= 0xf8 || length > left)
        return 0;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0U) != 0x80)
            return 0;
        *character = *character << 6 | (at[i] & 0x3fU);
    }
    const bool surrogate = *character >= 0xd800 && *character < 0xe000;
    return *character < least[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

/* Write a character, in up to four bytes. Returns their end. */
static inline char *idem_utf8_write(char *out, int32_t point)
{
    int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(tail == 0 ? point : 0xff80 >> tail | point >> 6 * tail);
    while (tail-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * tail & 0x3f));
    return out;
}

/* Controls, line separators, and the marks that reorder text around them. */
static inline bool idem_steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static inline bool idem_is_utf8(idem_bytes text)
{
    uint32_t character;
    for (size_t at = 0, length; at < text.size; at += length)
        if (!(length = idem_utf8_read(text.data + at, text.size - at, &character)))
            return false;
    return true;
}

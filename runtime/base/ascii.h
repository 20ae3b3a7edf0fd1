/* Letters and digits as protocols know them. <ctype.h> and strcasecmp() follow the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline char idem_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool idem_is_letter(char c)
{
    return idem_lower(c) >= 'a' && idem_lower(c) <= 'z';
}

static inline bool idem_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Whether two texts agree, but for letter case, to their ends or for `size` bytes. */
static inline bool idem_caseless_equal_n(const char *a, const char *b, size_t size)
{
    for (size_t i = 0; i < size && (a[i] || b[i]); i++)
        if (a[i] != b[i] && idem_lower(a[i]) != idem_lower(b[i]))
            return false;
    return true;
}

static inline bool idem_caseless_equal(const char *a, const char *b)
{
    return idem_caseless_equal_n(a, b, SIZE_MAX);
}

static inline bool idem_caseless_starts(const char *text, const char *prefix)
{
    return idem_caseless_equal_n(text, prefix, strlen(prefix));
}

/* The escapes and numbers of JSON text. */
#pragma once

#include "http/text.h"

static const char idem_json_escape_letters[] = "\"\\/bfnrt";
static const char idem_json_escape_meanings[] = "\"\\/\b\f\n\r\t";

/* Remove the escape that `text` starts with. Returns its UTF-16 unit, or -1. */
static inline int32_t idem_json_take_escape(idem_span *text)
{
    if (text->size < 2 || text->at[0] != '\\')
        return -1;
    if (text->at[1] != 'u') {
        const char *const letter =
            memchr(idem_json_escape_letters, text->at[1], sizeof idem_json_escape_letters - 1);
        *text = idem_span_after(*text, 2);
        return letter ? idem_json_escape_meanings[letter - idem_json_escape_letters] : -1;
    }
    const int high = text->size >= 6 ? idem_hex_byte(text->at + 2) : -1;
    const int low = high >= 0 ? idem_hex_byte(text->at + 4) : -1;
    if (low < 0)
        return -1;
    *text = idem_span_after(*text, 6);
    return high << 8 | low;
}

/* The same, but a pair of surrogates is removed whole, and gives its code point. */
static inline int32_t idem_json_take_escaped_point(idem_span *text)
{
    const int32_t high = idem_json_take_escape(text);
    idem_span rest = *text;
    const int32_t low = high >= 0xd800 && high < 0xdc00 ? idem_json_take_escape(&rest) : -1;
    if (low < 0xdc00 || low >= 0xe000)
        return high;
    *text = rest;
    return 0x10000 + (high - 0xd800) * 0x400 + (low - 0xdc00);
}

static inline bool idem_json_is_surrogate(int32_t point)
{
    return point >= 0xd800 && point < 0xe000;
}

/* Returns the end of what it wrote. */
static inline char *idem_json_write_utf8(char *out, int32_t point)
{
    int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(tail == 0 ? point : 0xff80 >> tail | point >> 6 * tail);
    while (tail-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * tail & 0x3f));
    return out;
}

/* Past one or more digits, or NULL. */
static inline const char *idem_json_skip_digits(const char *at, const char *end)
{
    const char *const start = at;
    while (at < end && idem_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

/* Past the number that starts at `at`, which is before `end`; or NULL. */
static inline const char *idem_json_number_end(const char *at, const char *end)
{
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : idem_json_skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = idem_json_skip_digits(at + 1, end);
    if (at && at < end && idem_lower(*at) == 'e')
        at = idem_json_skip_digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    return at;
}

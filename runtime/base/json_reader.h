/* Reads JSON text in place, a token at a time. Its callers keep track of nesting. */
#pragma once

#include "base/hex.h"
#include "base/utf8.h"

#include <endian.h>

typedef struct idem_json_reader {
    const char *next;
    const char *end;
    const char *fault; /* NULL, or why reading stopped at `next` */
} idem_json_reader;

typedef enum idem_json_token {
    IDEM_JSON_FAULT,
    IDEM_JSON_NULL,
    IDEM_JSON_FALSE,
    IDEM_JSON_TRUE,
    IDEM_JSON_NUMBER,
    IDEM_JSON_STRING, /* these three are only the opening mark */
    IDEM_JSON_ARRAY,
    IDEM_JSON_OBJECT,
} idem_json_token;

static inline bool idem_json_fail(idem_json_reader *json, const char *fault)
{
    json->fault = fault;
    return false;
}

/* Pass over whitespace, and return the character after it; NUL at the end. */
static inline char idem_json_peek(idem_json_reader *json)
{
    const char *at = json->next;
    while (at < json->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    json->next = at;
    return (char)(at < json->end ? *at : '\0');
}

static inline bool idem_json_take(idem_json_reader *json, char mark)
{
    const bool found = idem_json_peek(json) == mark;
    json->next += found;
    return found;
}

static inline bool idem_json_read_end(idem_json_reader *json)
{
    idem_json_peek(json);
    return json->next == json->end || idem_json_fail(json, "there is more after the value");
}

/* Values */

/* Past one or more digits, or NULL. */
static inline const char *idem_json_skip_digits(const char *at, const char *end)
{
    const char *const start = at;
    while (at < end && idem_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

/* Past the number that starts at `at`, or NULL. */
static inline const char *idem_json_number_end(const char *at, const char *end)
{
    at += at < end && *at == '-';
    at = at < end && *at == '0' ? at + 1 : idem_json_skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = idem_json_skip_digits(at + 1, end);
    if (at && at < end && idem_lower(*at) == 'e')
        at = idem_json_skip_digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    return at;
}

/* Past `word`, or NULL. */
static inline const char *idem_json_word_end(const char *at, const char *end, const char *word)
{
    const size_t size = strlen(word);
    return (size_t)(end - at) >= size && memcmp(at, word, size) == 0 ? at + size : NULL;
}

/* Read the token that a value starts with. Its text is from `*start` up to `json->next`. */
static inline idem_json_token idem_json_read_value(idem_json_reader *json, const char **start)
{
    const char first = idem_json_peek(json);
    const char *const at = *start = json->next;
    const char *end;
    idem_json_token token;
    switch (first) {
    case '"':
    case '[':
    case '{':
        json->next++;
        return first == '"' ? IDEM_JSON_STRING : first == '[' ? IDEM_JSON_ARRAY : IDEM_JSON_OBJECT;
    case 'n':
        token = IDEM_JSON_NULL;
        end = idem_json_word_end(at, json->end, "null");
        break;
    case 'f':
        token = IDEM_JSON_FALSE;
        end = idem_json_word_end(at, json->end, "false");
        break;
    case 't':
        token = IDEM_JSON_TRUE;
        end = idem_json_word_end(at, json->end, "true");
        break;
    default:
        token = IDEM_JSON_NUMBER;
        end = idem_json_number_end(at, json->end);
    }
    if (!end) {
        idem_json_fail(json, "a value is expected");
        return IDEM_JSON_FAULT;
    }
    json->next = end;
    return token;
}

/* Arrays and objects. After `count` items, these are false at the closing bracket or a fault. */

static inline bool idem_json_next_item(idem_json_reader *json, size_t count, char closer,
                                       const char *fault)
{
    const char mark = idem_json_peek(json);
    if (mark == closer || (count > 0 && mark == ',')) {
        json->next++;
        return mark == ',';
    }
    return count == 0 || idem_json_fail(json, fault);
}

static inline bool idem_json_next_element(idem_json_reader *json, size_t count)
{
    return idem_json_next_item(json, count, ']', "a comma or a ] is expected");
}

/* This also reads the opening quote of the member's name. */
static inline bool idem_json_next_member(idem_json_reader *json, size_t count)
{
    return idem_json_next_item(json, count, '}', "a comma or a } is expected") &&
           (idem_json_take(json, '"') ||
            idem_json_fail(json, "a name in straight double quotes is expected"));
}

static inline bool idem_json_read_colon(idem_json_reader *json)
{
    return idem_json_take(json, ':') || idem_json_fail(json, "a colon is expected");
}

/* Strings */

static const char idem_json_escape_letters[] = "\"\\/bfnrt";
static const char idem_json_escape_meanings[] = "\"\\/\b\f\n\r\t";

static inline bool idem_json_is_surrogate(int32_t point)
{
    return point >= 0xd800 && point < 0xe000;
}

/* The UTF-16 unit of the escape at `*at`, which is then passed over; or -1. */
static inline int32_t idem_json_take_escape(const char **at, const char *end)
{
    const char *const text = *at;
    if (end - text < 2 || text[0] != '\\')
        return -1;
    if (text[1] != 'u') {
        const char *const letter =
            memchr(idem_json_escape_letters, text[1], sizeof idem_json_escape_letters - 1);
        if (!letter)
            return -1;
        *at += 2;
        return idem_json_escape_meanings[letter - idem_json_escape_letters];
    }
    const int high = end - text >= 6 ? idem_hex_byte(text + 2) : -1;
    const int low = high >= 0 ? idem_hex_byte(text + 4) : -1;
    if (low < 0)
        return -1;
    *at += 6;
    return high << 8 | low;
}

/* The same, but a pair of surrogates is taken whole, and gives its code point. */
static inline int32_t idem_json_take_escaped_point(const char **at, const char *end)
{
    const int32_t high = idem_json_take_escape(at, end);
    const char *rest = *at;
    const int32_t low = high >= 0xd800 && high < 0xdc00 ? idem_json_take_escape(&rest, end) : -1;
    if (low < 0xdc00 || low >= 0xe000)
        return high;
    *at = rest;
    return 0x10000 + (high - 0xd800) * 0x400 + (low - 0xdc00);
}

/* Pass over printable ASCII other than quotes and backslashes, a word at a time. */
static inline const char *idem_json_skip_plain(const char *at, const char *end)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        const uint64_t stops = (word | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
                                ((word ^ '\\' * ones) - ones)) &
                               0x80 * ones;
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/*
 * Within a string, read the text that stands for itself, and then the escape or the closing quote
 * at `*stop`. Returns the escape's code point, which may be a lone surrogate; else -1.
 */
__attribute__((always_inline)) static inline int32_t idem_json_read_run(idem_json_reader *json,
                                                                        const char **stop)
{
    const char *at = json->next;
    const char *const end = json->end;
    for (size_t length = 1; length > 0; at += length) {
        at = idem_json_skip_plain(at, end);
        length =
            at < end && (signed char)*at < 0
                ? idem_utf8_read((const unsigned char *)at, (size_t)(end - at), &(uint32_t){ 0 })
                : 0;
    }
    *stop = at;
    if (at < end && *at == '"') {
        json->next = at + 1;
        return -1;
    }
    const int32_t point = idem_json_take_escaped_point(&at, end);
    json->next = at;
    if (point < 0)
        idem_json_fail(json, at < end && *at == '\\'            ? "JSON has no such escape"
                             : at < end && (signed char)*at < 0 ? "the text is not UTF-8"
                                                                : "the text is not closed, or a "
                                                                  "control character is unescaped");
    return point;
}

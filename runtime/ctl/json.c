#include "ctl/json.h"

#include "codec/reader.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The length of the UTF-8 character at `at`, or 0 if there is none. */
static size_t read_character(const unsigned char *at, size_t left, uint32_t *character)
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

static bool is_utf8(idem_bytes text)
{
    uint32_t character;
    for (size_t at = 0, length; at < text.size; at += length)
        if (!(length = read_character(text.data + at, text.size - at, &character)))
            return false;
    return true;
}

/* Controls, line separators, and the marks that reorder text around them. */
static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static void write_escaped(FILE *out, idem_bytes text, bool quoted)
{
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    size_t written = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t c;
        const size_t length = read_character(text.data + at, text.size - at, &c);
        if (length > 0 && !steers_terminal(c) && !(quoted && (c == '"' || c == '\\'))) {
            at += length;
            continue;
        }
        fwrite_unlocked(text.data + written, 1, at - written, out);
        const char *const known = c < 0x80 ? memchr(plain, (int)c, sizeof plain - 1) : NULL;
        if (known && length > 0)
            fprintf(out, "\\%c", escaped[known - plain]);
        else
            fprintf(out, "\\u%04" PRIx32, length > 0 ? c : 0xfffd);
        written = at += length > 0 ? length : 1;
    }
    fwrite_unlocked(text.data + written, 1, text.size - written, out);
}

static idem_bytes bytes_of(const char *text)
{
    return (idem_bytes){ (const unsigned char *)text, strlen(text) };
}

static void write_string(idem_bytes text)
{
    putchar_unlocked('"');
    write_escaped(stdout, text, true);
    putchar_unlocked('"');
}

void idem_json_readable(FILE *out, const char *text)
{
    write_escaped(out, bytes_of(text), false);
}

void idem_json_string(const char *text)
{
    write_string(bytes_of(text));
}

void idem_json_hex(idem_bytes bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        putchar_unlocked(digits[bytes.data[i] >> 4]);
        putchar_unlocked(digits[bytes.data[i] & 0xfU]);
    }
}

static void write_hex_between(const char *before, idem_bytes bytes, const char *after)
{
    fputs_unlocked(before, stdout);
    idem_json_hex(bytes);
    fputs_unlocked(after, stdout);
}

/* With no more digits than it takes to read back as the same number. */
static void write_real(double real, bool single)
{
    if (!isfinite(real)) {
        printf("{\"$float\":\"%s\"}", isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[32];
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    fputs_unlocked(text, stdout);
}

static void write_integer(const idem_token *token)
{
    if (token->kind == IDEM_TOKEN_NEGATIVE)
        printf("%" PRId64, (int64_t)token->bits);
    else
        printf("%" PRIu64, token->bits);
}

/* Only a custom codec writes a key that is not a name. */
static void write_key(idem_reader *reader)
{
    const idem_reader start = *reader;
    idem_token key = { 0 };
    idem_read_token(reader, &key);
    if (key.kind == IDEM_TOKEN_STR && is_utf8((idem_bytes){ key.data, key.size })) {
        write_string((idem_bytes){ key.data, key.size });
    } else if (key.kind == IDEM_TOKEN_NATURAL || key.kind == IDEM_TOKEN_NEGATIVE) {
        putchar_unlocked('"');
        write_integer(&key);
        putchar_unlocked('"');
    } else {
        *reader = start;
        idem_read_past(reader, IDEM_DEPTH_MAX);
        write_hex_between("\"$msgpack:", (idem_bytes){ start.next, start.left - reader->left },
                          "\"");
    }
    putchar_unlocked(':');
}

static void write_value(idem_reader *reader)
{
    idem_token token = { 0 };
    idem_read_token(reader, &token);
    const bool map = token.kind == IDEM_TOKEN_MAP;
    switch (token.kind) {
    case IDEM_TOKEN_NIL:
        fputs_unlocked("null", stdout);
        break;
    case IDEM_TOKEN_BOOL:
        fputs_unlocked(token.bits ? "true" : "false", stdout);
        break;
    case IDEM_TOKEN_NATURAL:
    case IDEM_TOKEN_NEGATIVE:
        write_integer(&token);
        break;
    case IDEM_TOKEN_FLOAT:
    case IDEM_TOKEN_DOUBLE:
        write_real(token.real, token.kind == IDEM_TOKEN_FLOAT);
        break;
    case IDEM_TOKEN_STR:
    case IDEM_TOKEN_BIN: {
        const idem_bytes bytes = { token.data, token.size };
        if (token.kind == IDEM_TOKEN_STR && is_utf8(bytes))
            write_string(bytes);
        else
            write_hex_between("{\"$hex\":\"", bytes, "\"}");
        break;
    }
    case IDEM_TOKEN_EXT:
        printf("{\"$ext\":%d,", (int8_t)token.data[0]);
        write_hex_between("\"$hex\":\"", (idem_bytes){ token.data + 1, token.size }, "\"}");
        break;
    case IDEM_TOKEN_ARRAY:
    case IDEM_TOKEN_MAP:
        putchar_unlocked(map ? '{' : '[');
        for (size_t i = 0; i < token.size; i++) {
            if (i > 0)
                putchar_unlocked(',');
            if (map)
                write_key(reader);
            write_value(reader);
        }
        putchar_unlocked(map ? '}' : ']');
        break;
    }
}

bool idem_json_is_msgpack(idem_bytes bytes)
{
    idem_reader reader = { bytes.data, bytes.size };
    return idem_read_past(&reader, IDEM_DEPTH_MAX) && reader.left == 0;
}

void idem_json_msgpack(idem_bytes bytes)
{
    write_value(&(idem_reader){ bytes.data, bytes.size });
}

#include "ctl/json.h"

#include "base/hex.h"
#include "base/json.h"
#include "base/real.h"
#include "base/utf8.h"
#include "codec/reader.h"

#include <idem/events.h>

#include <inttypes.h>
#include <math.h>

void idem_json_readable(FILE *out, const char *text)
{
    idem_json_write_bare(out, idem_text(text));
}

void idem_json_hex(idem_bytes bytes)
{
    char digits[3];
    for (size_t i = 0; i < bytes.size; i++) {
        idem_hex_write(digits, &bytes.data[i], 1);
        putchar_unlocked(digits[0]);
        putchar_unlocked(digits[1]);
    }
}

static void write_hex_between(const char *before, idem_bytes bytes, const char *after)
{
    fputs_unlocked(before, stdout);
    idem_json_hex(bytes);
    fputs_unlocked(after, stdout);
}

static void write_real(double real, bool single)
{
    if (!isfinite(real)) {
        printf("{\"$float\":\"%s\"}", isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[IDEM_REAL_TEXT_SIZE];
    idem_real_text(text, real, single);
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
    if (key.kind == IDEM_TOKEN_STR && idem_is_utf8((idem_bytes){ key.data, key.size })) {
        idem_json_write_string(stdout, (idem_bytes){ key.data, key.size });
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
        if (token.kind == IDEM_TOKEN_STR && idem_is_utf8(bytes))
            idem_json_write_string(stdout, bytes);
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

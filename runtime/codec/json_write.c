/* A value into JSON, by way of the msgpack that it is stored as. */
#include "base/arena.h"
#include "base/error.h"
#include "base/hex.h"
#include "base/json.h"
#include "base/real.h"
#include "base/utf8.h"
#include "codec/codec.h"
#include "codec/json.h"
#include "codec/walk.h"

#include <idem/events.h>

#include <openssl/evp.h>

enum { SCRATCH_SEED_SIZE = 1024 };

static inline void put(idem_buffer *out, const char *text)
{
    idem_buffer_append(out, text, strlen(text));
}

static idem_token next_token(idem_reader *reader)
{
    idem_token token = { 0 };
    idem_read_token(reader, &token);
    return token;
}

static idem_bytes bytes_of(const idem_token *token)
{
    return (idem_bytes){ token->data, token->size };
}

static void write_integer(idem_buffer *out, idem_integer integer)
{
    const idem_bytes text = idem_decimal(integer, &(idem_digits){ 0 });
    idem_buffer_append(out, text.data, text.size);
}

/* Without a type */

static void write_hex(idem_buffer *out, const char *before, idem_bytes bytes, const char *after)
{
    put(out, before);
    if (idem_buffer_reserve(out, 2 * bytes.size + 1)) {
        idem_hex_write((char *)out->data + out->size, bytes.data, bytes.size);
        out->size += 2 * bytes.size;
    }
    put(out, after);
}

/* It always has a point or an exponent, and so reads back as a real. */
static void write_real(idem_buffer *out, const idem_token *token)
{
    const char *const name = idem_real_name(token->real);
    if (name) {
        put(out, "{\"$float\":\"");
        put(out, name);
        put(out, "\"}");
        return;
    }
    char text[IDEM_REAL_TEXT_SIZE];
    idem_real_text(text, token->real, token->kind == IDEM_TOKEN_FLOAT);
    put(out, text);
    put(out, strpbrk(text, ".e") ? "" : ".0");
}

/* Only a custom codec writes a key that is not a name. */
static void write_key(idem_buffer *out, idem_reader *reader)
{
    const idem_reader start = *reader;
    const idem_token key = next_token(reader);
    if (key.kind == IDEM_TOKEN_STR && idem_is_utf8(bytes_of(&key))) {
        idem_json_append_string(out, bytes_of(&key));
    } else if (key.kind == IDEM_TOKEN_NATURAL || key.kind == IDEM_TOKEN_NEGATIVE) {
        put(out, "\"");
        write_integer(out, (idem_integer){ key.bits, key.kind == IDEM_TOKEN_NEGATIVE });
        put(out, "\"");
    } else {
        *reader = start;
        idem_read_past(reader, IDEM_DEPTH_MAX);
        write_hex(out, "\"$msgpack:", (idem_bytes){ start.next, start.left - reader->left }, "\"");
    }
    put(out, ":");
}

static void write_untyped(idem_buffer *out, idem_reader *reader, idem_token token)
{
    const bool is_map = token.kind == IDEM_TOKEN_MAP;
    switch (token.kind) {
    case IDEM_TOKEN_NIL:
        put(out, "null");
        break;
    case IDEM_TOKEN_BOOL:
        put(out, token.bits ? "true" : "false");
        break;
    case IDEM_TOKEN_NATURAL:
    case IDEM_TOKEN_NEGATIVE:
        write_integer(out, (idem_integer){ token.bits, token.kind == IDEM_TOKEN_NEGATIVE });
        break;
    case IDEM_TOKEN_FLOAT:
    case IDEM_TOKEN_DOUBLE:
        write_real(out, &token);
        break;
    case IDEM_TOKEN_STR:
    case IDEM_TOKEN_BIN:
        if (token.kind == IDEM_TOKEN_STR && idem_is_utf8(bytes_of(&token)))
            idem_json_append_string(out, bytes_of(&token));
        else
            write_hex(out, "{\"$hex\":\"", bytes_of(&token), "\"}");
        break;
    case IDEM_TOKEN_EXT: {
        const int type = token.data[0] - (token.data[0] > INT8_MAX ? 256 : 0);
        put(out, "{\"$ext\":");
        write_integer(out, (idem_integer){ (uint64_t)type, type < 0 });
        write_hex(out, ",\"$hex\":\"", (idem_bytes){ token.data + 1, token.size }, "\"}");
        break;
    }
    case IDEM_TOKEN_ARRAY:
    case IDEM_TOKEN_MAP:
        put(out, is_map ? "{" : "[");
        for (size_t i = 0; i < token.size; i++) {
            put(out, i > 0 ? "," : "");
            if (is_map)
                write_key(out, reader);
            write_untyped(out, reader, next_token(reader));
        }
        put(out, is_map ? "}" : "]");
        break;
    }
}

void idem_json_write_untyped(idem_bytes packed, idem_buffer *out)
{
    idem_reader reader = { packed.data, packed.size };
    write_untyped(out, &reader, next_token(&reader));
}

/* With the type that it has just been encoded from */

static void write_value(idem_buffer *out, idem_reader *reader, const idem_type *type);

static void write_base64(idem_buffer *out, idem_bytes bytes)
{
    put(out, "\"");
    if (idem_buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 1))
        out->size += (size_t)EVP_EncodeBlock(out->data + out->size, bytes.data, (int)bytes.size);
    put(out, "\"");
}

static void write_members(idem_buffer *out, idem_reader *reader, const idem_type *type,
                          size_t count)
{
    put(out, "{");
    for (const char *comma = ""; count > 0; count--) {
        const idem_token name = next_token(reader);
        const idem_field *const field = idem_find_field(type, bytes_of(&name));
        if (field->is_count) {
            next_token(reader);
            continue;
        }
        put(out, comma);
        comma = ",";
        idem_json_append_string(out, bytes_of(&name));
        put(out, ":");
        write_value(out, reader, field->type);
    }
    put(out, "}");
}

/* What a number is written as, if not as itself; else NULL. */
static const char *name_of(const idem_type *type, const idem_token *number)
{
    if (type->kind == IDEM_KIND_FLOAT)
        return idem_real_name(number->real);
    for (size_t i = 0; type->enumerators && i < type->length; i++)
        if ((uint64_t)type->enumerators[i].value == number->bits)
            return type->enumerators[i].name;
    return NULL;
}

static void write_value(idem_buffer *out, idem_reader *reader, const idem_type *type)
{
    idem_token token = next_token(reader);
    for (; type->kind == IDEM_KIND_OPTIONAL && token.kind != IDEM_TOKEN_NIL; type = type->element)
        if (idem_optional_is_boxed(type))
            token = next_token(reader);

    const char *const name = name_of(type, &token);
    if (name) {
        idem_json_append_string(out, idem_text(name));
    } else if (type->kind == IDEM_KIND_STRUCT || type->kind == IDEM_KIND_UNION) {
        write_members(out, reader, type, token.size);
    } else if (type->kind == IDEM_KIND_ARRAY || type->kind == IDEM_KIND_LIST) {
        put(out, "["); /* a NULL list is an empty one, and the size of nil is 0 */
        for (size_t i = 0; i < token.size; i++) {
            put(out, i > 0 ? "," : "");
            write_value(out, reader, type->element);
        }
        put(out, "]");
    } else if (type->kind == IDEM_KIND_BYTES || type->kind == IDEM_KIND_BLOB) {
        write_base64(out, bytes_of(&token));
    } else if (type->kind != IDEM_KIND_CUSTOM && token.kind == IDEM_TOKEN_STR) {
        idem_json_append_string(out, bytes_of(&token));
    } else {
        write_untyped(out, reader, token);
    }
}

idem_status idem_json_write_result(const idem_type *type, const void *result, idem_buffer *out,
                                   idem_error *error)
{
    alignas(max_align_t) unsigned char seed[SCRATCH_SEED_SIZE];
    idem_arena scratch = idem_arena_seeded(seed, sizeof seed);
    idem_buffer packed = { .arena = &scratch };
    const size_t start = out->size;
    idem_status status = IDEM_OK;
    if (!type)
        put(out, "{}");
    else if ((status = idem_encode(type, result, &packed, error)) == IDEM_OK)
        write_value(out, &(idem_reader){ packed.data, packed.size }, type);
    idem_arena_free(&scratch);
    if (!out->failed)
        return status;
    out->size = start;
    return idem_error_no_memory(error);
}

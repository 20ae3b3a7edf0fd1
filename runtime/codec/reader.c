#include "codec/reader.h"

#include "base/arena.h"

#include <endian.h>
#include <msgpack.h>
#include <string.h>

static inline bool take(idem_reader *reader, size_t size, const unsigned char **data)
{
    if (size > reader->left)
        return false;
    *data = reader->next;
    reader->next += size;
    reader->left -= size;
    return true;
}

static inline bool take_number(idem_reader *reader, size_t width, uint64_t *number)
{
    const unsigned char *data;
    if (!take(reader, width, &data))
        return false;
    uint64_t big_endian = 0;
    memcpy(&big_endian, data, width);
    *number = be64toh(big_endian) >> (64 - 8 * width);
    return true;
}

static inline bool immediate(idem_token *token, idem_token_kind kind, uint64_t bits)
{
    token->kind = kind;
    token->bits = bits;
    return true;
}

static inline bool natural(idem_reader *reader, idem_token *token, size_t width)
{
    token->kind = IDEM_TOKEN_NATURAL;
    return take_number(reader, width, &token->bits);
}

static inline bool integer(idem_reader *reader, idem_token *token, size_t width)
{
    if (!natural(reader, token, width))
        return false;
    const uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return !(token->bits & sign) || immediate(token, IDEM_TOKEN_NEGATIVE, token->bits | -sign);
}

static inline bool real(idem_reader *reader, idem_token *token, size_t width)
{
    if (!take_number(reader, width, &token->bits))
        return false;
    token->kind = width == sizeof(double) ? IDEM_TOKEN_DOUBLE : IDEM_TOKEN_FLOAT;
    if (token->kind == IDEM_TOKEN_FLOAT) {
        const union {
            uint32_t bits;
            float real;
        } single = { .bits = (uint32_t)token->bits };
        token->real = single.real;
    }
    return true;
}

static inline bool sized(idem_reader *reader, idem_token *token, idem_token_kind kind, size_t size)
{
    token->kind = kind;
    token->size = size;
    if (size > reader->left)
        return false;
    return kind >= IDEM_TOKEN_ARRAY || take(reader, size + (kind == IDEM_TOKEN_EXT), &token->data);
}

static inline bool prefixed(idem_reader *reader, idem_token *token, idem_token_kind kind,
                            size_t width)
{
    uint64_t size;
    return take_number(reader, width, &size) && sized(reader, token, kind, (size_t)size);
}

bool idem_read_any_token(idem_reader *reader, idem_token *token)
{
    if (reader->left == 0)
        return false;
    const unsigned lead = *reader->next++;
    reader->left--;
    if (lead < 0x80)
        return immediate(token, IDEM_TOKEN_NATURAL, lead);
    if (lead < 0xa0)
        return sized(reader, token, lead < 0x90 ? IDEM_TOKEN_MAP : IDEM_TOKEN_ARRAY, lead & 0x0f);
    if (lead < 0xc0)
        return sized(reader, token, IDEM_TOKEN_STR, lead & 0x1f);
    if (lead >= 0xe0)
        return immediate(token, IDEM_TOKEN_NEGATIVE, lead - UINT64_C(0x100));

    /* clang-format off */
    switch (lead) {
    case 0xc0: return immediate(token, IDEM_TOKEN_NIL, 0);
    case 0xc2: return immediate(token, IDEM_TOKEN_BOOL, false);
    case 0xc3: return immediate(token, IDEM_TOKEN_BOOL, true);
    case 0xc4: return prefixed(reader, token, IDEM_TOKEN_BIN, 1);
    case 0xc5: return prefixed(reader, token, IDEM_TOKEN_BIN, 2);
    case 0xc6: return prefixed(reader, token, IDEM_TOKEN_BIN, 4);
    case 0xc7: return prefixed(reader, token, IDEM_TOKEN_EXT, 1);
    case 0xc8: return prefixed(reader, token, IDEM_TOKEN_EXT, 2);
    case 0xc9: return prefixed(reader, token, IDEM_TOKEN_EXT, 4);
    case 0xca: return real(reader, token, 4);
    case 0xcb: return real(reader, token, 8);
    case 0xcc: return natural(reader, token, 1);
    case 0xcd: return natural(reader, token, 2);
    case 0xce: return natural(reader, token, 4);
    case 0xcf: return natural(reader, token, 8);
    case 0xd0: return integer(reader, token, 1);
    case 0xd1: return integer(reader, token, 2);
    case 0xd2: return integer(reader, token, 4);
    case 0xd3: return integer(reader, token, 8);
    case 0xd4: return sized(reader, token, IDEM_TOKEN_EXT, 1);
    case 0xd5: return sized(reader, token, IDEM_TOKEN_EXT, 2);
    case 0xd6: return sized(reader, token, IDEM_TOKEN_EXT, 4);
    case 0xd7: return sized(reader, token, IDEM_TOKEN_EXT, 8);
    case 0xd8: return sized(reader, token, IDEM_TOKEN_EXT, 16);
    case 0xd9: return prefixed(reader, token, IDEM_TOKEN_STR, 1);
    case 0xda: return prefixed(reader, token, IDEM_TOKEN_STR, 2);
    case 0xdb: return prefixed(reader, token, IDEM_TOKEN_STR, 4);
    case 0xdc: return prefixed(reader, token, IDEM_TOKEN_ARRAY, 2);
    case 0xdd: return prefixed(reader, token, IDEM_TOKEN_ARRAY, 4);
    case 0xde: return prefixed(reader, token, IDEM_TOKEN_MAP, 2);
    case 0xdf: return prefixed(reader, token, IDEM_TOKEN_MAP, 4);
    default: return false;
    }
    /* clang-format on */
}

bool idem_read_past(idem_reader *reader, unsigned levels)
{
    idem_token token;
    if (!idem_read_token(reader, &token))
        return false;
    if (token.kind < IDEM_TOKEN_ARRAY)
        return true;
    if (levels == 0)
        return false;
    for (size_t left = token.kind == IDEM_TOKEN_MAP ? 2 * token.size : token.size; left > 0; left--)
        if (!idem_read_past(reader, levels - 1))
            return false;
    return true;
}

static void *take_items(idem_arena *memory, size_t count, size_t size)
{
    return count <= SIZE_MAX / size ? idem_arena_take(memory, count * size) : NULL;
}

static bool read_elements(idem_reader *reader, msgpack_object_array *array, idem_arena *memory)
{
    array->ptr = take_items(memory, array->size, sizeof *array->ptr);
    bool read = array->ptr != NULL;
    for (size_t i = 0; read && i < array->size; i++)
        read = idem_read_object(reader, &array->ptr[i], memory);
    return read;
}

static bool read_pairs(idem_reader *reader, msgpack_object_map *map, idem_arena *memory)
{
    map->ptr = take_items(memory, map->size, sizeof *map->ptr);
    bool read = map->ptr != NULL;
    for (size_t i = 0; read && i < map->size; i++)
        read = idem_read_object(reader, &map->ptr[i].key, memory) &&
               idem_read_object(reader, &map->ptr[i].val, memory);
    return read;
}

bool idem_read_object(idem_reader *reader, msgpack_object *object, idem_arena *memory)
{
    static const msgpack_object_type types[] = {
        [IDEM_TOKEN_NIL] = MSGPACK_OBJECT_NIL,
        [IDEM_TOKEN_BOOL] = MSGPACK_OBJECT_BOOLEAN,
        [IDEM_TOKEN_NATURAL] = MSGPACK_OBJECT_POSITIVE_INTEGER,
        [IDEM_TOKEN_NEGATIVE] = MSGPACK_OBJECT_NEGATIVE_INTEGER,
        [IDEM_TOKEN_FLOAT] = MSGPACK_OBJECT_FLOAT32,
        [IDEM_TOKEN_DOUBLE] = MSGPACK_OBJECT_FLOAT64,
        [IDEM_TOKEN_STR] = MSGPACK_OBJECT_STR,
        [IDEM_TOKEN_BIN] = MSGPACK_OBJECT_BIN,
        [IDEM_TOKEN_EXT] = MSGPACK_OBJECT_EXT,
        [IDEM_TOKEN_ARRAY] = MSGPACK_OBJECT_ARRAY,
        [IDEM_TOKEN_MAP] = MSGPACK_OBJECT_MAP,
    };
    idem_token token = { 0 };
    if (!idem_read_token(reader, &token))
        return false;
    const uint32_t size = (uint32_t)token.size;
    const char *const data = (const char *)token.data;

    *object = (msgpack_object){ .type = types[token.kind] };
    switch (token.kind) {
    case IDEM_TOKEN_BOOL:
        object->via.boolean = token.bits;
        return true;
    case IDEM_TOKEN_STR:
        object->via.str = (msgpack_object_str){ size, data };
        return true;
    case IDEM_TOKEN_BIN:
        object->via.bin = (msgpack_object_bin){ size, data };
        return true;
    case IDEM_TOKEN_EXT:
        object->via.ext = (msgpack_object_ext){ (int8_t)data[0], size, data + 1 };
        return true;
    case IDEM_TOKEN_ARRAY:
        object->via.array.size = size;
        return read_elements(reader, &object->via.array, memory);
    case IDEM_TOKEN_MAP:
        object->via.map.size = size;
        return read_pairs(reader, &object->via.map, memory);
    default: /* both unions hold a number's bits in the same way */
        object->via.u64 = token.bits;
        return true;
    }
}

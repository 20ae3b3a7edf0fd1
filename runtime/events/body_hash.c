#include "events/body_hash.h"

#include "codec/reader.h"

#include <endian.h>
#include <string.h>

typedef enum hash_seed { NATURAL = 1, NEGATIVE, REAL, TEXT, ARRAY, ENTRY } hash_seed;

/* For a given state, each word gives a different result. */
static uint64_t mix(uint64_t state, uint64_t word)
{
    uint64_t mixed = (state + 1) * UINT64_C(0x9e3779b97f4a7c15) ^ word;
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static uint64_t of_number(hash_seed seed, uint64_t bits)
{
    return bits == 0 ? 0 : mix(seed, bits);
}

/* Some encoders write 2.0 as an integer. */
static uint64_t of_real(double real)
{
    if (real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real)
        return of_number(real < 0 ? NEGATIVE : NATURAL, (uint64_t)(int64_t)real);
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return of_number(REAL, bits);
}

static uint64_t of_text(const unsigned char *data, size_t size)
{
    uint64_t state = of_number(TEXT, size);
    uint64_t word;
    for (; size >= sizeof word; data += sizeof word, size -= sizeof word) {
        memcpy(&word, data, sizeof word);
        state = mix(state, le64toh(word));
    }
    word = 0;
    for (size_t i = 0; i < size; i++)
        word |= (uint64_t)data[i] << 8 * i;
    return size > 0 ? mix(state, word) : state;
}

static uint64_t of_value(idem_reader *reader)
{
    idem_token token;
    if (!idem_read_token(reader, &token))
        return 0;
    uint64_t state = 0;
    switch (token.kind) {
    case IDEM_TOKEN_NIL:
        break;
    case IDEM_TOKEN_BOOL:
    case IDEM_TOKEN_NATURAL:
        return of_number(NATURAL, token.bits);
    case IDEM_TOKEN_NEGATIVE:
        return of_number(NEGATIVE, token.bits);
    case IDEM_TOKEN_FLOAT:
    case IDEM_TOKEN_DOUBLE:
        return of_real(token.real);
    case IDEM_TOKEN_STR:
    case IDEM_TOKEN_BIN:
    case IDEM_TOKEN_EXT:
        return of_text(token.data, token.size);
    case IDEM_TOKEN_ARRAY:
        state = of_number(ARRAY, token.size);
        for (size_t i = 0; i < token.size; i++)
            state = mix(state, of_value(reader));
        break;
    case IDEM_TOKEN_MAP:
        for (size_t i = 0; i < token.size; i++) {
            const uint64_t key = of_value(reader);
            const uint64_t value = of_value(reader);
            state += value == 0 ? 0 : mix(mix(ENTRY, key), value);
        }
        break;
    }
    return state;
}

uint64_t idem_body_hash(idem_bytes msgpack)
{
    idem_reader reader = { msgpack.data, msgpack.size };
    return of_value(&reader);
}

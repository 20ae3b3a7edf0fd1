/* Numbers and pointers in a user's struct, at any alignment. */
#pragma once

#include "codec/reader.h"

#include <idem/map.h>

#include <string.h>

#define IDEM_LOAD(type, at) (*(type *)memcpy(&(type){ 0 }, at, sizeof(type)))
#define IDEM_STORE(type, at, value) memcpy(at, &(type){ (type)(value) }, sizeof(type))

/* A bool or an integer, sign-extended. */
static inline uint64_t idem_load_integer(const idem_type *type, const unsigned char *at)
{
    const bool is_signed = type->kind == IDEM_KIND_INT;
    switch (type->size) {
    case 8:
        return IDEM_LOAD(uint64_t, at);
    case 4:
        return is_signed ? (uint64_t)IDEM_LOAD(int32_t, at) : IDEM_LOAD(uint32_t, at);
    case 2:
        return is_signed ? (uint64_t)IDEM_LOAD(int16_t, at) : IDEM_LOAD(uint16_t, at);
    default:
        return is_signed ? (uint64_t)IDEM_LOAD(int8_t, at) : *at;
    }
}

static inline double idem_load_real(const idem_type *type, const unsigned char *at)
{
    return type->size == sizeof(float) ? IDEM_LOAD(float, at) : IDEM_LOAD(double, at);
}

static inline const unsigned char *idem_load_pointer(const unsigned char *at)
{
    return IDEM_LOAD(const unsigned char *, at);
}

/* The same as idem_load_integer(), for a field that may be a bit-field. */
static inline uint64_t idem_load_field(const idem_field *field, const unsigned char *holder)
{
    return field->bits ? field->bits->get(holder)
                       : idem_load_integer(field->type, holder + field->offset);
}

/* An integer of either sign. */
typedef struct idem_integer {
    uint64_t bits;
    bool negative;
} idem_integer;

static inline idem_integer idem_integer_of(const idem_type *type, uint64_t bits)
{
    if (type->kind == IDEM_KIND_BOOL)
        return (idem_integer){ bits != 0, false };
    return (idem_integer){ bits, type->kind == IDEM_KIND_INT && bits > INT64_MAX };
}

/* The least value of a signed type is the complement of this. */
static inline uint64_t idem_integer_max(const idem_type *type)
{
    const size_t width = type->kind == IDEM_KIND_BOOL ? 1
                         : type->width                ? type->width
                                                      : 8 * type->size;
    return UINT64_MAX >> (64 - width) >> (type->kind == IDEM_KIND_INT);
}

/* Whether `real` is exactly an integer of 64 bits, and which. */
bool idem_real_is_integer(double real, idem_integer *integer);

static inline bool idem_token_is_integer(const idem_token *token, idem_integer *integer)
{
    if (token->kind == IDEM_TOKEN_FLOAT || token->kind == IDEM_TOKEN_DOUBLE)
        return idem_real_is_integer(token->real, integer);
    *integer = (idem_integer){ token->bits, token->kind == IDEM_TOKEN_NEGATIVE };
    return token->kind >= IDEM_TOKEN_BOOL && token->kind <= IDEM_TOKEN_NEGATIVE;
}

/* What JSON calls a real that is not finite, or NULL; and the reverse. */
const char *idem_real_name(double real);
bool idem_real_from_name(idem_bytes name, double *real);

/* Each of these is false if the place cannot hold the value exactly. */

static inline bool idem_store_integer(const idem_type *type, unsigned char *at, idem_integer value)
{
    switch (type->size) {
    case 8:
        IDEM_STORE(uint64_t, at, value.bits);
        break;
    case 4:
        IDEM_STORE(uint32_t, at, value.bits);
        break;
    case 2:
        IDEM_STORE(uint16_t, at, value.bits);
        break;
    default:
        *at = (unsigned char)value.bits;
    }
    const idem_integer kept = idem_integer_of(type, idem_load_integer(type, at));
    return kept.bits == value.bits && kept.negative == value.negative &&
           (!type->width || (value.negative ? ~value.bits : value.bits) <= idem_integer_max(type));
}

bool idem_store_field(const idem_field *field, unsigned char *holder, idem_integer value);

/* With `may_round`, a double may also become the nearest float. */
bool idem_store_real(const idem_type *type, unsigned char *at, const idem_token *token,
                     bool may_round);

typedef struct idem_digits {
    unsigned char text[sizeof "-9223372036854775808"];
} idem_digits;

static inline idem_bytes idem_decimal(idem_integer integer, idem_digits *space)
{
    size_t start = sizeof space->text;
    uint64_t rest = integer.negative ? -integer.bits : integer.bits;
    do
        space->text[--start] = (unsigned char)('0' + rest % 10);
    while (rest /= 10);
    if (integer.negative)
        space->text[--start] = '-';
    return (idem_bytes){ space->text + start, sizeof space->text - start };
}

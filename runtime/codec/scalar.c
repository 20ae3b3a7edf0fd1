#include "codec/scalar.h"

#include <float.h>
#include <math.h>

bool idem_real_is_integer(double real, idem_integer *integer)
{
    if (real >= 0 && real < 0x1p64) {
        *integer = (idem_integer){ (uint64_t)real, false };
        return (double)integer->bits == real;
    }
    if (real < 0 && real >= -0x1p63) {
        *integer = (idem_integer){ (uint64_t)(int64_t)real, true };
        return (double)(int64_t)real == real;
    }
    return false;
}

bool idem_store_field(const idem_field *field, unsigned char *holder, idem_integer value)
{
    if (!field->bits)
        return idem_store_integer(field->type, holder + field->offset, value);
    field->bits->set(holder, value.bits);
    const idem_integer kept = idem_integer_of(field->type, field->bits->get(holder));
    return kept.bits == value.bits && kept.negative == value.negative;
}

const char *idem_real_name(double real)
{
    return isfinite(real) ? NULL : isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity";
}

bool idem_real_from_name(idem_bytes name, double *real)
{
    static const double named[] = { NAN, INFINITY, -INFINITY };
    for (size_t i = 0; i < sizeof named / sizeof *named; i++) {
        const char *const its = idem_real_name(*real = named[i]);
        if (name.size == strlen(its) && memcmp(name.data, its, name.size) == 0)
            return true;
    }
    return false;
}

static bool token_is_real(const idem_token *token, double *real)
{
    if (token->kind == IDEM_TOKEN_FLOAT || token->kind == IDEM_TOKEN_DOUBLE) {
        *real = token->real;
        return true;
    }
    if (token->kind == IDEM_TOKEN_STR)
        return idem_real_from_name((idem_bytes){ token->data, token->size }, real);
    idem_integer given;
    idem_integer kept;
    if (!idem_token_is_integer(token, &given))
        return false;
    *real = given.negative ? (double)(int64_t)given.bits : (double)given.bits;
    return idem_real_is_integer(*real, &kept) && kept.bits == given.bits;
}

bool idem_store_real(const idem_type *type, unsigned char *at, const idem_token *token,
                     bool may_round)
{
    double real;
    if (!token_is_real(token, &real))
        return false;
    if (type->size == sizeof(double)) {
        IDEM_STORE(double, at, real);
        return true;
    }
    if (isfinite(real) && (real > FLT_MAX || real < -FLT_MAX))
        return false;
    IDEM_STORE(float, at, real);
    return may_round || isnan(real) || idem_load_real(type, at) == real;
}

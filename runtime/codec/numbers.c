#include "codec/numbers.h"

#include <inttypes.h>
#include <stdio.h>

bool idem_token_names_enumerator(const idem_type *type, const idem_token *token,
                                 idem_integer *integer)
{
    for (size_t i = 0; token->kind == IDEM_TOKEN_STR && i < type->length; i++) {
        const idem_enumerator *const each = &type->enumerators[i];
        if (each->name_length == token->size && memcmp(each->name, token->data, token->size) == 0) {
            *integer = idem_integer_of(type, (uint64_t)each->value);
            return true;
        }
    }
    return false;
}

bool idem_refuse_number(idem_walk *walk, const idem_type *type)
{
    char values[sizeof walk->wording];
    if (type->enumerators) {
        for (size_t i = 0, size = 0; i < type->length && size < sizeof values; i++)
            size += (size_t)snprintf(values + size, sizeof values - size, "%s%s",
                                     i == 0 ? "one of " : ", ", type->enumerators[i].name);
    } else if (type->kind == IDEM_KIND_INT || type->kind == IDEM_KIND_UINT) {
        const uint64_t max = idem_integer_max(type);
        snprintf(values, sizeof values, "an integer from %" PRId64 " to %" PRIu64,
                 type->kind == IDEM_KIND_INT ? (int64_t)~max : 0, max);
    } else {
        snprintf(values, sizeof values, "%s",
                 type->kind == IDEM_KIND_BOOL  ? "true or false"
                 : type->size == sizeof(float) ? "a number that a float holds"
                                               : "a number that a double holds");
    }
    return idem_walk_failf(walk, "does not fit its type: it must be %s", values);
}

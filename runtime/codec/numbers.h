/* Which tokens a number's type takes, and how to say so. */
#pragma once

#include "codec/walk.h"

/* The slow path of idem_token_to_integer(). */
bool idem_token_names_enumerator(const idem_type *type, const idem_token *token,
                                 idem_integer *integer);

static inline bool idem_token_to_integer(const idem_type *type, const idem_token *token,
                                         idem_integer *integer)
{
    return idem_token_is_integer(token, integer) ||
           idem_token_names_enumerator(type, token, integer);
}

/* Fail the walk with what `type` can hold. */
__attribute__((cold)) bool idem_refuse_number(idem_walk *walk, const idem_type *type);

/* The value of a number that the JSON reader has accepted, in any locale. */
#pragma once

#include "codec/scalar.h"

/* Whether it is exactly an integer of 64 bits, as 12, 12.0 and 1.2e1 are; and which. */
bool idem_json_integer(const char *at, const char *end, idem_integer *integer);

/* The nearest double, or with `single` the nearest float. It is infinite if it is too large. */
double idem_json_real(const char *at, const char *end, bool single);

/* Whether it has neither a point nor an exponent, and is not -0. */
bool idem_json_is_plain_integer(const char *at, const char *end);

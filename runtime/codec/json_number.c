#include "codec/json_number.h"

#include "base/json_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* No more than 768 digits decide how a double is rounded, so long as the rest show as not zero. */
enum { DIGITS_MAX = 770, EXPONENT_SIZE = 24 };

/* The number is `digits` times ten to the `exponent`. Without a point, no locale can misread it. */
typedef struct decimal {
    bool negative;
    int64_t exponent;
    size_t count;
    char digits[DIGITS_MAX + EXPONENT_SIZE]; /* no zero leads */
} decimal;

static int64_t read_exponent(const char *at, const char *end)
{
    const bool negative = *at == '-';
    int64_t exponent = 0;
    for (at += !idem_is_digit(*at); at < end && exponent < INT64_MAX / 100; at++)
        exponent = 10 * exponent + (*at - '0');
    return negative ? -exponent : exponent;
}

static void read_decimal(const char *at, const char *end, decimal *number)
{
    size_t count = 0;
    int64_t exponent = 0;
    bool is_fraction = false;
    number->negative = *at == '-';
    for (at += number->negative; at < end && idem_lower(*at) != 'e'; at++) {
        if (*at == '.') {
            is_fraction = true;
            continue;
        }
        exponent += (count == DIGITS_MAX) - is_fraction;
        if (count < DIGITS_MAX && (count > 0 || *at != '0'))
            number->digits[count++] = *at;
        else if (*at != '0')
            number->digits[count - 1] = '1';
    }
    for (; count > 0 && number->digits[count - 1] == '0'; count--)
        exponent++;
    number->count = count;
    number->exponent = count == 0 ? 0 : exponent + (at < end ? read_exponent(at + 1, end) : 0);
}

bool idem_json_integer(const char *at, const char *end, idem_integer *integer)
{
    decimal number;
    read_decimal(at, end, &number);
    if (number.exponent < 0)
        return false;
    uint64_t size = 0;
    for (uint64_t i = 0; i < number.count + (uint64_t)number.exponent; i++)
        if (__builtin_mul_overflow(size, 10, &size) ||
            __builtin_add_overflow(size, i < number.count ? number.digits[i] - '0' : 0, &size))
            return false;
    *integer = (idem_integer){ number.negative ? 0 - size : size, number.negative && size > 0 };
    return !integer->negative || integer->bits > INT64_MAX;
}

double idem_json_real(const char *at, const char *end, bool single)
{
    decimal number;
    read_decimal(at, end, &number);
    snprintf(number.digits + number.count, EXPONENT_SIZE, "e%" PRId64, number.exponent);
    const double size = number.count == 0 ? 0
                        : single          ? strtof(number.digits, NULL)
                                          : strtod(number.digits, NULL);
    return number.negative ? -size : size;
}

bool idem_json_is_plain_integer(const char *at, const char *end)
{
    return idem_json_skip_digits(at + (*at == '-'), end) == end && (at[0] != '-' || at[1] != '0');
}

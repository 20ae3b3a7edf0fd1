/* Real numbers as text. */
#pragma once

#include <float.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IDEM_REAL_TEXT_SIZE = 32 };

/* With no more digits than it takes to read back as the same number, and a point in any locale. */
static inline void idem_real_text(char text[IDEM_REAL_TEXT_SIZE], double real, bool single)
{
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, IDEM_REAL_TEXT_SIZE, "%.*g", digits, real);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    char *const point = text + strspn(text, "-0123456789");
    const char *const rest = strpbrk(point, "0123456789"); /* some points take several bytes */
    if (rest && *point != 'e') {
        *point = '.';
        memmove(point + 1, rest, strlen(rest) + 1);
    }
}

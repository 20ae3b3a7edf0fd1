/* A key in the form of a UUID is one key in either letter case. Its canonical form is lower case.
 */
#pragma once

#include "base/hex.h"

#include <idem/idem.h>

typedef struct idem_uuid_text {
    char text[sizeof "01234567-89ab-cdef-0123-456789abcdef"];
} idem_uuid_text;

/* If `*key` is a UUID with a capital in it, point it to its canonical form, which is in `space`. */
static inline bool idem_fold_uuid(idem_bytes *key, idem_uuid_text *space)
{
    enum { SIZE = sizeof space->text - 1 };
    if (key->size != SIZE)
        return false;
    /* Of a UUID's characters, only the capitals lack this bit. */
    const uint32_t small = 0x20202020;
    uint32_t words[SIZE / 4], common = small;
    memcpy(words, key->data, SIZE);
    for (size_t i = 0; i < SIZE / 4; i++)
        common &= words[i];
    if (common == small)
        return false;
    for (size_t i = 0; i < SIZE; i++) {
        const char c = space->text[i] = idem_lower((char)key->data[i]);
        if (i == 8 || i == 13 || i == 18 || i == 23 ? c != '-' : idem_hex_value(c) < 0)
            return false;
    }
    space->text[SIZE] = '\0';
    key->data = (const unsigned char *)space->text;
    return true;
}

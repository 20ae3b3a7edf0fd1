/* The words on a line of a lock file, which idem-gen writes and idemctl reads. */
#pragma once

#include "base/hex.h"

/* Cut the next word off `*line`, in place; or NULL. Quotes keep spaces, and %XX is a byte. */
static inline char *idem_next_word(char **line)
{
    static const char spaces[] = " \t\r";
    char *const word = *line + strspn(*line, spaces);
    char *at = word, *end = word;
    if (!*word)
        return NULL;
    for (bool quoted = false; *at && (quoted || !strchr(spaces, *at)); at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (*at == '%' && idem_hex_byte(at + 1) >= 0) {
            *end++ = (char)idem_hex_byte(at + 1);
            at += 2;
        } else {
            *end++ = *at;
        }
    }
    *line = at + (*at != '\0');
    *end = '\0';
    return word;
}

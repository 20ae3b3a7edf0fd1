#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool equal(const char *text, const char *other)
{
    return *text == *other && strcmp(text, other) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    return length >= strlen(suffix) && equal(text + length - strlen(suffix), suffix);
}

bool is_one_of(const char *text, const char *const choices[])
{
    for (; *choices; choices++)
        if (equal(text, *choices))
            return true;
    return false;
}

const char *file_name(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *in_capitals(const char *word)
{
    char *const capitals = copy_text(word, strlen(word));
    for (char *at = capitals; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return capitals;
}

const char *c_string(const char *text)
{
    char *const literal = allocate(4 * strlen(text) + 3);
    char *end = literal;
    *end++ = '"';
    for (; *text; text++) {
        const unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte > '~') {
            end += sprintf(end, "\\%03o", byte);
            continue;
        }
        if (byte == '"' || byte == '\\' || byte == '?') /* "?" may start a trigraph */
            *end++ = '\\';
        *end++ = *text;
    }
    *end = '"';
    return literal;
}

const char *mangled(const char *text)
{
    char *const symbol = allocate(3 * strlen(text) + 1);
    char *end = symbol;
    for (; *text; text++) {
        if (isalnum((unsigned char)*text))
            *end++ = *text;
        else if (*text == '_')
            end = stpcpy(end, "__");
        else
            end += sprintf(end, "_%02x", (unsigned char)*text);
    }
    return symbol;
}

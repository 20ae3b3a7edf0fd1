/* Tests on text, and its forms in C. */
#pragma once

#include <stdbool.h>

bool equal(const char *text, const char *other);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* Whether `text` is among `choices`, which end with NULL. */
bool is_one_of(const char *text, const char *const choices[]);

/* What follows the last slash. */
const char *file_name(const char *path);

/* "AT_MOST_ONCE" for "at-most-once". */
const char *in_capitals(const char *word);

/* A C string literal, quotes included. */
const char *c_string(const char *text);

/* Letters and digits, with `_` doubled and all else as `_` and hex: one result for each text. */
const char *mangled(const char *text);

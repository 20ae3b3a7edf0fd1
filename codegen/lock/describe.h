/* A plan in the words of the lock file, which are the same on every target. */
#pragma once

#include "plan.h"

/* The whole file. */
source_file describe_plan(const plan *from);

/*
 * Such as "list:struct:line" or "text[24]": each kind of container, and then what it holds. `of` is
 * the shape of `in`, or a part of it.
 */
const char *describe_shape(const shape *of, const member *in);

/* Whether it is a value that is stored as its bytes, and not an array of bytes. */
bool is_raw_memory(const shape *of);

/* A key or scope field: its stored name, and its length if that is part of the id. */
const char *describe_part(const field *of);

/* Its IDEM_DEFAULT; NULL if it has none, or if that is zero. */
const char *describe_usual(const field *of);

/* Which of a compiler's flags libclang gets, and what they say about where headers are. */
#pragma once

#include "base/memory.h"

typedef struct flags {
    text_list arguments;
    text_list include_folders;
} flags;

/* Keep those that change how a header reads. Relative paths start from `folder`, if given. */
void add_flags(flags *to, const text_list *given, const char *folder);

/* Add the idem headers that came with this program, to be searched last. */
void add_own_headers(flags *to);

/* How generated code includes `header`: by its shortest path below an -I folder, else by name. */
const char *include_name(const flags *from, const char *header);

/* Absolute and without links, or NULL. */
const char *real_path(const char *path);

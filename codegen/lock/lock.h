/* The lock file: what stored records rely on, which no build may change by itself. */
#pragma once

#include "plan.h"

typedef struct lock_request {
    const char *path;
    bool is_frozen;      /* --locked */
    text_list accepted;  /* the names of breaks that are meant */
    text_list arguments; /* of this run, to show the command that accepts one more */
} lock_request;

/*
 * Report each break of what the file holds. If there is none, bring the file up to date, as one of
 * the outputs. Returns whether there is then a file.
 */
bool keep_lock(const lock_request *request, const plan *from);

/* Errors in a compiler's format, on standard error. */
#pragma once

#include "base/memory.h"

typedef struct source_file {
    const char *path;
    const char *text;
    size_t size;
    bool named; /* on the command line, and not just included */
} source_file;

typedef struct place {
    const source_file *file; /* NULL: nowhere */
    unsigned offset;
} place;

/* An error with the stable name `name`. Follow it with advise(), to say what to change. */
void report(place at, const char *name, const char *pattern, ...) IDEM_PRINTF(3, 4);

/* A note on the last error. */
void advise(place at, const char *pattern, ...) IDEM_PRINTF(2, 3);

size_t error_count(void);

/* For what has no place in a header. Exits with 1. */
_Noreturn void fail(const char *pattern, ...) IDEM_PRINTF(1, 2);

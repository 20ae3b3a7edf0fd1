/* The command line. */
#pragma once

#include "lock/lock.h"

typedef enum list_format { LIST_NOTHING, LIST_TEXT, LIST_JSON } list_format;

typedef struct options {
    const char *output; /* without ".idem.c"; or NULL */
    const char *depfile;
    const char *database;
    lock_request lock; /* its path is NULL unless --lock gave one */
    bool no_lock;
    list_format list;
    bool openapi;
    const char *openapi_file; /* NULL: standard output */
    text_list headers;
    text_list compiler_flags;
} options;

/* Exits after --help and --version, and with 2 after a mistake. */
options read_options(int argc, char **argv);

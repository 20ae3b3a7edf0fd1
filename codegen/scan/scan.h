/* Headers to a model. Only the files in this folder see libclang. */
#pragma once

#include "model.h"

/* NULL if the headers do not parse. Errors have been reported. */
model *scan_headers(const text_list *headers, const text_list *flags);

/* A compiler's arguments, and the folder that their paths start from. */
typedef struct compile_command {
    text_list arguments;
    const char *folder;
} compile_command;

/* The entry in a compile_commands.json that best fits `header`. */
compile_command scan_compile_command(const char *path, const char *header);

const char *scan_library_version(void);

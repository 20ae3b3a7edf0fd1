/* The command lines of the programs here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `--name` takes a number, or one of `choices`, whose index is then the value, or nothing. */
typedef struct argument {
    const char *name;
    uint64_t *value;
    const char *help;
    const char *const *choices; /* ends with NULL */
    bool is_switch;
} argument;

/* `known` ends with a zeroed entry. After --help or a mistake, this prints the usage and exits. */
void read_arguments(int argc, char **argv, const argument *known);

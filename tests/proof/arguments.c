#include "arguments.h"

#include "store/url.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARGUMENTS_MAX = 16, HELP = 'h' };

static _Noreturn void exit_with_usage(const char *program, const argument *known, int status)
{
    FILE *const out = status == 0 ? stdout : stderr;
    fprintf(out, "usage: %s [OPTION]...\n", program);
    for (; known->name; known++) {
        fprintf(out, "  --%s%s", known->name, known->choices || known->is_switch ? "" : " N");
        for (const char *const *choice = known->choices; choice && *choice; choice++)
            fprintf(out, "%c%s", choice == known->choices ? ' ' : '|', *choice);
        fprintf(out, "\n      %s\n", known->help);
    }
    exit(status);
}

static bool read_value(const argument *given, const char *text)
{
    if (given->is_switch) {
        *given->value = 1;
        return true;
    }
    if (!given->choices)
        return idem_url_number(text, INT64_MAX, given->value);
    for (*given->value = 0; given->choices[*given->value]; ++*given->value)
        if (strcmp(given->choices[*given->value], text) == 0)
            return true;
    return false;
}

void read_arguments(int argc, char **argv, const argument *known)
{
    struct option options[ARGUMENTS_MAX] = { { .name = "help", .val = HELP } };
    for (int i = 0; known[i].name; i++)
        options[i + 1] = (struct option){
            .name = known[i].name,
            .has_arg = known[i].is_switch ? no_argument : required_argument,
            .val = i,
        };

    for (int found; (found = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (found >= ARGUMENTS_MAX)
            exit_with_usage(argv[0], known, found == HELP ? 0 : 2);
        if (!read_value(&known[found], optarg)) {
            fprintf(stderr, "%s: --%s cannot be '%s'\n", argv[0], known[found].name, optarg);
            exit_with_usage(argv[0], known, 2);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "%s: '%s' is not an option\n", argv[0], argv[optind]);
        exit_with_usage(argv[0], known, 2);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
}

#include "options.h"

#include "base/text.h"
#include "scan/scan.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: idem-gen -o PREFIX [OPTION...] HEADER... [-- COMPILER-FLAG...]\n"
    "       idem-gen --list[=json] [OPTION...] HEADER... [-- COMPILER-FLAG...]\n"
    "       idem-gen --openapi[=FILE] [OPTION...] HEADER... [-- COMPILER-FLAG...]\n"
    "\n"
    "Read annotated C headers, and write their strategy map and typed calls.\n"
    "\n"
    "  -o, --output PREFIX          write PREFIX.idem.h and PREFIX.idem.c;\n"
    "                               build/shop gives the map shop_map\n"
    "      --depfile FILE           also write a make rule on every file that was read\n"
    "  -p, --compile-commands PATH  take flags from a compile_commands.json, or its folder\n"
    "      --lock FILE              keep the lock file here, not beside the first header\n"
    "      --locked                 fail instead of writing the lock file; for CI\n"
    "      --no-lock                neither read nor write a lock file\n"
    "      --accept NAME            take the break of the lock file that an error named\n"
    "      --list[=text|json]       print each command's strategy, handler and TTL\n"
    "      --json                   the same as --list=json\n"
    "      --openapi[=FILE]         print or write OpenAPI 3.1 for the routes on commands\n"
    "  -h, --help                   print this\n"
    "      --version                print the versions of idem-gen and libclang\n"
    "\n"
    "After '--', give the flags that the headers are compiled with. Those that change\n"
    "how a header reads (-I, -D, -std and the like) are used, and the rest ignored.\n"
    "\n"
    "Exit status: 0 for success, 1 for errors in the input, 2 for a wrong command line.\n";

static const struct option long_options[] = {
    { "output", required_argument, NULL, 'o' },
    { "depfile", required_argument, NULL, 'd' },
    { "compile-commands", required_argument, NULL, 'p' },
    { "lock", required_argument, NULL, 'k' },
    { "locked", no_argument, NULL, 'f' },
    { "no-lock", no_argument, NULL, 'n' },
    { "accept", required_argument, NULL, 'a' },
    { "list", optional_argument, NULL, 'l' },
    { "json", no_argument, NULL, 'j' },
    { "openapi", optional_argument, NULL, 'O' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'v' },
    { 0 },
};

static _Noreturn void refuse(const char *mistake)
{
    fprintf(stderr, "idem-gen: error: %s\nTry 'idem-gen --help'.\n", mistake);
    exit(2);
}

static void read_option(options *into, int letter, const char *value)
{
    switch (letter) {
    case 'o':
        into->output = value;
        break;
    case 'd':
        into->depfile = value;
        break;
    case 'p':
        into->database = value;
        break;
    case 'k':
        into->lock.path = value;
        break;
    case 'f':
        into->lock.is_frozen = true;
        break;
    case 'n':
        into->no_lock = true;
        break;
    case 'a':
        LIST_APPEND(into->lock.accepted, value);
        break;
    case 'l':
        if (value && !equal(value, "text") && !equal(value, "json"))
            refuse(format("--list can be text or json, not '%s'", value));
        if (value || into->list == LIST_NOTHING)
            into->list = value && equal(value, "json") ? LIST_JSON : LIST_TEXT;
        break;
    case 'j':
        into->list = LIST_JSON;
        break;
    case 'O':
        if (value && !*file_name(value))
            refuse("--openapi= needs a file name");
        into->openapi = true;
        into->openapi_file = value;
        break;
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    case 'v':
        printf("idem-gen %s\nlibclang: %s\n", IDEM_VERSION, scan_library_version());
        exit(EXIT_SUCCESS);
    default:
        refuse("compiler flags go after '--'");
    }
}

static void check_lock_options(const options *given)
{
    const lock_request *const lock = &given->lock;
    const bool is_used = lock->path || lock->is_frozen || lock->accepted.count > 0;
    if (is_used && (!given->output || given->no_lock))
        refuse("--lock, --locked and --accept need -o, and cannot go with --no-lock");
    if (lock->is_frozen && lock->accepted.count > 0)
        refuse("--accept writes the lock file, so it cannot go with --locked");
    if (lock->path && !*file_name(lock->path))
        refuse("--lock needs a file name");
}

static void check_outputs(const options *given)
{
    if (!given->output && given->list == LIST_NOTHING && !given->openapi)
        refuse("give -o PREFIX, --list or --openapi");
    if (given->depfile && (!(given->output || given->openapi_file) || !*given->depfile))
        refuse("--depfile needs a file name, and -o or --openapi=FILE");
    if (!given->openapi || given->openapi_file)
        return;
    if (given->list != LIST_NOTHING)
        refuse("--list and --openapi would both print; write --openapi=FILE");
    LIST_FOREACH (const char, header, given->headers)
        if (ends_with(header, ".json"))
            refuse(format("%s is not a header; write --openapi=%s", header, header));
}

options read_options(int argc, char **argv)
{
    options given = { 0 };
    for (int i = 0; i < argc; i++)
        LIST_APPEND(given.lock.arguments, argv[i]);
    int own_count = 1;
    while (own_count < argc && !equal(argv[own_count], "--"))
        own_count++;
    for (int i = own_count + 1; i < argc; i++)
        LIST_APPEND(given.compiler_flags, argv[i]);

    for (int letter; (letter = getopt_long(own_count, argv, "o:p:h", long_options, NULL)) != -1;)
        read_option(&given, letter, optarg);
    for (int i = optind; i < own_count; i++)
        LIST_APPEND(given.headers, argv[i]);

    if (given.headers.count == 0)
        refuse("no header was given");
    check_outputs(&given);
    check_lock_options(&given);
    if (given.database && !equal(file_name(given.database), "compile_commands.json"))
        given.database = format("%s/compile_commands.json", given.database);
    if (given.output) {
        const char *const stem = file_name(given.output);
        if (!(isalpha((unsigned char)stem[0]) || stem[0] == '_') || strpbrk(stem, "\"\\\n"))
            refuse(format("-o needs a prefix such as build/shop, whose last part starts with a "
                          "letter and names the map; '%s' is not one",
                          given.output));
        if (equal(stem, "idem"))
            refuse("-o cannot end in 'idem', as idem_map is a type; try build/commands");
    }
    return given;
}

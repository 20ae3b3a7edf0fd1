#include "flags.h"

#include "base/diagnostics.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

typedef enum value_kind { VALUE_TEXT, VALUE_FOLDER, VALUE_INCLUDE_FOLDER, VALUE_FILE } value_kind;

/* These take a value, joined to them or as the next argument. */
static const struct valued_flag {
    const char *name;
    value_kind kind;
} valued_flags[] = {
    { "-D", VALUE_TEXT },
    { "-U", VALUE_TEXT },
    { "-target", VALUE_TEXT },
    { "-I", VALUE_INCLUDE_FOLDER },
    { "-iquote", VALUE_INCLUDE_FOLDER },
    { "-isystem", VALUE_INCLUDE_FOLDER },
    { "-idirafter", VALUE_INCLUDE_FOLDER },
    { "-isysroot", VALUE_FOLDER },
    { "--sysroot", VALUE_FOLDER },
    { "-include", VALUE_FILE },
    { "-imacros", VALUE_FILE },
    { 0 },
};

static const char *const plain_flags[] = {
    "-ansi",
    "-pthread",
    "-nostdinc",
    "-m32",
    "-m64",
    "-mx32",
    "-ffreestanding",
    "-fms-extensions",
    "-fshort-enums",
    "-fno-short-enums",
    "-fshort-wchar",
    "-fsigned-char",
    "-funsigned-char",
    "-fno-signed-char",
    "-fno-unsigned-char",
    "-O",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-Os",
    "-Og",
    NULL,
};

/* The argument after one of these is not a flag for us, whatever it looks like. */
static const char *const flags_to_skip_with_value[] = {
    "-Xclang", "-Xlinker", "-Xassembler", "-include-pch", "-o", "-MF", "-MT", "-MQ", NULL,
};

const char *real_path(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? format("%s", resolved) : NULL;
}

static void add_valued(flags *to, const struct valued_flag *flag, const char *value,
                       const char *folder)
{
    if (folder && flag->kind != VALUE_TEXT && value[0] != '/') {
        const char *const joined = format("%s/%s", folder, value);
        if (flag->kind != VALUE_FILE || access(joined, F_OK) == 0)
            value = joined;
    }
    LIST_APPEND(to->arguments, flag->name);
    LIST_APPEND(to->arguments, value);
    if (flag->kind == VALUE_INCLUDE_FOLDER)
        LIST_APPEND(to->include_folders, value);
}

static void add_plain(flags *to, const char *flag)
{
    if (starts_with(flag, "-std=") && ends_with(flag, "23") && !strchr(flag, '+'))
        LIST_APPEND(to->arguments, format("%.*sx", (int)strlen(flag) - 1, flag)); /* c2x */
    else if (is_one_of(flag, plain_flags) || starts_with(flag, "--target=") ||
             (starts_with(flag, "-std=") && !strchr(flag, '+')))
        LIST_APPEND(to->arguments, flag);
}

/* The flags inside -Wp,A,B or CMake's "SHELL:A B"; none for any other argument. */
static text_list grouped_flags(const char *argument)
{
    text_list inner = { 0 };
    if (starts_with(argument, "-Wp,")) {
        for (char *rest = format("%s", argument + strlen("-Wp,")); rest;)
            LIST_APPEND(inner, strsep(&rest, ","));
    } else if (starts_with(argument, "SHELL:")) {
        wordexp_t words;
        if (wordexp(argument + strlen("SHELL:"), &words, WRDE_NOCMD) != 0)
            fail("cannot split '%s' into flags; put quotes around what is in it", argument);
        for (size_t i = 0; i < words.we_wordc; i++)
            LIST_APPEND(inner, format("%s", words.we_wordv[i]));
        wordfree(&words);
    }
    return inner;
}

void add_flags(flags *to, const text_list *given, const char *folder)
{
    for (size_t i = 0; i < given->count; i++) {
        const char *const argument = given->items[i];
        if (is_one_of(argument, flags_to_skip_with_value)) {
            i++;
            continue;
        }
        const text_list inner = grouped_flags(argument);
        if (inner.count > 0) {
            add_flags(to, &inner, folder);
            continue;
        }

        const struct valued_flag *flag = valued_flags;
        while (flag->name && !starts_with(argument, flag->name))
            flag++;
        if (!flag->name) {
            if (!folder && argument[0] != '-' && (argument[0] == '@' || ends_with(argument, ".h")))
                fail("'%s' would be ignored; headers go before '--', and flags are given in full",
                     argument);
            add_plain(to, argument);
            continue;
        }
        const char *value = argument + strlen(flag->name);
        if (!*value)
            value = given->items[++i];
        else if (*value == '=' && flag->kind == VALUE_FOLDER)
            value++;
        if (!value)
            fail("the flag %s needs a value", flag->name);
        add_valued(to, flag, value, folder);
    }
}

void add_own_headers(flags *to)
{
    const char *const program = real_path("/proc/self/exe");
    if (!program)
        return;
    const int folder_length = (int)(file_name(program) - program);
    const char *const candidates[] = { IDEM_HEADERS_IN_BUILD, IDEM_HEADERS_INSTALLED, NULL };
    for (const char *const *relative = candidates; *relative; relative++) {
        const char *const folder = real_path(format("%.*s%s", folder_length, program, *relative));
        if (folder && access(format("%s/idem/idem.h", folder), F_OK) == 0) {
            /* Moving /usr/include up the search order would break #include_next. */
            LIST_APPEND(to->arguments, equal(folder, "/usr/include") ? "-idirafter" : "-isystem");
            LIST_APPEND(to->arguments, folder);
            return;
        }
    }
}

const char *include_name(const flags *from, const char *header)
{
    const char *const name = file_name(header);
    const char *const home = real_path(format("%.*s.", (int)(name - header), header));
    const char *const path = format("%s/%s", home ? home : "", name);
    const char *shortest = NULL;
    LIST_FOREACH (const char, given, from->include_folders) {
        const char *const folder = real_path(given);
        if (!folder || !starts_with(path, folder) || path[strlen(folder)] != '/')
            continue;
        const char *const below = path + strlen(folder) + 1;
        if (!shortest || strlen(below) < strlen(shortest))
            shortest = below;
    }
    return shortest ? shortest : name;
}

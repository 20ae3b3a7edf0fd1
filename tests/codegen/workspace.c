#include "workspace.h"

#include "support/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TEXT_BYTES_MAX = 1 << 17 };

static test_folder folder;
static char output[TEXT_BYTES_MAX];

void enter_workspace(void)
{
    folder = test_folder_make();
    REQUIRE(chdir(folder.path) == 0);
    static const char *const variables[][2] = {
        { "GEN", GEN },
        { "SOURCE", SOURCE },
        { "FLAGS", "-Wall -Wextra -Wpedantic -Werror -I. -Iidem-headers" },
        { "LC_ALL", "C" },
    };
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        REQUIRE(setenv(variables[i][0], variables[i][1], 1) == 0);

    REQUIRE(run("ln -s \"$SOURCE/include\" idem-headers") == 0);
}

void leave_workspace(void)
{
    test_folder_remove(&folder);
}

static void read_into(char text[TEXT_BYTES_MAX], const char *path)
{
    FILE *const file = fopen(path, "r");
    REQUIRE(file);
    text[fread(text, 1, TEXT_BYTES_MAX - 1, file)] = '\0';
    fclose(file);
}

int run(const char *pattern, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, pattern);
    REQUIRE(vsnprintf(command, sizeof command, pattern, arguments) < (int)sizeof command);
    va_end(arguments);

    unlink(".printed");
    const int status =
        test_wait(test_spawn((const char *const[]){ "sh", "-ec", command, NULL }, ".printed"));
    read_into(output, ".printed");
    return status;
}

const char *printed(void)
{
    return output;
}

void write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

const char *read_file(const char *path)
{
    static char text[TEXT_BYTES_MAX];
    read_into(text, path);
    return text;
}

void expect_golden(const char *name)
{
    SUCCEEDS("for file in %s.idem.c %s.idem.h; do\n"
             "  %s $file \"$SOURCE/tests/codegen/golden/$file.expected\"\n"
             "done",
             name, name, getenv("IDEM_UPDATE_GOLDEN") ? "cp" : "diff -u");
}

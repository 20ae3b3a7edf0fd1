#include "workspace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static test_folder folder;
static const char *output;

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

int run(const char *pattern, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, pattern);
    REQUIRE(vsnprintf(command, sizeof command, pattern, arguments) < (int)sizeof command);
    va_end(arguments);

    int status;
    output = test_run((const char *const[]){ "sh", "-ec", command, NULL }, &status);
    return status;
}

const char *printed(void)
{
    return output;
}

void expect_golden(const char *name)
{
    SUCCEEDS("for file in %s.idem.c %s.idem.h; do\n"
             "  %s $file \"$SOURCE/tests/codegen/golden/$file.expected\"\n"
             "done",
             name, name, getenv("IDEM_UPDATE_GOLDEN") ? "cp" : "diff -u");
}

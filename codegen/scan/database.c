/* compile_commands.json. It lists no headers, so libclang picks the nearest source file. */
#include "base/text.h"
#include "scan/scanner.h"

#include <clang-c/CXCompilationDatabase.h>

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* libclang takes only a folder, and prefers a compile_flags.txt there; so give it one without. */
static CXCompilationDatabase load_alone(const char *path, CXCompilationDatabase_Error *error)
{
    const char *const temporary = getenv("TMPDIR");
    char *const folder = format("%s/idem-gen-XXXXXX", temporary ? temporary : P_tmpdir);
    char target[PATH_MAX];
    if (!realpath(path, target) || !mkdtemp(folder))
        fail("cannot make %s to read %s from: %s", folder, path, strerror(errno));
    const char *const link = format("%s/compile_commands.json", folder);
    if (symlink(target, link) != 0)
        fail("cannot make %s: %s", link, strerror(errno));
    CXCompilationDatabase entries = clang_CompilationDatabase_fromDirectory(folder, error);
    unlink(link);
    rmdir(folder);
    return entries;
}

compile_command scan_compile_command(const char *path, const char *header)
{
    const char *const folder = format("%.*s.", (int)(file_name(path) - path), path);
    if (access(path, R_OK) != 0)
        fail("cannot read %s: %s", path, strerror(errno));

    CXCompilationDatabase_Error error;
    CXCompilationDatabase entries = access(format("%s/compile_flags.txt", folder), F_OK) == 0
                                        ? load_alone(path, &error)
                                        : clang_CompilationDatabase_fromDirectory(folder, &error);
    if (error != CXCompilationDatabase_NoError)
        fail("%s is not a compilation database", path);
    CXCompileCommands found = clang_CompilationDatabase_getCompileCommands(entries, header);
    if (clang_CompileCommands_getSize(found) == 0)
        fail("%s has no entry to take flags from", path);

    CXCompileCommand entry = clang_CompileCommands_getCommand(found, 0);
    compile_command command = { .folder = take_string(clang_CompileCommand_getDirectory(entry)) };
    for (unsigned i = 1; i < clang_CompileCommand_getNumArgs(entry); i++)
        LIST_APPEND(command.arguments, take_string(clang_CompileCommand_getArg(entry, i)));
    clang_CompileCommands_dispose(found);
    clang_CompilationDatabase_dispose(entries);
    return command;
}

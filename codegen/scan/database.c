/* compile_commands.json. It lists no headers, so libclang picks the nearest source file. */
#include "base/text.h"
#include "scan/scanner.h"

#include <clang-c/CXCompilationDatabase.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

compile_command scan_compile_command(const char *path, const char *header)
{
    const char *const folder = format("%.*s.", (int)(file_name(path) - path), path);
    if (access(path, R_OK) != 0)
        fail("cannot read %s: %s", path, strerror(errno));

    CXCompilationDatabase_Error error;
    CXCompilationDatabase entries = clang_CompilationDatabase_fromDirectory(folder, &error);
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

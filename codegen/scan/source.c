/* libclang's strings, files and locations. */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

const char *take_string(CXString string)
{
    const char *const text = clang_getCString(string);
    const char *const copy = text ? copy_text(text, strlen(text)) : "";
    clang_disposeString(string);
    return copy;
}

static bool same_file(const void *file, const void *other)
{
    return clang_File_isEqual(*(const CXFile *)file, *(const CXFile *)other);
}

source_file *scan_file(scanner *scan, CXFile file)
{
    CXFileUniqueID id;
    if (!file || clang_getFileUniqueID(file, &id) != 0)
        return NULL;
    const size_t hash = (size_t)id.data[1];
    source_file *source = table_find(&scan->files, hash, &file, same_file);
    if (source)
        return source;

    source = NEW(source_file);
    source->path = take_string(clang_getFileName(file));
    while (starts_with(source->path, "./") && source->path[2] != '/')
        source->path += 2;
    source->text = clang_getFileContents(scan->unit, file, &source->size);
    CXFile *const key = NEW(CXFile);
    *key = file;
    table_add(&scan->files, hash, key, source);
    return source;
}

place scan_place(scanner *scan, CXSourceLocation location)
{
    CXFile file;
    place at;
    clang_getFileLocation(location, &file, &at.line, &at.column, &at.offset);
    at.file = scan_file(scan, file);
    return at;
}

const char *scan_library_version(void)
{
    return take_string(clang_getClangVersion());
}

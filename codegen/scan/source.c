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

typedef struct known_file {
    CXFile handle;
    source_file source;
} known_file;

static bool is_file(const void *known, const void *file)
{
    return clang_File_isEqual(((const known_file *)known)->handle, *(const CXFile *)file);
}

source_file *scan_file(scanner *scan, CXFile file)
{
    CXFileUniqueID id;
    if (!file || clang_getFileUniqueID(file, &id) != 0)
        return NULL;
    const uint64_t hash = idem_hashtable_mix(id.data[1], IDEM_HASHTABLE_SEED);
    const idem_hashtable_slot *const slot = idem_hashtable_find(&scan->files, hash, &file, is_file);
    if (slot)
        return &((known_file *)slot->item)->source;

    known_file *const added = NEW(known_file, .handle = file);
    table_add_item(&scan->files, hash, added);
    source_file *const source = &added->source;
    source->path = take_string(clang_getFileName(file));
    while (starts_with(source->path, "./") && source->path[2] != '/')
        source->path += 2;
    source->text = clang_getFileContents(scan->unit, file, &source->size);
    return source;
}

place scan_place(scanner *scan, CXSourceLocation location)
{
    CXFile file;
    place at;
    clang_getFileLocation(location, &file, NULL, NULL, &at.offset);
    at.file = scan_file(scan, file);
    return at;
}

place place_of(scanner *scan, CXCursor cursor)
{
    return scan_place(scan, clang_getCursorLocation(cursor));
}

const char *scan_library_version(void)
{
    return take_string(clang_getClangVersion());
}

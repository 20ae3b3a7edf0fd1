/* What the parts of the scan share. */
#pragma once

#include "base/buffer.h"
#include "scan/scan.h"

#include <clang-c/Index.h>

/* The enumerator that follows the headers. */
#define TALLY_NAME "idem_tally"

typedef struct scanner {
    CXTranslationUnit unit;
    model *model;
    table files;        /* by CXFile */
    table records;      /* by canonical cursor */
    table enumerations; /* the same */
    table enum_names;
    table aliases;   /* by name */
    table constants; /* by expanded text */
    idem_buffer met; /* a byte for each serial number: whether its annotation has been met */
    size_t met_count;
    const c_type *builtin_types[CXType_LastBuiltin + 1][2]; /* plain, and const */
} scanner;

/* Disposes of `string`. */
const char *take_string(CXString string);

source_file *scan_file(scanner *scan, CXFile file);
place scan_place(scanner *scan, CXSourceLocation location);
place place_of(scanner *scan, CXCursor cursor);

const c_type *scan_type(scanner *scan, CXType type);

/* Whether `type`, as written, leads to a `long`, a size_t or their like. */
bool scan_is_long(CXType type);

const enumeration *scan_enumeration(scanner *scan, CXCursor declaration);

/* As scan_type(), with the typedef names and the sizes of structs. */
const c_type *scan_member_type(scanner *scan, CXType written);

/* IDEM_FOREIGN declares a struct of a pointer to `type`, and then the member `marks`. */
#define FOREIGN_MARKS_NAME "idem_foreign_marks"
void scan_foreign(scanner *scan, CXCursor marks, const c_type *type);

/* The one record for all declarations of a struct or union. */
record *record_at(scanner *scan, CXCursor declaration);

/* Add the annotations on `declaration` to `list`, which may be NULL, and to the model. */
void scan_annotations(scanner *scan, CXCursor declaration, site on, annotation_list *list);

/* The number in "idem:SERIAL", and what follows it; -1 for any other text. */
long long read_serial(const char *text, const char **rest);

/* Give annotations their values, once everything has been scanned. */
void attach_constants(scanner *scan);

void scan_declarations(scanner *scan);

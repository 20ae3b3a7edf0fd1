/* What the parts of the scan share. */
#pragma once

#include "scan/scan.h"

#include <clang-c/Index.h>

typedef struct scanner {
    CXTranslationUnit unit;
    model *model;
    table files;     /* by CXFile */
    table records;   /* by canonical cursor */
    table constants; /* by expanded text */
} scanner;

/* Disposes of `string`. */
const char *take_string(CXString string);

source_file *scan_file(scanner *scan, CXFile file);
place scan_place(scanner *scan, CXSourceLocation location);

const c_type *scan_type(scanner *scan, CXType type);

/* The one record for all declarations of a struct or union. */
record *record_at(scanner *scan, CXCursor declaration);

/* Add the annotations on `declaration` to `list`, which may be NULL, and to the model. */
void scan_annotations(scanner *scan, CXCursor declaration, site on, annotation_list *list);

/* Give annotations their values, once everything has been scanned. */
void attach_constants(scanner *scan);

void scan_declarations(scanner *scan);

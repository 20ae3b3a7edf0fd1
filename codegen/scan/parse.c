/* Runs libclang over the headers, and passes on what it objects to. */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

#define INPUT_NAME "idem-gen-input.c"
#define PRELUDE_NAME "/idem-gen-prelude.h"

/*
 * Stand-ins for the types that gcc has and clang lacks. The typedefs are those that glibc would
 * give. An odd _BitInt has the right size, and is no more stored than what it stands for.
 */
static const char prelude[] =
    "#define _Decimal32 _BitInt(31)\n#define _Decimal64 _BitInt(63)\n"
    "#define _Decimal128 _BitInt(127)\n#define __float80 long double\n"
    "#ifndef __FLT16_MAX__\n#define _Float16 _BitInt(15)\n#endif\n"
    "#if __is_identifier(_Float32)\n"
    "typedef float _Float32; typedef double _Float64, _Float32x; typedef long double _Float64x;\n"
    "#if __LDBL_MANT_DIG__ == 113\ntypedef long double _Float128;\n"
    "#elif defined __SIZEOF_FLOAT128__\ntypedef __float128 _Float128;\n#endif\n"
    "#endif\n";

static const char *const own_flags[] = {
    "-DIDEM_GENERATING",         "-w", "-Wno-everything", "-ferror-limit=0",
    "-fmacro-backtrace-limit=0", NULL,
};

static bool is_macro_note(const char *message)
{
    return starts_with(message, "expanded from macro");
}

static bool comes_from_annotation(CXDiagnostic diagnostic)
{
    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(notes); i++) {
        const char *const message =
            take_string(clang_getDiagnosticSpelling(clang_getDiagnosticInSet(notes, i)));
        if (is_macro_note(message) && strstr(message, "'IDEM_ANNOTATE"))
            return true;
    }
    return false;
}

static void report_parse_error(scanner *scan, CXDiagnostic diagnostic, place at, bool is_cxx)
{
    const char *const message = take_string(clang_getDiagnosticSpelling(diagnostic));
    report(at, "parse-error", "%s", message);

    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(notes); i++) {
        CXDiagnostic note = clang_getDiagnosticInSet(notes, i);
        const char *const text = take_string(clang_getDiagnosticSpelling(note));
        const place noted = scan_place(scan, clang_getDiagnosticLocation(note));
        if (noted.file && !is_macro_note(text) && !starts_with(text, "in file included from"))
            advise(noted, "%s", text);
    }
    if (is_cxx)
        advise(at, "this compiles as C++, and idem-gen reads C: move the annotated declarations to "
                   "a header that compiles as C, whose structs have no C++ members (for a "
                   "std::string, hold its c_str() in a const char *), and include that here");
    else if (strstr(message, ".idem.h' file not found"))
        advise(at, "if it is another map's, generate that first and give -I for its folder; a "
                   "header cannot include the file that is generated from it");
    else if (strstr(message, "file not found"))
        advise(at, "give idem-gen the compiler's -I flags after '--'");
    else if (comes_from_annotation(diagnostic) || strstr(message, "'annotate'"))
        advise(at, "check the annotation's place, and that its arguments are constants in range");
    else
        advise(at, "the header must compile alone as C: include <idem/idem.h> and all that it "
                   "uses, and give idem-gen the compiler's -D flags after '--'");
}

/* A constant of a type that has a stand-in is an error to clang, and of no concern to us. */
static bool is_error(CXDiagnostic diagnostic)
{
    static const char *const suffixes[] = { "df",   "dd",   "dl",   "f16", "f32", "f64",
                                            "f128", "f32x", "f64x", "w",   NULL };
    if (clang_getDiagnosticSeverity(diagnostic) < CXDiagnostic_Error)
        return false;
    const char *const message = take_string(clang_getDiagnosticSpelling(diagnostic));
    for (const char *const *suffix = suffixes; *suffix; suffix++)
        if (strcasecmp(message, format("invalid suffix '%s' on floating constant", *suffix)) == 0)
            return false;
    return true;
}

static bool has_errors(CXTranslationUnit unit)
{
    CXDiagnosticSet all = clang_getDiagnosticSetFromTU(unit);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(all); i++)
        if (is_error(clang_getDiagnosticInSet(all, i)))
            return true;
    return false;
}

static void report_parse_errors(scanner *scan, bool is_cxx)
{
    place last = { 0 };
    CXDiagnosticSet all = clang_getDiagnosticSetFromTU(scan->unit);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(all); i++) {
        CXDiagnostic diagnostic = clang_getDiagnosticInSet(all, i);
        place at = scan_place(scan, clang_getDiagnosticLocation(diagnostic));
        if (at.file && equal(at.file->path, INPUT_NAME))
            at.file = NULL; /* the last header ended in the middle of something */
        const bool repeats = at.file && at.file == last.file && at.offset == last.offset;
        if (is_error(diagnostic) && !repeats) {
            report_parse_error(scan, diagnostic, at, is_cxx);
            last = at;
            if (is_cxx)
                return; /* the rest would say the same */
        }
    }
}

static void add_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    (void)stack;
    scanner *const scan = data;
    source_file *const source = depth > 0 ? scan_file(scan, file) : NULL;
    if (source && !equal(source->path, PRELUDE_NAME))
        LIST_APPEND(scan->model->files, source);
}

/* Given a plain -include, clang would load another compiler's precompiled copy of the header. */
static void include(text_list *arguments, const char *header)
{
    const char *const words[] = { "-Xclang", "-include", "-Xclang", header };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        LIST_APPEND(*arguments, words[i]);
}

static CXTranslationUnit parse(const text_list *headers, const text_list *flags)
{
    text_list arguments = { 0 };
    LIST_APPEND(arguments, "-xc");
    for (const char *const *flag = own_flags; *flag; flag++)
        LIST_APPEND(arguments, *flag);
    include(&arguments, PRELUDE_NAME);
    for (size_t i = 0; i < flags->count; i++) {
        if (equal(flags->items[i], "-include"))
            include(&arguments, flags->items[++i]);
        else
            LIST_APPEND(arguments, flags->items[i]);
    }
    LIST_FOREACH (const char, header, *headers)
        include(&arguments, header);

    /* The model points into the unit, so both stay until the program exits. */
    static LIST(void) kept;
    CXIndex index = clang_createIndex(0, 0);
    CXTranslationUnit unit;
    static const char text[] = "enum { " TALLY_NAME " = __COUNTER__ };\n";
    struct CXUnsavedFile inputs[] = {
        { INPUT_NAME, text, sizeof text - 1 },
        { PRELUDE_NAME, prelude, sizeof prelude - 1 },
    };
    if (clang_parseTranslationUnit2(index, INPUT_NAME, arguments.items, (int)arguments.count,
                                    inputs, 2, CXTranslationUnit_SkipFunctionBodies,
                                    &unit) != CXError_Success)
        fail("libclang could not start; check the -std and --target flags after '--'");
    LIST_APPEND(kept, index);
    LIST_APPEND(kept, unit);
    return unit;
}

/*
 * clang drops annotations in some positions, not always with a warning. A serial number that
 * was not met is either one of those or another use of __COUNTER__. A second parse, in which
 * every annotation raises an error with its number, tells which and where.
 */
static void report_lost_annotations(const scanner *first, const text_list *headers,
                                    const text_list *flags)
{
    text_list locating = { 0 };
    LIST_FOREACH (const char, flag, *flags)
        LIST_APPEND(locating, flag);
    LIST_APPEND(locating, "-DIDEM_LOCATING");
    scanner second = { .unit = parse(headers, &locating) };

    CXDiagnosticSet all = clang_getDiagnosticSetFromTU(second.unit);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(all); i++) {
        CXDiagnostic diagnostic = clang_getDiagnosticInSet(all, i);
        const char *rest;
        const long long serial =
            read_serial(take_string(clang_getDiagnosticSpelling(diagnostic)), &rest);
        if (serial < 0 || ((size_t)serial < first->met.size && first->met.data[serial]))
            continue;
        const place at = scan_place(&second, clang_getDiagnosticLocation(diagnostic));
        report(at, "dropped-annotation", "an annotation in this position is lost");
        advise(at, "write a struct's annotations after 'struct' where it is defined, a field's "
                   "before its whole type, and a function's on its first declaration");
    }
}

static bool compiles_as_cxx(const text_list *headers, const text_list *flags)
{
    text_list cxx = { 0 };
    LIST_FOREACH (const char, flag, *flags)
        if (!starts_with(flag, "-std="))
            LIST_APPEND(cxx, flag);
    LIST_APPEND(cxx, "-xc++");
    LIST_APPEND(cxx, "-std=gnu++20");
    LIST_APPEND(cxx, "-UIDEM_GENERATING");
    if (has_errors(parse(headers, &cxx)))
        return false;

    /* With annotations off, a fault in one of them would not show. */
    text_list plain = { 0 };
    LIST_FOREACH (const char, flag, *flags)
        LIST_APPEND(plain, flag);
    LIST_APPEND(plain, "-UIDEM_GENERATING");
    return has_errors(parse(headers, &plain));
}

model *scan_headers(const text_list *headers, const text_list *flags)
{
    scanner scan = { .unit = parse(headers, flags), .model = NEW(model, .tally = 0) };
    if (has_errors(scan.unit)) { /* after one, unknown types read as int */
        report_parse_errors(&scan, compiles_as_cxx(headers, flags));
        return NULL;
    }

    clang_getInclusions(scan.unit, add_file, &scan);
    LIST_FOREACH (const char, header, *headers) {
        source_file *const source = scan_file(&scan, clang_getFile(scan.unit, header));
        if (source)
            source->named = true;
    }
    scan_declarations(&scan);
    attach_constants(&scan);
    if (scan.met_count != (size_t)scan.model->tally)
        report_lost_annotations(&scan, headers, flags);
    return scan.model;
}

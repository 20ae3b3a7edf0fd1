/* Runs libclang over the headers, and passes on what it objects to. */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

#define INPUT_NAME "idem-gen-input.c"

/* Warnings are off, but for those that say that an annotation was dropped. */
static const char *const own_flags[] = {
    "-xc",
    "-DIDEM_GENERATING",
    "-ferror-limit=0",
    "-fmacro-backtrace-limit=0",
    "-Wno-everything",
    "-Wignored-attributes",
    "-Wsystem-headers",
    NULL,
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

static void report_parse_error(scanner *scan, CXDiagnostic diagnostic, place at)
{
    const char *const message = take_string(clang_getDiagnosticSpelling(diagnostic));
    report(at, "parse-error", "%s", message);

    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(notes); i++) {
        CXDiagnostic note = clang_getDiagnosticInSet(notes, i);
        const char *const text = take_string(clang_getDiagnosticSpelling(note));
        if (!is_macro_note(text) && !strstr(text, INPUT_NAME))
            advise(scan_place(scan, clang_getDiagnosticLocation(note)), "%s", text);
    }
    if (strstr(message, "file not found"))
        advise(at, "give idem-gen the compiler's -I flags after '--'");
    else if (comes_from_annotation(diagnostic))
        advise(at, "check the annotation's place, and that its arguments are constants in range");
    else
        advise(at, "the header must compile alone as C: include <idem/idem.h> and all that it "
                   "uses, and give idem-gen the compiler's -D flags after '--'");
}

/* Whether the declarations can be trusted: after an error, unknown types read as int. */
static bool report_diagnostics(scanner *scan)
{
    bool parsed = true;
    place last = { 0 };
    CXDiagnosticSet all = clang_getDiagnosticSetFromTU(scan->unit);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(all); i++) {
        CXDiagnostic diagnostic = clang_getDiagnosticInSet(all, i);
        const place at = scan_place(scan, clang_getDiagnosticLocation(diagnostic));
        if (at.file && at.file == last.file && at.offset == last.offset)
            continue; /* a macro used its argument twice */
        if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error) {
            report_parse_error(scan, diagnostic, at);
            parsed = false;
            last = at;
        } else if (comes_from_annotation(diagnostic)) {
            report(at, "dropped-annotation", "an annotation in this position is lost");
            advise(at, "write a struct's annotations after 'struct' where it is defined, a "
                       "field's before its type, and a function's on its first declaration");
            last = at;
        }
    }
    return parsed;
}

static void add_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    (void)stack;
    scanner *const scan = data;
    source_file *const source = depth > 0 ? scan_file(scan, file) : NULL;
    if (source)
        LIST_APPEND(scan->model->files, source);
}

static CXTranslationUnit parse(const text_list *headers, const text_list *flags)
{
    text_list arguments = { 0 };
    for (const char *const *flag = own_flags; *flag; flag++)
        LIST_APPEND(arguments, *flag);
    LIST_FOREACH (const char, flag, *flags)
        LIST_APPEND(arguments, flag);
    LIST_FOREACH (const char, header, *headers) {
        LIST_APPEND(arguments, "-include");
        LIST_APPEND(arguments, header);
    }

    /* The model points into the unit, so both stay until the program exits. */
    static CXIndex index;
    static CXTranslationUnit unit;
    index = clang_createIndex(0, 0);
    struct CXUnsavedFile input = { INPUT_NAME, "", 0 };
    if (clang_parseTranslationUnit2(index, INPUT_NAME, arguments.items, (int)arguments.count,
                                    &input, 1, CXTranslationUnit_SkipFunctionBodies,
                                    &unit) != CXError_Success)
        fail("libclang could not start; check the -std and --target flags after '--'");
    return unit;
}

model *scan_headers(const text_list *headers, const text_list *flags)
{
    scanner scan = { .unit = parse(headers, flags), .model = NEW(model) };
    if (!report_diagnostics(&scan))
        return NULL;

    clang_getInclusions(scan.unit, add_file, &scan);
    LIST_FOREACH (const char, header, *headers) {
        source_file *const source = scan_file(&scan, clang_getFile(scan.unit, header));
        if (source)
            source->named = true;
    }
    scan_declarations(&scan);
    attach_constants(&scan);
    return scan.model;
}

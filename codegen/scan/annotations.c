/* Reads attributes of the form "idem:<serial><word>[:<argument>[\n<expanded>]]". */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

#define CONSTANTS_PREFIX "idem-constants:"

typedef struct annotation_search {
    scanner *scan;
    site site;
    annotation_list *list;
} annotation_search;

static enum CXChildVisitResult take_first(CXCursor child, CXCursor parent, CXClientData data)
{
    (void)parent;
    *(CXCursor *)data = child;
    return CXChildVisit_Break;
}

static enum CXChildVisitResult add_value(CXCursor expression, CXCursor parent, CXClientData data)
{
    if (parent.kind != CXCursor_InitListExpr)
        return CXChildVisit_Recurse;
    if (expression.kind == CXCursor_UnexposedExpr) /* a conversion, which would hide a fraction */
        clang_visitChildren(expression, take_first, &expression);

    constants *const found = data;
    int64_t *const value = NEW(int64_t, 0);
    CXEvalResult result = clang_Cursor_Evaluate(expression);
    if (result && clang_EvalResult_getKind(result) == CXEval_Int)
        *value = clang_EvalResult_isUnsignedInt(result)
                     ? (int64_t)clang_EvalResult_getAsUnsigned(result)
                     : clang_EvalResult_getAsLongLong(result);
    else
        found->all_integers = false;
    if (result && clang_EvalResult_getKind(result) == CXEval_StrLiteral)
        found->text = format("%s", clang_EvalResult_getAsStr(result));
    if (result && clang_EvalResult_getKind(result) == CXEval_Float) {
        found->is_real = true;
        found->real = clang_EvalResult_getAsDouble(result);
    }
    if (result)
        clang_EvalResult_dispose(result);
    LIST_APPEND(found->values, value);
    return CXChildVisit_Continue;
}

/* `holder` is the member that IDEM_ANNOTATE_CONSTANTS declares. */
static void scan_constants(scanner *scan, CXCursor holder, const char *expanded)
{
    constants *const found = NEW(constants, .all_integers = true);
    if (!table_add(&scan->constants, expanded, found))
        clang_visitChildren(holder, add_value, found);
}

void attach_constants(scanner *scan)
{
    LIST_FOREACH (annotation, mark, scan->model->annotations) {
        if (!annotation_rules[mark->kind].has_constants)
            continue;
        mark->constants = table_find(&scan->constants, mark->expanded);
        if (!mark->constants)
            mark->constants = NEW(constants, 0);
    }
}

/* A later declaration inherits the annotations of earlier ones, and may repeat them. */
static void add_annotation(const annotation_search *search, annotation *mark)
{
    if (search->list) {
        LIST_FOREACH (const annotation, earlier, *search->list) {
            if (earlier->kind != mark->kind ||
                (annotation_rules[mark->kind].repeats && !equal(earlier->argument, mark->argument)))
                continue;
            if (!equal(earlier->argument, mark->argument)) {
                report(mark->place, "repeated-annotation", "%s is given twice", macro_of(mark));
                advise(earlier->place, "the other is here; write one");
            }
            return;
        }
        LIST_APPEND(*search->list, mark);
    }
    LIST_APPEND(search->scan->model->annotations, mark);
}

long long read_serial(const char *text, const char **rest)
{
    if (!starts_with(text, "idem:"))
        return -1;
    char *end;
    const long long serial = strtoll(text + strlen("idem:"), &end, 10);
    *rest = end;
    return serial;
}

static void note_serial(scanner *scan, size_t serial)
{
    idem_buffer *const met = &scan->met;
    met->arena = &heap;
    while (met->size <= serial && !met->failed)
        idem_buffer_append(met, "", 1);
    if (met->failed)
        out_of_memory();
    scan->met_count += !met->data[serial];
    met->data[serial] = 1;
}

static void read_attribute(const annotation_search *search, CXCursor attribute, CXCursor holder)
{
    const char *const text = take_string(clang_getCursorSpelling(attribute));
    if (starts_with(text, CONSTANTS_PREFIX))
        scan_constants(search->scan, holder, text + strlen(CONSTANTS_PREFIX));
    const char *rest;
    const long long serial = read_serial(text, &rest);
    if (serial < 0)
        return;
    note_serial(search->scan, (size_t)serial);

    char *const word = copy_text(rest, strlen(rest));
    char *argument = strchrnul(word, ':');
    if (*argument)
        *argument++ = '\0';

    annotation *const mark =
        NEW(annotation, .place = place_of(search->scan, attribute), .site = search->site);
    while (mark->kind < ANNOTATION_KINDS && !equal(annotation_rules[mark->kind].word, word))
        mark->kind++;
    if (mark->kind == ANNOTATION_KINDS) {
        report(mark->place, "unknown-annotation", "this idem-gen does not know '%s'", word);
        advise(mark->place, "use the idem-gen that came with these idem headers");
        return;
    }
    if (annotation_rules[mark->kind].has_constants) {
        char *expanded = strchrnul(argument, '\n');
        if (*expanded)
            *expanded++ = '\0';
        mark->expanded = expanded;
    }
    /* A name that a NUL cut short is refused as empty. */
    if (mark->kind == ANNOTATION_NAME || mark->kind == ANNOTATION_EVENT_HANDLER)
        argument[ends_with(argument, ";") ? strlen(argument) - 1 : 0] = '\0';
    mark->argument = argument;
    add_annotation(search, mark);
}

/* Attributes come before any other child. */
static enum CXChildVisitResult visit(CXCursor child, CXCursor parent, CXClientData data)
{
    const annotation_search *const search = data;
    if (child.kind == CXCursor_AnnotateAttr)
        read_attribute(search, child, parent);
    return clang_isAttribute(child.kind) ? CXChildVisit_Continue : CXChildVisit_Break;
}

void scan_annotations(scanner *scan, CXCursor declaration, site on, annotation_list *list)
{
    annotation_search search = { scan, on, list };
    if (clang_Cursor_hasAttrs(declaration))
        clang_visitChildren(declaration, visit, &search);
}

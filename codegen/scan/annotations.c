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
    int64_t *const value = NEW(int64_t);
    CXEvalResult result = clang_Cursor_Evaluate(expression);
    if (result && clang_EvalResult_getKind(result) == CXEval_Int)
        *value = clang_EvalResult_isUnsignedInt(result)
                     ? (int64_t)clang_EvalResult_getAsUnsigned(result)
                     : clang_EvalResult_getAsLongLong(result);
    else
        found->all_integers = false;
    if (result)
        clang_EvalResult_dispose(result);
    LIST_APPEND(found->values, value);
    return CXChildVisit_Continue;
}

/* `holder` is the member that IDEM_ANNOTATE_CONSTANTS declares. */
static void scan_constants(scanner *scan, CXCursor holder, const char *expanded)
{
    if (table_find_text(&scan->constants, expanded))
        return;
    constants *const found = NEW(constants);
    found->all_integers = true;
    clang_visitChildren(holder, add_value, found);
    table_add_text(&scan->constants, expanded, found);
}

void attach_constants(scanner *scan)
{
    LIST_FOREACH (annotation, mark, scan->model->annotations) {
        if (!annotation_rules[mark->kind].has_constants)
            continue;
        mark->constants = table_find_text(&scan->constants, mark->expanded);
        if (!mark->constants)
            mark->constants = NEW(constants);
    }
}

/* A later declaration inherits the annotations of earlier ones, and may repeat them. */
static void add_annotation(const annotation_search *search, annotation *mark)
{
    if (search->list) {
        LIST_FOREACH (const annotation, earlier, *search->list) {
            if (earlier->kind != mark->kind ||
                (mark->kind == ANNOTATION_ROUTE && !equal(earlier->argument, mark->argument)))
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

/* The hash is the whole serial. */
static bool same_serial(const void *key, const void *other)
{
    (void)key;
    (void)other;
    return true;
}

bool was_met(const scanner *scan, long long serial)
{
    return table_find(&scan->serials, (size_t)serial, NULL, same_serial);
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
    if (!was_met(search->scan, serial))
        table_add(&search->scan->serials, (size_t)serial, text, search->scan);

    char *const word = copy_text(rest, strlen(rest));
    char *argument = strchrnul(word, ':');
    if (*argument)
        *argument++ = '\0';

    annotation *const mark = NEW(annotation);
    mark->place = scan_place(search->scan, clang_getCursorLocation(attribute));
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
    mark->site = search->site;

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

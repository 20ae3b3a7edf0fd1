/* Reads attributes of the form "idem:WORD[:ARGUMENT[\nEXPANDED]];". */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

typedef struct annotation_search {
    scanner *scan;
    site site;
    annotation_list *list;
} annotation_search;

static enum CXChildVisitResult add_value(CXCursor expression, CXCursor parent, CXClientData data)
{
    if (parent.kind != CXCursor_InitListExpr)
        return CXChildVisit_Recurse;
    constants *const found = data;
    int64_t *const value = NEW(int64_t);
    CXEvalResult result = clang_Cursor_Evaluate(expression);
    if (result && clang_EvalResult_getKind(result) == CXEval_Int)
        *value = clang_EvalResult_getAsLongLong(result);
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
            if (earlier->kind != mark->kind)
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

static void read_attribute(const annotation_search *search, CXCursor attribute, CXCursor holder)
{
    const char *const text = take_string(clang_getCursorSpelling(attribute));
    if (!starts_with(text, "idem:"))
        return;
    const bool whole = ends_with(text, ";");
    char *const word = copy_text(text + strlen("idem:"), strlen(text) - strlen("idem:") - whole);
    char *argument = strchrnul(word, ':');
    if (*argument)
        *argument++ = '\0';
    if (equal(word, "constants")) {
        scan_constants(search->scan, holder, argument);
        return;
    }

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
    mark->argument = argument;
    mark->site = search->site;
    mark->cut_short = !whole;
    add_annotation(search, mark);
}

static enum CXChildVisitResult visit(CXCursor child, CXCursor parent, CXClientData data)
{
    const annotation_search *const search = data;
    if (child.kind == CXCursor_AnnotateAttr)
        read_attribute(search, child, parent);
    else if (child.kind == CXCursor_ParmDecl)
        scan_annotations(search->scan, child, SITE_OTHER, NULL);
    return CXChildVisit_Continue;
}

void scan_annotations(scanner *scan, CXCursor declaration, site on, annotation_list *list)
{
    annotation_search search = { scan, on, list };
    clang_visitChildren(declaration, visit, &search);
}

#include "annotation.h"

#define ON_A_COMMAND "mark the struct IDEM_COMMAND, or remove this"
#define IN_A_COMMAND \
    "mark its struct IDEM_COMMAND, hold that struct by value in one, or remove this"
#define IN_A_STORED_STRUCT "it is for a field of a keyed command, its result or an event; remove it"
#define ON_A_HANDLER "mark the function IDEM_HANDLER, or remove this"
#define ON_AN_EVENT_HANDLER "mark the function IDEM_EVENT_HANDLER, or remove this"
#define ON_A_COMMAND_OR_ROUTE \
    "mark the struct IDEM_COMMAND or the function IDEM_ROUTE, or remove this"

#define RULE(name, ...) { .macro = "IDEM_" #name, __VA_ARGS__ },
const annotation_rule annotation_rules[ANNOTATION_KINDS] = { ANNOTATIONS(RULE) };

annotation *find_annotation(const annotation_list *list, annotation_kind kind)
{
    LIST_FOREACH (annotation, mark, *list)
        if (mark->kind == kind && (mark->site & annotation_rules[kind].sites))
            return mark;
    return NULL;
}

annotation *use_annotation(const annotation_list *list, annotation_kind kind)
{
    annotation *const mark = find_annotation(list, kind);
    if (mark)
        mark->used = true;
    return mark;
}

const char *macro_of(const annotation *mark)
{
    return annotation_rules[mark->kind].macro;
}

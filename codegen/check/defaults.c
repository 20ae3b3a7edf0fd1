/* IDEM_DEFAULT: a field's usual value must be one that the field can hold. */
#include "check/checks.h"

#include <string.h>

static bool holds_number(const field *of, const constants *given)
{
    const c_type *const type = of->member->type;
    if (type->kind == TYPE_FLOAT)
        return given->all_integers || given->is_real;
    return given->all_integers && member_can_hold(of->member, *given->values.items[0]);
}

static bool holds(const field *of, const constants *given)
{
    const idem_kind kind = of->shape->kind;
    if (given->values.count != 1)
        return false;
    if (kind == IDEM_KIND_INT || kind == IDEM_KIND_FLOAT ||
        (kind == IDEM_KIND_TEXT && !of->shape->type->target))
        return holds_number(of, given);
    return given->text && (kind == IDEM_KIND_STRING ||
                           (kind == IDEM_KIND_TEXT && strlen(given->text) < of->shape->type->size));
}

static void check_is_free(const field *count_or_tag)
{
    annotation *const mark = count_or_tag ? FIND(count_or_tag->member, DEFAULT) : NULL;
    if (mark && !mark->used) {
        report(mark->place, "bad-default", "'%s' is a count or a tag, whose usual value is 0",
               count_or_tag->path);
        advise(mark->place, "remove this");
        mark->used = true;
    }
}

void check_defaults(const plan *into)
{
    LIST_FOREACH (const layout, holder, into->layouts) {
        LIST_FOREACH (const field, each, holder->fields) {
            check_is_free(each->count);
            check_is_free(each->tag);
        }
        LIST_FOREACH (field, each, holder->fields) {
            annotation *const mark = FIND(each->member, DEFAULT);
            if (!mark || mark->used)
                continue;
            mark->used = true;
            if (each->shape && !holds(each, mark->constants)) {
                report(mark->place, "bad-default", "'%s' cannot be the usual value of '%s'",
                       mark->argument, each->path);
                advise(mark->place, "give one constant that the field can hold: a number, an "
                                    "enumerator, or text in quotes; in a struct, mark its fields");
            } else if (each->shape) {
                each->usual = mark;
            }
        }
    }
}

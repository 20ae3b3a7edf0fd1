/* Puts what IDEM_FOREIGN and IDEM_FOREIGN_FIELD say where the other checks will find it. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

static annotation *declared_for(const c_type *type, bool pointer)
{
    for (const alias *name = type->alias; name; name = name->next)
        if (name->foreign[pointer])
            return name->foreign[pointer];
    return type->record ? type->record->foreign[pointer] : NULL;
}

annotation *foreign_annotation(const c_type *type, annotation_kind kind)
{
    annotation *mark = declared_for(type, false);
    if (!mark && type->kind == TYPE_POINTER)
        mark = declared_for(type->target, true);
    return mark && mark->kind == kind ? mark : NULL;
}

static void refuse(const foreign *declaration, const char *problem, const char *fix)
{
    report(declaration->place, "bad-foreign", "%s", problem);
    advise(declaration->place, "%s", fix);
    LIST_FOREACH (annotation, mark, declaration->annotations)
        mark->used = true;
}

static void report_repeat(const annotation *mark, const annotation *earlier)
{
    if (mark->kind != earlier->kind) {
        report_conflict(mark, earlier);
    } else if (!equal(mark->argument, earlier->argument)) {
        report(mark->place, "repeated-annotation", "%s is given twice", macro_of(mark));
        advise(earlier->place, "the other is here; write one");
    }
}

static void declare_type(const foreign *declaration)
{
    const c_type *const written = declaration->type;
    const bool pointer = written->kind == TYPE_POINTER && !written->alias;
    const c_type *const type = pointer ? written->target : written;
    if (!type->record && !type->alias) {
        refuse(declaration, "IDEM_FOREIGN is not for this type",
               "name a struct, a union, a typedef, or a pointer to one of those");
        return;
    }
    if (type->record && !pointer && (FIND(type->record, COMMAND) || FIND(type->record, EVENT))) {
        refuse(declaration, "a command or an event is stored by its fields",
               "annotate those, or hold the foreign type in one of them");
        return;
    }
    annotation **const slot =
        &(type->record ? type->record->foreign : type->alias->foreign)[pointer];
    LIST_FOREACH (annotation, mark, declaration->annotations) {
        if (!(annotation_rules[mark->kind].sites & SITE_TYPE))
            continue;
        if (*slot)
            report_repeat(mark, *slot);
        else
            *slot = mark;
        const c_type *const letter = written->target ? written->target : written;
        if (mark->kind == ANNOTATION_TEXT && !is_letter(letter)) {
            report(mark->place, "misplaced-annotation", "IDEM_TEXT has no meaning on this type");
            advise(mark->place, "it is for one-byte characters; use IDEM_CODEC");
        }
    }
}

/* Also sets `*around` to the anonymous union that the member is in, if it is in one. */
static member *member_named(const record *holder, const char *name, member **around)
{
    LIST_FOREACH (member, each, holder->members) {
        member *const found = *each->name ? each : member_named(each->type->record, name, around);
        if (!found || !equal(found->name, name))
            continue;
        if (!*each->name && each->type->record->is_union && !*around)
            *around = each;
        return found;
    }
    return NULL;
}

static void declare_field(const foreign *declaration)
{
    member *found = NULL;
    member *around = NULL;
    const record *holder = innermost(declaration->type)->record;
    char *rest = format("%s", declaration->path);
    do {
        const char *const name = strsep(&rest, ".");
        around = NULL;
        found = holder ? member_named(holder, name, &around) : NULL;
        if (!found) {
            refuse(declaration, format("there is no member '%s' in this type", declaration->path),
                   "include the definition of a struct or union, and name one of its members, or "
                   "write outer.inner for a member of a member");
            return;
        }
        holder = innermost(found->type)->record;
    } while (rest);
    LIST_FOREACH (annotation, mark, declaration->annotations) {
        /* An anonymous union has no name to be called by, so its members speak for it. */
        member *const to = mark->kind == ANNOTATION_TAG && around ? around : found;
        const annotation *const earlier = find_annotation(&to->annotations, mark->kind);
        mark->is_foreign = true;
        mark->used = earlier;
        if (earlier)
            report_repeat(mark, earlier);
        else
            LIST_APPEND(to->annotations, mark);
    }
}

/* What is said of a member itself comes before what is said of its type. */
static void inherit(member *of)
{
    if (FIND(of, IGNORE) || FIND(of, CODEC) || FIND(of, BYTES) || !*of->name)
        return;
    annotation *mark = foreign_annotation(of->type, ANNOTATION_CODEC);
    if (!mark)
        mark = foreign_annotation(of->type, ANNOTATION_BYTES);
    for (const c_type *type = of->type; type && !mark; type = type->target) {
        if (foreign_annotation(type, ANNOTATION_CODEC))
            break;
        mark = foreign_annotation(type, ANNOTATION_IGNORE);
    }
    if (mark)
        LIST_APPEND(of->annotations, mark);
}

void apply_foreign_declarations(const model *source)
{
    LIST_FOREACH (const foreign, each, source->foreigns) {
        if (each->annotations.count == 0)
            refuse(each, "this says nothing of the type", "end it with an annotation");
        else if (each->path)
            declare_field(each);
        else
            declare_type(each);
    }
    if (source->foreigns.count > 0)
        LIST_FOREACH (const record, holder, source->records)
            LIST_FOREACH (member, each, holder->members)
                inherit(each);
}

bool is_included(place at)
{
    return at.file && !at.file->named;
}

void advise_foreign(const record *holder, const member *of, const char *annotations)
{
    const char *path = of->name;
    for (; !record_name(holder) && holder->holder; holder = holder->holder)
        if (*holder->held_as)
            path = format("%s.%s", holder->held_as, path);
    if (is_included(of->place) && record_name(holder))
        advise(of->place,
               "if this header is not yours, say so from your own: "
               "IDEM_FOREIGN_FIELD(%s, %s, %s);",
               record_spelling(holder), path, annotations);
}

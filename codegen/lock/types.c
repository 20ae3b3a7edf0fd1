/* Compares a struct with its earlier self, field by field. The names of C types do not matter. */
#include "base/text.h"
#include "lock/describe.h"
#include "lock/judge.h"

#include <string.h>

static const char *harm_of(const comparison *in)
{
    return in->used_as == USAGE_RETRY ? "an honest retry could be refused"
                                      : "a stored value could be refused or misread";
}

static void report_field(judge *self, const comparison *in, const field *of, const char *diagnostic,
                         const char *problem, const char *fix)
{
    report_breach(self, &(const breach){
                            .name = format("%s.%s", in->now->id, of->name),
                            .diagnostic = diagnostic,
                            .at = of->member->place,
                            .problem = format("'%s' %s, so %s", of->path, problem, harm_of(in)),
                            .fix = fix,
                        });
}

static bool same_or_absent(const char *one, const char *other)
{
    return one && other ? equal(one, other) : one == other;
}

static bool has_case(const field *of, const char *value)
{
    if (of->arm)
        LIST_FOREACH (const int64_t, each, of->arm->cases->constants->values)
            if (*each == strtoll(value, NULL, 10))
                return true;
    return false;
}

static void judge_cases(judge *self, const comparison *in, const fact *old, const field *now)
{
    const text_list cases = values_of(old, "case");
    if (cases.count == 0 && now->arm)
        report_field(self, in, now, "changed-type", "was not in a union", "move it out again");
    LIST_FOREACH (const char, value, cases)
        if (!has_case(now, value))
            report_field(self, in, now, "changed-type", format("was live for the case %s", value),
                         format("keep %s in its IDEM_CASE, and give new cases new numbers", value));
}

static void judge_sibling(judge *self, const comparison *in, const fact *old, const field *now,
                          const char *option, const field *sibling)
{
    const char *const before = value_of(old, option);
    if (same_or_absent(before, sibling ? sibling->name : NULL))
        return;
    report_field(self, in, now, "changed-type",
                 before ? format("had the %s %s", option, c_string(before))
                        : format("had no %s", option),
                 before ? format("keep that field as its %s, with IDEM_NAME(%s) if you renamed it",
                                 option, c_string(before))
                        : "leave it as it was, and add a new field beside it");
}

static void judge_usual(judge *self, const comparison *in, const fact *old, const field *now)
{
    const char *const before = value_of(old, "default");
    const char *const after = describe_usual(now);
    const bool is_text = starts_with(old->words.items[1], "text");
    if (same_or_absent(before, after) || (is_text && !before && after && !*after))
        return;
    report_field(
        self, in, now, "changed-default",
        format("had the usual value %s", before ? c_string(before) : "zero"),
        before ? format("keep IDEM_DEFAULT(%s); it says what a record without the field "
                        "meant, whatever new commands set",
                        is_text || equal(old->words.items[1], "string") ? c_string(before) : before)
               : "remove its IDEM_DEFAULT, which must come in the same build as its field");
}

static void judge_field(judge *self, const comparison *in, const fact *old, const field *now)
{
    const char *const before = old->words.items[1];
    const char *fix = "undo that, and add a new field for the new type";
    /* Empty text counts as zero in an array; behind a pointer, only if that is its usual value. */
    const bool had_usual = value_of(old, "default");
    if (!carries_over(self, before, now, in->used_as, &fix) ||
        (had_usual && in->used_as == USAGE_RETRY && starts_with(before, "text") &&
         now->shape->kind == IDEM_KIND_STRING))
        report_field(
            self, in, now, "changed-type",
            format("was %s and is now %s", before, describe_shape(now->shape, now->member)), fix);
    judge_sibling(self, in, old, now, "count", now->count);
    judge_sibling(self, in, old, now, "tag", now->tag);
    judge_cases(self, in, old, now);
    judge_usual(self, in, old, now);
}

static bool has_zero(const enumeration *of)
{
    LIST_FOREACH (const enumerator, each, of->enumerators)
        if (each->value == 0)
            return true;
    return false;
}

static bool holds_codec(const shape *of)
{
    if (of->kind == IDEM_KIND_ARRAY)
        return holds_codec(of->element);
    if (of->kind == IDEM_KIND_STRUCT)
        LIST_FOREACH (const field, each, of->layout->fields)
            if (!each->arm && !each->count && holds_codec(each->shape))
                return true;
    return of->codec;
}

static bool is_in_new_case(const comparison *in, const field *of)
{
    LIST_FOREACH (const fact, old, in->old) {
        const text_list cases = values_of(old, "case");
        LIST_FOREACH (const char, value, cases)
            if (has_case(of, value))
                return false;
    }
    return of->arm;
}

static bool is_tag(const layout *in, const field *of)
{
    LIST_FOREACH (const field, each, in->fields)
        if (each->tag == of)
            return true;
    return false;
}

/* A new field is safe while it has its usual value. `had` marks the others, by index. */
static void judge_added(judge *self, const comparison *in, field *added, const bool *had)
{
    const enumeration *const values = added->shape->codec ? NULL : added->shape->type->enumeration;
    if (added->count && had[added->count->index])
        report_field(self, in, added, "new-field", "is new, and its count is not",
                     "give it a count of its own");
    else if (added->usual || added->count || added->is_count || is_in_new_case(in, added) ||
             (in->used_as == USAGE_RETRY &&
              (FIND(added->member, KEY) || FIND(added->member, SCOPE))))
        return;
    else if (values && values->enumerators.count > 0 && !has_zero(values) &&
             !is_tag(in->now, added))
        report_field(self, in, added, "new-field", "is new, and none of its enumerators is 0",
                     format("say what earlier builds meant, as in IDEM_DEFAULT(%s)",
                            values->enumerators.items[0]->name));
    else if (in->used_as == USAGE_RETRY && holds_codec(added->shape))
        report_field(self, in, added, "new-field", "is new, and what its codec packs is unknown",
                     "have the codec pack its usual value as nil, and then accept this");
    else if (in->used_as == USAGE_RETRY && !added->shape->element && !added->shape->layout)
        LIST_APPEND(self->added, added);
}

static void report_gone(judge *self, const comparison *in, const fact *old, const field_list *added)
{
    const field *heir = added->count == 1 ? added->items[0] : NULL;
    for (size_t i = 0; !heir && i < added->count; i++)
        if (equal(describe_shape(added->items[i]->shape, added->items[i]->member),
                  old->words.items[1]))
            heir = added->items[i];
    const char *const name = old->words.items[0];
    report_breach(
        self,
        &(const breach){
            .name = format("%s.%s", in->now->id, name),
            .diagnostic = "removed-name",
            .at = in->now->record->place,
            .problem = format("the field %s of '%s' is gone, so %s", c_string(name), in->now->id,
                              harm_of(in)),
            .fix_at = heir ? heir->member->place : (place){ 0 },
            .fix =
                heir ? format("if this is it, write IDEM_NAME(%s) before its type", c_string(name))
                     : "put it back; once it is removed, add no field to its struct for a TTL",
        });
}

static int by_stored_name(const void *name, const void *candidate)
{
    return strcmp(name, (*(const field *const *)candidate)->name);
}

static void judge_struct(judge *self, const comparison *in)
{
    const field_list *const fields = &in->now->fields;
    bool *const had = allocate(fields->count + 1);
    fact_list gone = { 0 };
    LIST_FOREACH (const fact, old, in->old) {
        field *const *const now = fields->count > 0
                                      ? bsearch(old->words.items[0], fields->items, fields->count,
                                                sizeof(field *), by_stored_name)
                                      : NULL;
        if (now) {
            had[(*now)->index] = true;
            judge_field(self, in, old, *now);
        } else {
            LIST_APPEND(gone, old);
        }
    }

    field_list added = { 0 };
    LIST_FOREACH (field, each, *fields)
        if (!had[each->index])
            LIST_APPEND(added, each);
    LIST_FOREACH (const fact, old, gone)
        report_gone(self, in, old, &added);
    LIST_FOREACH (field, each, added)
        judge_added(self, in, each, had);
}

void judge_structs(judge *self)
{
    for (size_t i = 0; i < self->comparisons.count; i++)
        judge_struct(self, self->comparisons.items[i]);
}

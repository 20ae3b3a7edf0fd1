/* Which fields of a command its route fills from the path, the key and the scope. */
#include "base/text.h"
#include "check/checks.h"

/* Whether one piece of text can stand for it. */
static bool is_one_value(const shape *of, unsigned depth)
{
    if (of->kind == IDEM_KIND_OPTIONAL)
        return of->element->kind != IDEM_KIND_STRUCT && is_one_value(of->element, depth);
    if (of->kind != IDEM_KIND_STRUCT || depth == IDEM_DEPTH_MAX)
        return !of->element && !of->layout;
    size_t values = 0;
    LIST_FOREACH (const field, each, of->layout->fields)
        if (!each->is_count &&
            (++values > 1 || !each->shape || !is_one_value(each->shape, depth + 1)))
            return false;
    return values == 1;
}

static bool is_parameter(const route *in, const field *wanted)
{
    LIST_FOREACH (const field, each, in->parameters)
        if (starts_with(format("%s.", wanted->path), format("%s.", each->path)))
            return true;
    return false;
}

/* What keeps the path, the key or the scope from filling it, or NULL. */
static const char *why_unfit(const route *in, const field *of)
{
    if (!is_one_value(of->shape, 0) || of->shape->type->is_flexible)
        return "is not one value of text, bytes or a number, with room of its own";
    if (of->is_count || of->is_tag)
        return "is a count or a tag, which the body decides";
    if (of->count && (of->count->counts_several || of->count->is_tag))
        return "shares its count with a field that the body fills";
    return is_parameter(in, of) ? "is filled by another parameter" : NULL;
}

static void find_parameter(route *into, const char *name)
{
    const command *const served = into->command;
    field *found = find_nested_field(served->layout, name, BY_PATH);
    if (!found)
        found = find_nested_field(served->layout, name, BY_STORED_NAME);
    const char *const fault = found ? why_unfit(into, found) : NULL;
    if (!found) {
        report(into->place, "route-parameter", "'%s' has no field for {%s}",
               record_name(served->record), name);
        advise(served->record->place,
               "add a field '%s' that is not ignored or in a union, or rename the parameter", name);
    } else if (fault) {
        report(into->place, "route-parameter", "{%s} cannot fill '%s'", name, found->path);
        advise(found->member->place, "the field %s", fault);
    } else {
        LIST_APPEND(into->parameters, found);
    }
}

/* The one of `fields` that the path leaves to `source`, or NULL. Any more are reported. */
static field *left_to(const route *in, const field_list *fields, const char *diagnostic,
                      const char *source)
{
    field *left = NULL;
    LIST_FOREACH (field, each, *fields) {
        if (is_parameter(in, each))
            continue;
        if (left) {
            report(in->place, diagnostic, "%s cannot fill both '%s' and '%s'", source, left->path,
                   each->path);
            advise(each->member->place, "name one of them in the path, or make them one field");
            break;
        }
        left = each;
    }
    const char *const fault = left ? why_unfit(in, left) : NULL;
    if (fault) {
        report(in->place, diagnostic, "%s cannot fill '%s'", source, left->path);
        advise(left->member->place, "the field %s", fault);
    }
    return left;
}

/* From the body, a retry would lack a former key and run again, and a scope could be another's. */
static void check_filled(const route *in, const former *of, const field_list *fields,
                         const char *diagnostic)
{
    LIST_FOREACH (const field, each, *fields) {
        if (is_parameter(in, each) || (in->key_field && equal(each->path, in->key_field->path)) ||
            (in->scope_field && equal(each->path, in->scope_field->path)))
            continue;
        report(in->place, diagnostic, "the body would fill '%s', which identified earlier records",
               each->path);
        advise(of->place, "name fields that the path, the key or the scope fills; or, if clients "
                          "did send the key in the body, a key function that reads it");
    }
}

void check_route_fields(route *of)
{
    const command *const served = of->command;
    for (size_t i = 0; served->layout && i < of->pattern.count; i++) {
        const idem_segment *const segment = &of->pattern.segments[i];
        if (segment->kind != IDEM_SEGMENT_LITERAL)
            find_parameter(of, copy_text(segment->text.at, segment->text.size));
    }
    of->scope_field = left_to(of, &served->identity.scopes, "route-scope", "the scope resolver");
    of->key_field = left_to(of, &served->identity.keys, "route-key", "Idempotency-Key");
    if (!of->key_field) {
        report(of->place, "route-key", "'%s' has no field for Idempotency-Key",
               record_name(served->record));
        advise(
            served->record->place,
            "mark a string IDEM_KEY, in place of any key function, and leave it out of the path");
    }
    LIST_FOREACH (const former, each, served->formers) {
        check_filled(of, each, &each->identity.keys, "route-key");
        check_filled(of, each, &each->identity.scopes, "route-scope");
    }
}

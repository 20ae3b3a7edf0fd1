/* Flattens a record into stored fields, and ties each to its count and its tag. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

/* Filler in a system struct, which nobody initialises. */
static bool is_system_padding(const record *holder, const char *name)
{
    return holder->in_system_header &&
           (equal(name, "sin_zero") || starts_with(name, "__pad") ||
            starts_with(name, "__unused") || starts_with(name, "__reserved") ||
            starts_with(name, "__glibc_reserved"));
}

static void add_field(layout_builder *builder, const record *holder, const member *from,
                      const arm *within)
{
    /* Feature macros decide between tm_zone and __tm_zone. */
    const bool hidden = holder->in_system_header && starts_with(from->name, "__");
    const char *const name = stored_name(&from->annotations, from->name + (hidden ? 2 : 0));
    field *const added =
        NEW(field, .name = name, .path = from->name, .member = from, .arm = within);
    added->shape = shape_of_field(builder, added);
    LIST_APPEND(builder->layout->fields, added);
    table_add(&builder->fields_by_c_name, added->path, added);
}

static const arm *arm_for(const layout_builder *builder, const member *of, choice *in)
{
    arm *const made = NEW(arm, FIND(of, CASE), in);
    if (!made->cases && builder->is_stored) {
        report(of->place, "member-without-case",
               "nothing says when this member of a union is live");
        advise(of->place, "add IDEM_CASE(value, ...), or IDEM_IGNORE to leave it out");
        if (*of->name)
            advise_foreign(builder->layout->record, of, "IDEM_CASE(value)");
    }
    return made;
}

static void add_members(layout_builder *builder, const record *holder, const arm *outer,
                        choice *in);

/* As in struct rusage: the second is hidden, and only makes room beside the first. */
static bool has_one_public_member(const record *of)
{
    member *const *const members = of->members.items;
    return of->in_system_header && of->members.count == 2 && is_integer(members[0]->type) &&
           is_integer(members[1]->type) && !starts_with(members[0]->name, "__") &&
           starts_with(members[1]->name, "__");
}

static const member *first_stored_member(const record *of)
{
    LIST_FOREACH (const member, each, of->members) {
        if (FIND(each, IGNORE))
            continue;
        const member *const found = *each->name ? each : first_stored_member(each->type->record);
        if (found)
            return found;
    }
    return NULL;
}

/* As in struct can_frame: they are names for one integer, and all but one are ignored. */
static bool has_one_kept_name(const record *of)
{
    const member *const kept = first_stored_member(of);
    LIST_FOREACH (const member, each, of->members)
        if (!kept || !is_integer(each->type) || !same_type(each->type, kept->type) ||
            each->bit_width || (each != kept && !FIND(each, IGNORE)))
            return false;
    return of->members.count > 1;
}

static void add_anonymous(layout_builder *builder, const member *anonymous, const arm *within)
{
    const record *const inner = anonymous->type->record;
    const annotation *const tag = FIND(anonymous, TAG);
    if (!inner->is_union) {
        if (tag) {
            report(tag->place, "misplaced-annotation", "IDEM_TAG has no meaning on a struct");
            advise(tag->place, "remove it; it is for a union");
        }
        add_members(builder, inner, within, NULL);
    } else if (tag) {
        choice *const made = NEW(choice, .member = anonymous, .outer = within);
        LIST_APPEND(builder->choices, made);
        add_members(builder, inner, within, made);
    } else if (has_one_public_member(inner)) {
        add_field(builder, inner, inner->members.items[0], within);
    } else if (has_one_kept_name(inner)) {
        add_field(builder, inner, first_stored_member(inner), within);
    } else if (builder->is_stored && first_stored_member(inner)) {
        report(anonymous->place, "union-without-tag",
               "nothing says which member of this union is live");
        advise(anonymous->place, "add IDEM_TAG(field) before 'union' and IDEM_CASE(value) on its "
                                 "members, or IDEM_IGNORE to leave it out");
        advise_foreign(builder->layout->record, first_stored_member(inner),
                       "IDEM_TAG(field) IDEM_CASE(value)");
    }
}

static void add_members(layout_builder *builder, const record *holder, const arm *outer, choice *in)
{
    LIST_FOREACH (const member, each, holder->members) {
        if (FIND(each, IGNORE) || is_system_padding(holder, each->name))
            continue;
        const arm *const within = holder->is_union ? arm_for(builder, each, in) : outer;
        if (*each->name)
            add_field(builder, holder, each, within);
        else
            add_anonymous(builder, each, within);
    }
}

static const member *find_member(const record *holder, const char *name)
{
    LIST_FOREACH (const member, each, holder->members) {
        const member *const found = *each->name ? each : find_member(each->type->record, name);
        if (found && equal(found->name, name))
            return found;
    }
    return NULL;
}

/* The integer that an IDEM_COUNT or IDEM_TAG names, which must be live whenever `within` is. */
static field *find_sibling(const layout_builder *in, const annotation *mark, const arm *within)
{
    const bool is_tag = mark->kind == ANNOTATION_TAG;
    const char *const problem = is_tag ? "bad-tag" : "bad-count";
    field *const found = table_find(&in->fields_by_c_name, mark->argument);

    if (!found) {
        const member *const ignored = find_member(in->layout->record, mark->argument);
        if (ignored) {
            report(mark->place, is_tag ? "ignored-tag" : "ignored-count",
                   "%s names '%s', which is ignored", macro_of(mark), mark->argument);
            advise(ignored->place, "it must be stored too: remove its IDEM_IGNORE");
        } else {
            report(mark->place, problem, "there is no field '%s' beside this one", mark->argument);
            advise(mark->place, "name an integer field of the same struct");
        }
        return NULL;
    }
    const c_type *const type = found->member->type;
    if (!(is_integer(type) || type->kind == TYPE_CHAR || (is_tag && type->kind == TYPE_BOOL)) ||
        FIND(found->member, CODEC)) {
        report(mark->place, problem, "%s names '%s', which is not a plain integer", macro_of(mark),
               mark->argument);
        advise(found->member->place, "give it an integer or enum type, with no IDEM_CODEC");
        return NULL;
    }
    if (found->arm && found->arm != within) {
        report(mark->place, problem, "'%s' is in a union, and may not be live when this field is",
               mark->argument);
        advise(found->member->place,
               "move it out of the union, or into one struct with this field");
        return NULL;
    }

    found->is_tag |= is_tag;
    found->shape = NEW(shape, .kind = IDEM_KIND_INT, .type = type); /* even for a plain char */
    return found;
}

bool member_can_hold(const member *of, int64_t value)
{
    const c_type *const type = of->type;
    const size_t bits = type->kind == TYPE_BOOL ? 1
                        : of->bit_width         ? of->bit_width
                                                : 8 * type->size;
    if (bits >= 64)
        return true;
    const int64_t half = INT64_C(1) << (bits - 1);
    return type->is_unsigned ? value >= 0 && value / 2 < half : value >= -half && value < half;
}

static void check_cases(const record *of, const field *tag)
{
    table taken = { 0 };
    LIST_FOREACH (const member, each, of->members) {
        annotation *const cases = FIND(each, CASE);
        if (!cases)
            continue;
        bool valid = cases->constants->all_integers;
        LIST_FOREACH (const int64_t, value, cases->constants->values) {
            valid = valid && member_can_hold(tag->member, *value);
            const annotation *const other =
                table_add(&taken, format("%lld", (long long)*value), cases);
            if (other && valid) {
                report(cases->place, "duplicate-case", "the case %lld is given twice",
                       (long long)*value);
                advise(other->place, "the other is here; a value selects one member");
            }
        }
        if (!valid) {
            report(cases->place, "bad-case", "'%s' can never equal this case", tag->path);
            advise(tag->member->place, "give integers that this tag can hold");
        }
    }
}

static void report_nested_union(place at)
{
    report(at, "nested-union", "this union's tag is not tied to the member of the union around it");
    advise(at, "put the inner union and its tag in a named struct");
}

static void link_choice(const layout_builder *in, choice *anonymous)
{
    const member *const source = anonymous->member;
    anonymous->tag = find_sibling(in, FIND(source, TAG), anonymous->outer);
    if (anonymous->tag && anonymous->tag->arm != anonymous->outer)
        report_nested_union(source->place);
    else if (anonymous->tag)
        check_cases(source->type->record, anonymous->tag);
}

static void link_field(const layout_builder *in, field *each)
{
    if (each->arm && each->arm->choice)
        each->tag = each->arm->choice->tag;
    if (!each->shape || each->shape->kind == IDEM_KIND_CUSTOM)
        return;

    const annotation *const count = FIND(each->member, COUNT);
    field *const counter = count ? find_sibling(in, count, each->arm) : NULL;
    if (counter) {
        counter->counts_several = counter->is_count;
        counter->is_count = true;
    }
    each->count = counter;

    const shape *inner = each->shape;
    while (inner->element)
        inner = inner->element;
    if (inner->kind != IDEM_KIND_UNION)
        return;
    if (each->arm) {
        report_nested_union(each->member->place);
        return;
    }
    each->tag = find_sibling(in, FIND(each->member, TAG), NULL);
    if (each->tag)
        check_cases(inner->type->record, each->tag);
}

static int by_stored_name(const void *left, const void *right)
{
    const field *const a = *(const field *const *)left;
    const field *const b = *(const field *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->member->place.offset > b->member->place.offset) ? 1 : -1;
}

void sort_fields(field_list *fields)
{
    LIST_SORT(*fields, by_stored_name);
    for (size_t i = 1; i < fields->count; i++) {
        const field *const first = fields->items[i - 1];
        const field *const second = fields->items[i];
        if (equal(first->name, second->name)) {
            report(second->member->place, "duplicate-name", "'%s' and '%s' are both stored as %s",
                   first->path, second->path, c_string(first->name));
            advise(first->member->place, "give one of them another IDEM_NAME");
        }
    }
}

static void build(plan *into, layout *of, bool is_stored)
{
    layout_builder builder = { .plan = into, .layout = of, .is_stored = is_stored };
    add_members(&builder, of->record, NULL, NULL);
    LIST_FOREACH (choice, anonymous, builder.choices)
        link_choice(&builder, anonymous);
    LIST_FOREACH (field, each, of->fields)
        link_field(&builder, each);
    if (is_stored)
        check_for_lengths(of);

    sort_fields(&of->fields);
    for (size_t i = 0; i < of->fields.count; i++)
        of->fields.items[i]->index = i;
}

/* An outcome is a map, so a result that is stored as one value is the one field of a struct. */
static const layout *queue_wrapped(plan *into, record *of, annotation *mark)
{
    member *const only = NEW(member, .name = "value", .place = mark->place,
                             .type = NEW(c_type, .kind = TYPE_RECORD, .record = of));
    LIST_APPEND(only->annotations, mark);
    record *const wrapper = NEW(record, .is_complete = true, .place = mark->place, .depth = 1);
    LIST_APPEND(wrapper->members, only);
    return of->layout = queue_layout(into, wrapper,
                                     format("*(struct { %s value; } *)0", record_spelling(of)),
                                     format("%s_whole", record_name(of)));
}

static void check_is_whole(const record *result)
{
    const char *const sign = result->foreign[0] ? NULL : sign_of_more(result, false);
    if (!sign)
        return;
    report(result->place, "partial-type",
           "the '%s' of this result suggests that its members are not its value", sign);
    advise(result->place,
           "write IDEM_FOREIGN(%s, IDEM_CODEC(pack, unpack)); or, if its members are all there "
           "is, IDEM_FOREIGN(%s, IDEM_FIXED);",
           record_spelling(result), record_spelling(result));
}

static void advise_on_way_there(const layout *to)
{
    const member *const start = to->reached_by;
    const record *const type = innermost(start->type)->record;
    advise(start->place,
           "'%s' leads there; functions of yours can also store all of it, with IDEM_CODEC here "
           "or IDEM_FOREIGN(%s, IDEM_CODEC(pack, unpack));",
           start->name, type && record_name(type) ? record_spelling(type) : "TYPE");
}

const layout *layout_of(plan *into, record *of)
{
    if (FIND(of, COMMAND) || FIND(of, EVENT))
        check_tail(of);
    else
        check_is_whole(of);
    if (of->layout)
        return of->layout;
    annotation *const whole = of->foreign[0];
    const layout *const made =
        whole && (whole->kind == ANNOTATION_CODEC || whole->kind == ANNOTATION_BYTES)
            ? queue_wrapped(into, of, whole)
            : queue_layout(into, of, NULL, "unnamed");
    while (into->finished_layouts < into->layouts.count) {
        layout *const next = into->layouts.items[into->finished_layouts++];
        if (next->record->depth <= IDEM_DEPTH_MAX) {
            const size_t errors = error_count();
            build(into, next, true);
            if (error_count() > errors && next->reached_by)
                advise_on_way_there(next);
            continue;
        }
        report(next->record->place, "too-deep", "this nests more than %d levels deep",
               IDEM_DEPTH_MAX);
        advise(next->record->place, "flatten it");
    }
    return made;
}

static bool has_annotated_member(const record *holder)
{
    LIST_FOREACH (const member, each, holder->members)
        if (each->annotations.count > 0 ||
            (!*each->name && has_annotated_member(each->type->record)))
            return true;
    return false;
}

void check_unstored_records(plan *into)
{
    LIST_FOREACH (const record, each, into->model->records) {
        if (!each->layout && !each->is_anonymous_member && has_annotated_member(each)) {
            layout unstored = { .record = each, .id = "", .spelling = "" };
            build(into, &unstored, false);
        }
    }
}

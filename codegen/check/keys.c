/* Finds key, scope and label fields, and refuses those that a dispatch could not rely on. */
#include "check/checks.h"

/* A way into a record that leaves no single, always present value to read a key from. */
typedef struct indirection {
    record *record;
    const member *through;
} indirection;

typedef LIST(indirection) indirection_list;

static unsigned depth_with(const member *of)
{
    const record *const inner = held_record(of->type);
    unsigned depth = (inner ? inner->depth : 0) + (*of->name ? 1 : 0);
    for (const c_type *type = of->type; type->kind == TYPE_ARRAY; type = type->target)
        depth += type->target->kind != TYPE_CHAR && type->target->kind != TYPE_BYTE;
    return depth;
}

void summarise_records(const model *source)
{
    LIST_FOREACH (record, holder, source->records) {
        holder->depth = 1;
        LIST_FOREACH (const member, each, holder->members) {
            const record *const inner = is_plain_struct(each) ? each->type->record : NULL;
            if (!holder->key)
                holder->key = inner && inner->key ? inner->key : FIND(each, KEY);
            if (!holder->scope)
                holder->scope = inner && inner->scope ? inner->scope : FIND(each, SCOPE);
            if (!holder->label)
                holder->label = inner && inner->label ? inner->label : FIND(each, LABEL);
            if (is_laid_out(each) && depth_with(each) > holder->depth)
                holder->depth = depth_with(each);
        }
    }
}

static annotation *use_key_or_scope(const member *of)
{
    annotation *const scope = USE(of, SCOPE);
    annotation *const key = USE(of, KEY);
    return key ? key : scope;
}

static void add_indirection(indirection_list *list, const member *from, const member *through)
{
    const c_type *type = from->type;
    while (type->target && !(type->kind == TYPE_POINTER && FIND(from, IGNORE)))
        type = type->target;
    if (type->record)
        LIST_APPEND(*list, NEW(indirection, type->record, through));
}

static void report_out_of_reach(const annotation *mark, const member *through)
{
    const bool is_label = mark->kind == ANNOTATION_LABEL;
    if (FIND(through, IGNORE)) {
        report(mark->place, is_label ? "unreachable-label" : "ignored-key",
               "%s is inside a field that is ignored", macro_of(mark));
        advise(through->place, "remove this IDEM_IGNORE, or the %s", macro_of(mark));
    } else {
        report(mark->place, is_label ? "unreachable-label" : "unreachable-key",
               "%s is inside an array, a pointer, a union or an IDEM_CODEC field", macro_of(mark));
        advise(through->place, "hold it by value here, or move the %s to a field that is",
               macro_of(mark));
    }
}

/* A command may list other commands, whose keys are theirs alone. Any other key would be lost. */
static void check_indirections(indirection_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const indirection way = *list->items[i];
        if (way.record->searched_indirectly || way.record->command)
            continue;
        way.record->searched_indirectly = true;
        LIST_FOREACH (const member, each, way.record->members) {
            const annotation *const mark = use_key_or_scope(each);
            const annotation *const label = USE(each, LABEL);
            if (mark || label)
                report_out_of_reach(mark ? mark : label, way.through);
            add_indirection(list, each, way.through);
        }
    }
}

static void find_indirections(record *holder, indirection_list *list)
{
    if (holder->searched_directly)
        return;
    holder->searched_directly = true;
    LIST_FOREACH (const member, each, holder->members) {
        use_key_or_scope(each);
        USE(each, LABEL);
        if (is_plain_struct(each))
            find_indirections(each->type->record, list);
        else
            add_indirection(list, each, each);
    }
}

void check_key_type(const field *key, const char *macro)
{
    const idem_kind kind = key->shape->kind;
    if (kind == IDEM_KIND_STRING || kind == IDEM_KIND_TEXT || kind == IDEM_KIND_BYTES ||
        kind == IDEM_KIND_BLOB || kind == IDEM_KIND_CUSTOM ||
        (kind == IDEM_KIND_INT && key->shape->type->kind != TYPE_BOOL))
        return;
    report(key->member->place, "bad-key-type", "the type of '%s' does not suit %s", key->path,
           macro);
    const record *const of = key->shape->type->record;
    if (!of || !record_name(of) || !is_included(of->place)) {
        advise(key->member->place,
               "use a string, a char or byte array, counted bytes, an integer or an enum, held by "
               "value, or add IDEM_CODEC; in a struct, mark its fields instead");
        return;
    }
    advise(key->member->place,
           "write IDEM_FOREIGN(%s, %s); or leave it one such field, with "
           "IDEM_FOREIGN_FIELD(%s, member, IDEM_IGNORE); for each of the others",
           record_spelling(of),
           flaw_as_bytes(key->shape->type) ? "IDEM_CODEC(pack, unpack)" : "IDEM_BYTES",
           record_spelling(of));
}

/*
 * A struct that stores just one value stands for that value. With more, nothing says which of
 * them are the same in a retry.
 */
static field *key_within(field *key)
{
    const layout *const inner = key->shape->kind == IDEM_KIND_STRUCT ? key->shape->layout : NULL;
    if (!inner || inner->record->key || inner->record->scope)
        return key;
    field *only = NULL;
    LIST_FOREACH (field, each, inner->fields) {
        if (!each->shape || each->arm || (only && !each->is_count))
            return key;
        if (!each->is_count)
            only = each;
    }
    return only ? key_within(nested_in(key, only)) : key;
}

static void collect(const layout *from, const field *outer, identity *found)
{
    enum { KEY_FIELDS_MAX = 64 };
    LIST_FOREACH (field, each, from->fields) {
        const annotation *const mark = use_key_or_scope(each->member);
        if (!each->shape || each->arm || found->keys.count + found->scopes.count > KEY_FIELDS_MAX)
            continue;
        if (mark) {
            field *const key = key_within(each);
            check_key_type(key, macro_of(mark));
            field_list *const list = mark->kind == ANNOTATION_KEY ? &found->keys : &found->scopes;
            LIST_APPEND(*list, nested_in(outer, key));
            if (found->keys.count + found->scopes.count > KEY_FIELDS_MAX) {
                report(mark->place, "too-many-keys", "there are more than %d key and scope fields",
                       KEY_FIELDS_MAX);
                advise(mark->place, "build the key in a key function");
            }
        } else if (each->shape->kind == IDEM_KIND_STRUCT) {
            const record *const inner = each->shape->layout->record;
            if (inner->key || inner->scope)
                collect(each->shape->layout, nested_in(outer, each), found);
        }
    }
}

static void check_label_type(const field *label)
{
    const shape *const its = label->shape;
    if (!its->element && !its->layout && !its->codec && !its->type->record)
        return;
    report(label->member->place, "bad-label-type", "an operator cannot read '%s' as one value",
           label->path);
    advise(label->member->place,
           "label a number, an enum, a bool, text or bytes; in a struct, mark its fields instead");
}

static void collect_labels(const layout *from, const field *outer, field_list *found)
{
    enum { LABELS_MAX = 16 };
    LIST_FOREACH (field, each, from->fields) {
        const annotation *const mark = FIND(each->member, LABEL);
        if (!each->shape || each->arm || found->count > LABELS_MAX)
            continue;
        if (mark) {
            check_label_type(each);
            LIST_APPEND(*found, nested_in(outer, each));
            if (found->count > LABELS_MAX) {
                report(mark->place, "too-many-labels", "there are more than %d labels", LABELS_MAX);
                advise(mark->place, "keep those that an operator needs to find the command");
            }
        } else if (each->shape->kind == IDEM_KIND_STRUCT && each->shape->layout->record->label) {
            collect_labels(each->shape->layout, nested_in(outer, each), found);
        }
    }
}

void check_keys(command *of)
{
    indirection_list indirections = { 0 };
    find_indirections(of->record, &indirections);
    check_indirections(&indirections);
    if (of->layout) {
        collect(of->layout, NULL, &of->identity);
        collect_labels(of->layout, NULL, &of->labels);
        sort_fields(&of->identity.keys);
        sort_fields(&of->identity.scopes);
        sort_fields(&of->labels);
    }
}

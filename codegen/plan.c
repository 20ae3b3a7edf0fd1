#include "plan.h"

#include "base/text.h"

const char *const strategy_words[] = {
    [IDEM_STRATEGY_NONE] = "none",
    [IDEM_STRATEGY_FIELD] = "field",
    [IDEM_STRATEGY_FUNCTION] = "function",
};

const char *const guarantee_words[] = {
    [IDEM_GUARANTEE_ONCE] = "once",
    [IDEM_GUARANTEE_AT_MOST_ONCE] = "at-most-once",
    [IDEM_GUARANTEE_IDEMPOTENT] = "idempotent",
    [IDEM_GUARANTEE_TRANSACTIONAL] = "transactional",
};

const typed_call typed_calls[] = {
    { .verb = "dispatch", .target = "bus", .result = "" },
    { .verb = "dispatch_many", .target = "bus", .result = "", .is_batch = true },
    { .verb = "submit", .target = "loop", .result = "", .has_callback = true },
    { .verb = "forget",
      .target = "bus",
      .needs_key = true,
      .comment = "Deletes the key's record. It refuses a finished one." },
    { .verb = "resolve", .target = "bus", .result = "const ", .needs_key = true },
    { 0 },
};

bool has_typed_call(const command *of, const typed_call *call)
{
    if (call->is_batch && of->record->is_flexible)
        return false; /* such structs cannot form an array */
    return !call->needs_key || of->strategy != IDEM_STRATEGY_NONE;
}

static size_t key_parts(const identity *of)
{
    return of->key_function ? 1 : of->keys.count;
}

bool have_same_form(const identity *one, const identity *other)
{
    return one->scopes.count == other->scopes.count && key_parts(one) == key_parts(other);
}

field *nested_in(const field *outer, field *inner)
{
    if (!outer)
        return inner;
    field *const nested = NEW(field, 0);
    *nested = *inner;
    nested->name = format("%s.%s", outer->name, inner->name);
    nested->path = format("%s.%s", outer->path, inner->path);
    if (inner->count) {
        field count = *inner->count;
        nested->count = nested_in(outer, &count);
    }
    return nested;
}

field *find_nested_field(const layout *in, const char *wanted, field_naming naming)
{
    LIST_FOREACH (field, each, in->fields) {
        const char *const name = naming == BY_PATH ? each->path : each->name;
        if (!each->shape || each->arm || !starts_with(wanted, name))
            continue;
        const char *const rest = wanted + strlen(name);
        if (!*rest)
            return each;
        field *const inner = *rest == '.' && each->shape->kind == IDEM_KIND_STRUCT
                                 ? find_nested_field(each->shape->layout, rest + 1, naming)
                                 : NULL;
        if (inner)
            return nested_in(each, inner);
    }
    return NULL;
}

const enumeration *enumeration_of(const shape *of)
{
    return of->kind == IDEM_KIND_INT ? of->type->enumeration : NULL;
}

enumeration_list enumerations_of(const plan *from)
{
    enumeration_list found = { 0 };
    table seen = { 0 };
    LIST_FOREACH (const layout, holder, from->layouts) {
        LIST_FOREACH (const field, each, holder->fields) {
            const shape *inner = each->shape;
            while (inner->element)
                inner = inner->element;
            const enumeration *const used = enumeration_of(inner);
            if (used && !table_add(&seen, used->name, &seen))
                LIST_APPEND(found, used);
        }
    }
    return found;
}

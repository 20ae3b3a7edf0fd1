#include "model.h"

#include "base/text.h"

bool is_integer(const c_type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_BYTE || type->kind == TYPE_ENUM;
}

bool is_string(const c_type *type)
{
    return type->kind == TYPE_POINTER && type->target->kind == TYPE_CHAR;
}

bool is_letter(const c_type *type)
{
    return type->kind == TYPE_CHAR || type->kind == TYPE_BYTE ||
           (type->kind == TYPE_INTEGER && type->size == 1);
}

const c_type *innermost(const c_type *type)
{
    while (type->target)
        type = type->target;
    return type;
}

bool is_laid_out(const member *of)
{
    return !FIND(of, IGNORE) && !FIND(of, CODEC) && !FIND(of, BYTES);
}

bool is_plain_struct(const member *of)
{
    return of->type->record && !of->type->record->is_union && is_laid_out(of);
}

bool same_type(const c_type *type, const c_type *other)
{
    return type->kind == other->kind && type->size == other->size &&
           type->is_unsigned == other->is_unsigned && type->record == other->record &&
           (!type->name || !other->name || equal(type->name, other->name)) &&
           (!type->target || same_type(type->target, other->target));
}

record *pointed_record(const c_type *type)
{
    return type->kind == TYPE_POINTER ? type->target->record : NULL;
}

record *first_pointed_record(const function *of)
{
    return of->parameters.count > 0 ? pointed_record(of->parameters.items[0]) : NULL;
}

bool points_to_struct(const c_type *type, const char *tag)
{
    const record *const target = pointed_record(type);
    return target && target->tag && equal(target->tag, tag);
}

record *held_record(const c_type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    return type->record;
}

const char *record_name(const record *of)
{
    return of->typedef_name ? of->typedef_name : of->tag;
}

const char *record_spelling(const record *of)
{
    if (of->typedef_name || !of->tag)
        return of->typedef_name;
    return format("%s %s", of->is_union ? "union" : "struct", of->tag);
}

static bool is_result(const c_type *parameter)
{
    const record *const result = pointed_record(parameter);
    return result && !result->is_union && record_name(result) && !parameter->target->is_const;
}

bool has_handler_signature(const function *of)
{
    const c_type *const *const parameters = of->parameters.items;
    const size_t count = of->parameters.count;
    return of->returns->kind == TYPE_ENUM && of->returns->name &&
           equal(of->returns->name, "idem_status") && !of->is_variadic &&
           (count == 2 || (count == 3 && is_result(parameters[2]))) &&
           points_to_struct(parameters[0], "idem_call") && pointed_record(parameters[1]) &&
           parameters[1]->target->is_const;
}

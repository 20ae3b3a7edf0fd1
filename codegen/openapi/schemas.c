#include "openapi/schemas.h"

#include "base/real.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define WITHOUT_NUL "^[^\\u0000]*$"
#define BASE64 "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"

/* A struct has a schema for each direction: a body may leave members out, and a result may grow. */
typedef struct component {
    const char *name;
    const layout *layout; /* NULL for an enum */
    const enumeration *enumeration;
    bool is_input;
} component;

typedef struct writer {
    document *to;
    components *named;
    bool is_input;
} writer;

static void put_reference(const writer *self, const char *id, const char *suffix, component *to)
{
    static const char fit[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    to->name =
        id[strspn(id, fit)] ? format("%s.%s", mangled(id), suffix) : format("%s%s", id, suffix);
    if (!table_add(&self->named->by_name, to->name, to))
        LIST_APPEND(self->named->all, to);
    put_json(self->to, "$ref", "\"#/components/schemas/%s\"", to->name);
}

static void refer_to_layout(const writer *self, const layout *of)
{
    put_reference(self, of->id, self->is_input ? "-Input" : "-Output",
                  NEW(component, .layout = of, .is_input = self->is_input));
}

static void refer_to_enumeration(const writer *self, const enumeration *of)
{
    put_reference(self, of->name, "", NEW(component, .enumeration = of));
}

/* Single values */

static void put_type(document *to, const char *type, bool may_be_null)
{
    put_json(to, "type", may_be_null ? "[\"%s\", \"null\"]" : "\"%s\"", type);
}

/* A long counts as 64 bits, so that the document is the same for any target. */
static uint64_t largest(const c_type *type, const member *in)
{
    const size_t bits = in->bit_width ? in->bit_width : in->is_long ? 64 : 8 * type->size;
    return UINT64_MAX >> (64 - bits) >> !type->is_unsigned;
}

static void put_integer(const writer *self, const shape *of, const member *in)
{
    const enumeration *const names = enumeration_of(of);
    if (names && self->is_input) {
        refer_to_enumeration(self, names);
    } else if (names) {
        open_array(self->to, "anyOf");
        open_object(self->to, NULL);
        refer_to_enumeration(self, names);
        close_object(self->to);
        put_json(self->to, NULL,
                 "{\"type\": \"integer\", \"description\": \"If it has no name.\"}");
        close_array(self->to);
    } else if (of->type->kind == TYPE_BOOL) {
        put_type(self->to, "boolean", false);
    } else {
        const uint64_t most = largest(of->type, in);
        put_type(self->to, "integer", false);
        put_text(self->to, "format",
                 most <= INT32_MAX   ? "int32"
                 : most <= INT64_MAX ? "int64"
                                     : "uint64");
        put_json(self->to, "minimum", "%" PRId64, of->type->is_unsigned ? 0 : (int64_t)~most);
        put_json(self->to, "maximum", "%" PRIu64, most);
    }
}

static void put_real(const writer *self, const c_type *type)
{
    const bool is_single = type->size == sizeof(float);
    const char *const name = is_single ? "float" : "double";
    if (!self->is_input) {
        put_json(self->to, "anyOf",
                 "[{\"type\": \"number\", \"format\": \"%s\"}, "
                 "{\"type\": \"string\", \"enum\": [\"NaN\", \"Infinity\", \"-Infinity\"]}]",
                 name);
        return;
    }
    put_type(self->to, "number", false);
    put_text(self->to, "format", name);
    if (is_single) {
        put_json(self->to, "minimum", "-3.4028235e38");
        put_json(self->to, "maximum", "3.4028235e38");
    }
}

/* JSON Schema counts characters, so only the description can give a limit in bytes. */
static void put_string(const writer *self, const shape *of, bool may_be_null)
{
    put_type(self->to, "string", may_be_null);
    if (self->is_input)
        put_text(self->to, "pattern", WITHOUT_NUL);
    if (of->kind == IDEM_KIND_TEXT) {
        const size_t most = of->type->size - (self->is_input && of->type->size > 1);
        put_json(self->to, "maxLength", "%zu", most);
        put_text(self->to, "description", format("Bytes of UTF-8: %zu at most.", most));
    }
}

/* How many bytes or elements it may have; 0 if that is more than a body holds. */
static uint64_t capacity(const shape *of, const field *count)
{
    const uint64_t counted = count ? largest(count->member->type, count->member) : UINT64_MAX;
    const bool is_fixed =
        (of->kind == IDEM_KIND_BYTES || of->kind == IDEM_KIND_ARRAY) && !of->type->is_flexible;
    const uint64_t room = !is_fixed                     ? UINT64_MAX
                          : of->kind == IDEM_KIND_BYTES ? of->type->size
                                                        : of->type->length;
    const uint64_t most = counted < room ? counted : room;
    return most < INT32_MAX ? most : 0;
}

static void put_bytes(const writer *self, const shape *of, const field *count)
{
    const uint64_t most = capacity(of, count);
    put_type(self->to, "string", self->is_input && of->kind == IDEM_KIND_BLOB);
    put_text(self->to, "contentEncoding", "base64");
    put_text(self->to, "pattern", BASE64);
    if (most > 0) {
        put_json(self->to, "maxLength", "%" PRIu64, (most + 2) / 3 * 4);
        put_text(self->to, "description", format("Bytes: %" PRIu64 " at most.", most));
    }
}

/* `of` is the shape of the field `in`, or of something within it. */
static void put_shape(const writer *self, const shape *of, const field *in)
{
    document *const to = self->to;
    const bool is_whole = of == in->shape;
    const field *const count = is_whole ? in->count : NULL;
    switch (of->kind) {
    case IDEM_KIND_FLOAT:
        put_real(self, of->type);
        break;
    case IDEM_KIND_STRING:
    case IDEM_KIND_TEXT:
        put_string(self, of,
                   of->kind == IDEM_KIND_STRING && (!self->is_input || (is_whole && !in->usual)));
        break;
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB:
        put_bytes(self, of, count);
        break;
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
        put_type(to, "array", self->is_input && of->kind == IDEM_KIND_LIST);
        open_object(to, "items");
        put_shape(self, of->element, in);
        close_object(to);
        if (capacity(of, count) > 0)
            put_json(to, "maxItems", "%" PRIu64, capacity(of, count));
        break;
    case IDEM_KIND_OPTIONAL:
        open_array(to, "anyOf");
        open_object(to, NULL);
        put_shape(self, of->element, in);
        close_object(to);
        put_json(to, NULL, "{\"type\": \"null\"}");
        close_array(to);
        break;
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        refer_to_layout(self, of->layout);
        break;
    case IDEM_KIND_CUSTOM:
        put_text(to, "description", "In a form that the service defines.");
        break;
    default:
        put_integer(self, of, in->member);
    }
}

/* The JSON values that stand for `value` in an integer field. An enum may have several. */
static text_list spellings(const field *of, int64_t value)
{
    text_list found = { 0 };
    const enumeration *const names = enumeration_of(of->shape);
    if (names) {
        LIST_FOREACH (const enumerator, each, names->enumerators)
            if (each->value == value)
                LIST_APPEND(found, json_string(each->name));
    } else if (of->shape->type->kind == TYPE_BOOL) {
        LIST_APPEND(found, value ? "true" : "false");
    }
    if (found.count == 0)
        LIST_APPEND(found, of->shape->type->is_unsigned ? format("%" PRIu64, (uint64_t)value)
                                                        : format("%" PRId64, value));
    return found;
}

static void put_default(document *to, const field *of)
{
    const constants *const given = of->usual ? of->usual->constants : NULL;
    if (given && given->text) {
        put_text(to, "default", given->text);
    } else if (given && of->shape->kind == IDEM_KIND_FLOAT) {
        const double real = given->is_real ? given->real : (double)*given->values.items[0];
        char text[IDEM_REAL_TEXT_SIZE];
        idem_real_text(text, real, false);
        if (isfinite(real))
            put_json(to, "default", "%s", text);
    } else if (given && of->shape->kind == IDEM_KIND_INT) {
        const text_list values =
            spellings(of, given->is_real ? (int64_t)given->real : *given->values.items[0]);
        if (!enumeration_of(of->shape) || *values.items[0] == '"') /* a body names it */
            put_json(to, "default", "%s", values.items[0]);
    }
}

/* Unions. Their members are plain properties, and each has a rule for the tag that it needs. */

static bool is_withheld(const field_list *withheld, const char *name)
{
    LIST_FOREACH (const field, each, *withheld)
        if (equal(each->name, name))
            return true;
    return false;
}

/* A tag that is left out is 0. It may itself be in a union. */
static void put_rule(document *to, const char *condition, const field *tag, const arm *within)
{
    const char *tags = "", *required = "";
    for (; tag && within; within = tag->arm, tag = tag->tag) {
        const char *values = "";
        bool takes_zero = false;
        LIST_FOREACH (const int64_t, value, within->cases->constants->values) {
            const text_list spelt = spellings(tag, *value);
            LIST_FOREACH (const char, each, spelt)
                values = with_item(values, each);
            takes_zero |= *value == 0;
        }
        tags = with_item(tags, format("%s: {\"enum\": [%s]}", json_string(tag->name), values));
        required = takes_zero ? required : with_item(required, json_string(tag->name));
    }
    open_object(to, NULL);
    put_json(to, "if", "%s", condition);
    put_json(to, "then", "{\"properties\": {%s}, \"required\": [%s]}", tags, required);
    close_object(to);
}

/* A schema for values of this shape in which a union has the member `given`. */
static const char *holding(const shape *of, const field *given)
{
    if (of->kind == IDEM_KIND_OPTIONAL)
        return holding(of->element, given);
    return of->element
               ? format("{\"type\": \"array\", \"contains\": %s}", holding(of->element, given))
               : format("{\"type\": \"object\", \"required\": [%s]}", json_string(given->name));
}

static const layout *union_in(const shape *of)
{
    return of->element ? union_in(of->element) : of->kind == IDEM_KIND_UNION ? of->layout : NULL;
}

static bool is_hidden(const field *of)
{
    return of->is_count && !of->is_tag;
}

static void put_rules_of(document *to, const field *of)
{
    const char *const name = json_string(of->name);
    const layout *const held = union_in(of->shape);
    if (!held) {
        put_rule(to, format("{\"required\": [%s]}", name), of->tag, of->arm);
        return;
    }
    LIST_FOREACH (const field, each, held->fields)
        if (!is_hidden(each))
            put_rule(to,
                     format("{\"properties\": {%s: %s}, \"required\": [%s]}", name,
                            holding(of->shape, each), name),
                     of->tag, each->arm);
}

static void put_rules(document *to, const layout *of)
{
    bool is_open = false;
    LIST_FOREACH (const field, each, of->fields) {
        const layout *const held = union_in(each->shape);
        if (!each->tag || is_hidden(each) || (held && held->fields.count == 0))
            continue;
        if (!is_open)
            open_array(to, "allOf");
        is_open = true;
        put_rules_of(to, each);
    }
    if (is_open)
        close_array(to);
}

/* Structs */

static bool holds_withheld(const field_list *withheld, const char *prefix)
{
    LIST_FOREACH (const field, each, *withheld)
        if (starts_with(each->name, prefix))
            return true;
    return false;
}

/* `prefix` is the struct's dotted name within the command. */
static void put_struct(const writer *self, const layout *of, const field_list *withheld,
                       const char *prefix)
{
    document *const to = self->to;
    const char *required = "";
    put_type(to, "object", false);
    open_object(to, "properties");
    LIST_FOREACH (const field, each, of->fields) {
        const char *const name = format("%s%s", prefix, each->name);
        if (is_hidden(each) || is_withheld(withheld, name))
            continue;
        open_object(to, each->name);
        if (each->shape->kind == IDEM_KIND_STRUCT && holds_withheld(withheld, format("%s.", name)))
            put_struct(self, each->shape->layout, withheld, format("%s.", name));
        else
            put_shape(self, each->shape, each);
        if (self->is_input)
            put_default(to, each);
        close_object(to);
        required = each->arm ? required : with_item(required, json_string(each->name));
    }
    close_object(to);
    if (self->is_input)
        put_json(to, "additionalProperties", "false");
    else if (*required)
        put_json(to, "required", "[%s]", required);
    put_rules(to, of);
}

void put_body_schema(document *to, components *named, const route *of)
{
    const identity *const own = &of->command->identity;
    const field_list *const lists[] = { &own->keys, &own->scopes, &of->parameters };
    field_list withheld = { 0 };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        LIST_FOREACH (field, each, *lists[i])
            LIST_APPEND(withheld, each);
    put_struct(&(writer){ to, named, true }, of->command->layout, &withheld, "");
}

void put_result_schema(document *to, components *named, const layout *of)
{
    refer_to_layout(&(writer){ to, named, false }, of);
}

void put_parameter_schema(document *to, components *named, const field *of)
{
    const writer self = { to, named, true };
    const shape *inner = of->shape;
    while (inner->kind == IDEM_KIND_OPTIONAL)
        inner = inner->element;
    if (inner->kind == IDEM_KIND_STRUCT) {
        field *const *const fields = inner->layout->fields.items;
        put_parameter_schema(to, named, fields[fields[0]->is_count]);
    } else if (inner->kind == IDEM_KIND_INT || inner->kind == IDEM_KIND_FLOAT) {
        put_shape(&self, inner, of);
    } else if (inner->kind == IDEM_KIND_BYTES && !of->count) {
        put_type(to, "string", false);
        put_text(to, "pattern",
                 format("^[0-9A-Fa-f]{2}(-?[0-9A-Fa-f]{2}){%zu}$", inner->type->size - 1));
    } else {
        put_string(&self, inner, false);
    }
}

static void put_enumeration(document *to, const enumeration *of)
{
    put_type(to, "string", false);
    open_array(to, "enum");
    LIST_FOREACH (const enumerator, each, of->enumerators)
        put_text(to, NULL, each->name);
    close_array(to);
}

/* The list grows meanwhile. */
void put_components(document *to, components *named)
{
    for (size_t i = 0; i < named->all.count; i++) {
        const component *const each = named->all.items[i];
        open_object(to, each->name);
        if (each->layout)
            put_struct(&(writer){ to, named, each->is_input }, each->layout, &(field_list){ 0 },
                       "");
        else
            put_enumeration(to, each->enumeration);
        close_object(to);
    }
}

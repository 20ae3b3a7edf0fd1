/* How one member's type is stored, or why it cannot be. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

#define OR_OPT_OUT "IDEM_CODEC to store it yourself, or IDEM_IGNORE to leave it out"
#define A_CODEC "IDEM_CODEC(pack, unpack)"

/* One field, while its type is taken apart. Annotations are cleared as they take effect. */
typedef struct shaping {
    const layout_builder *builder;
    const member *member;
    const annotation *count;
    const annotation *optional;
    const annotation *tag;
    const annotation *bytes;
    const annotation *text;
} shaping;

static shape *new_shape(idem_kind kind, const c_type *type)
{
    return NEW(shape, .kind = kind, .type = type);
}

layout *queue_layout(plan *into, record *of, const char *value, const char *id_if_unnamed)
{
    if (of->layout)
        return of->layout;
    layout *const made = NEW(layout, .record = of, .spelling = record_spelling(of));
    made->id = record_name(of) ? record_name(of) : id_if_unnamed;
    while (table_add(&into->layouts_by_id, made->id, made))
        made->id = format("%s_%zu", made->id, into->layouts.count);
    if (!made->spelling) {
        made->spelling = format("idem_unnamed_%s", made->id);
        made->type_of = value;
    }
    LIST_APPEND(into->layouts, made);
    of->layout = made;
    return made;
}

/* `example` is the likeliest of the annotations that `fix` names. */
static const shape *refuse(const shaping *self, const char *name, const char *problem,
                           const char *fix, const char *example)
{
    if (self->builder->is_stored) {
        report(self->member->place, name, "'%s' %s", self->member->name, problem);
        advise(self->member->place, "%s", fix);
        advise_foreign(self->builder->layout->record, self->member, example);
    }
    return NULL;
}

static const shape *refuse_type(const shaping *self, const char *what)
{
    return refuse(self, "unsupported-type", format("holds %s, which cannot be stored", what),
                  "add " OR_OPT_OUT, A_CODEC);
}

/* System structs whose members hide binary data in char arrays, padding or an untagged union. */
static bool is_opaque(const record *of)
{
    static const char *const tags[] = { "in6_addr", "sockaddr", "sockaddr_storage", "sockaddr_un",
                                        NULL };
    return of->in_system_header && of->tag && is_one_of(of->tag, tags);
}

/* A struct's size is not in its type, since only this needs it. */
static const shape *shape_as_bytes(const c_type *type)
{
    c_type *const sized = NEW(c_type, 0);
    *sized = *type;
    if (type->record)
        sized->size = type->record->size;
    return new_shape(IDEM_KIND_BYTES, sized);
}

static const shape *shape_of_bytes(shaping *self, const c_type *type)
{
    self->bytes = NULL;
    const char *const flaw = self->member->bit_width ? "a bit-field" : flaw_as_bytes(type);
    if (!flaw)
        return shape_as_bytes(type);
    return refuse(self, "bad-bytes", format("has %s, so its bytes are not its value", flaw),
                  "remove the IDEM_BYTES, and annotate its members or use IDEM_CODEC", A_CODEC);
}

/* With `alone`, it is the one value behind a pointer, and may have been allocated with more. */
static const shape *shape_of_record(shaping *self, const c_type *type, const char *value,
                                    bool alone)
{
    record *const of = type->record;
    const bool is_fixed = FIND(self->member, FIXED);
    if (!of->is_complete)
        return refuse(self, "incomplete-type",
                      format("points to '%s', which is not defined", record_spelling(of)),
                      "include its definition, or add " OR_OPT_OUT, A_CODEC);
    if (of->is_flexible && !alone)
        return refuse(self, "flexible-array", "holds a struct that ends in a flexible array",
                      "hold each such struct by a pointer with IDEM_OPTIONAL; an array of one "
                      "element that never has more takes IDEM_FIXED",
                      A_CODEC);
    if (is_opaque(of) && type != self->member->type && equal(of->tag, "sockaddr"))
        return refuse(self, "unsupported-type",
                      "leads to a 'struct sockaddr', whose real size varies",
                      "use 'struct sockaddr_storage', or add " OR_OPT_OUT, A_CODEC);
    if (is_opaque(of))
        return shape_as_bytes(type);
    if (of->is_union && !self->tag)
        return refuse(self, "union-without-tag",
                      "holds a union, and nothing says which member is live",
                      "add IDEM_TAG(field) here and IDEM_CASE(value) on its members, IDEM_BYTES if "
                      "they are views of the same bytes, " OR_OPT_OUT,
                      "IDEM_TAG(field)");
    const char *const sign = is_fixed ? NULL : sign_of_more(of, alone);
    if (sign)
        return refuse(
            self, "partial-type",
            format("holds a struct whose '%s' suggests that its members are not its value", sign),
            "add IDEM_FIXED if its members are all there is, " OR_OPT_OUT, A_CODEC);
    if (alone && !is_fixed && self->builder->is_stored && !check_tail(of))
        return NULL;
    if (of->is_union)
        self->tag = NULL;

    shape *const made = new_shape(of->is_union ? IDEM_KIND_UNION : IDEM_KIND_STRUCT, type);
    if (!self->builder->is_stored)
        return made;
    const layout *const outer = self->builder->layout;
    made->layout = queue_layout(self->builder->plan, of, value,
                                format("%s_%s", outer->id, self->member->name));
    if (!of->layout->reached_by && is_included(of->place))
        of->layout->reached_by = outer->reached_by ? outer->reached_by : self->member;
    return made;
}

static const shape *shape_of(shaping *self, const c_type *type, const char *value, bool alone);
static const shape *shape_of_custom(const shaping *self, const c_type *type,
                                    const annotation *mark);

static const shape *shape_around(shaping *self, idem_kind kind, const c_type *type,
                                 const char *value)
{
    if (type->target->is_flexible)
        return refuse_type(self, "an array of unknown length");
    shape *const made = new_shape(kind, type);
    made->element =
        shape_of(self, type->target, format("%s[0]", value), kind == IDEM_KIND_OPTIONAL);
    return made->element ? made : NULL;
}

/* The text that an array or a pointer with no count holds, or NULL if it is not of text. */
static const shape *shape_of_text(shaping *self, idem_kind kind, const c_type *type)
{
    const bool is_declared = self->text || foreign_annotation(type, ANNOTATION_TEXT) ||
                             foreign_annotation(type->target, ANNOTATION_TEXT);
    if (!(is_declared ? is_letter(type->target) : type->target->kind == TYPE_CHAR))
        return NULL;
    self->text = NULL;
    return NEW(shape, .kind = kind, .type = type, .is_text = is_declared);
}

static const shape *shape_of_array(shaping *self, const c_type *type, const char *value)
{
    const bool counted = self->count;
    self->count = NULL;
    if (self->member->runs_on && type == self->member->type) {
        c_type *const open = NEW(c_type, 0);
        *open = *type;
        open->is_flexible = true;
        open->length = open->size = 0;
        type = open;
    }
    if (type->is_flexible && !self->builder->layout->record->is_flexible)
        return refuse(self, "flexible-array", "has no length, and is not at the end of its struct",
                      "give it a length, or add IDEM_IGNORE to leave it out", "IDEM_IGNORE");
    if (type->is_flexible && !counted)
        return refuse(self, "flexible-array", "is a flexible array with no count",
                      "add IDEM_COUNT(field) to name its length, or IDEM_IGNORE to leave it out",
                      "IDEM_COUNT(field)");
    const shape *const text = counted ? NULL : shape_of_text(self, IDEM_KIND_TEXT, type);
    if (text)
        return text;
    if (type->target->kind != TYPE_BYTE && type->target->kind != TYPE_CHAR)
        return shape_around(self, IDEM_KIND_ARRAY, type, value);
    self->bytes = NULL;
    return new_shape(IDEM_KIND_BYTES, type);
}

/* Nothing, or only an IDEM_OPTIONAL that is likely a mistake, says how far the pointer leads. */
static const shape *refuse_pointer(const shaping *self, const c_type *target, bool optional)
{
    const char *const sequence = sign_of_sequence(target);
    const bool has_size = target->kind != TYPE_VOID;
    const char *const for_one = !has_size  ? ""
                                : sequence ? "IDEM_OPTIONAL IDEM_FIXED for just one or NULL, "
                                           : "IDEM_OPTIONAL for one or NULL, ";
    return refuse(
        self, "pointer-without-count",
        optional ? format("points to %s, of which IDEM_OPTIONAL keeps only the first", sequence)
                 : "holds a pointer, and nothing says to how many values",
        format("%s IDEM_COUNT(field) for several, %s%s" OR_OPT_OUT,
               optional ? "write instead" : "add",
               is_letter(target) ? "IDEM_TEXT for text that ends at a NUL, " : "", for_one),
        "IDEM_COUNT(field)");
}

static const shape *shape_of_pointer(shaping *self, const c_type *type, const char *value)
{
    const c_type *const target = type->target;
    const bool is_whole = self->bytes || foreign_annotation(target, ANNOTATION_BYTES) ||
                          foreign_annotation(target, ANNOTATION_CODEC);
    if (target->kind == TYPE_OTHER && (!is_whole || target->size == 0))
        return refuse_type(self, format("a pointer to '%s'", target->name));
    if (self->count) {
        self->count = NULL;
        if (target->kind != TYPE_CHAR && target->kind != TYPE_BYTE && target->kind != TYPE_VOID)
            return shape_around(self, IDEM_KIND_LIST, type, value);
        self->bytes = NULL;
        return new_shape(IDEM_KIND_BLOB, type);
    }
    const bool optional = self->optional;
    self->optional = NULL;
    const shape *const text = self->bytes ? NULL : shape_of_text(self, IDEM_KIND_STRING, type);
    if (text && !text->is_text && hides_its_length(type))
        return refuse(self, "partial-type", "keeps a length of its own, and may hold NULs",
                      "add IDEM_TEXT if it never does, " OR_OPT_OUT, A_CODEC);
    if (text)
        return text;
    if (target->record && !target->record->is_complete)
        return shape_of_record(self, target, value, true);
    if (!optional || (sign_of_sequence(target) && !FIND(self->member, FIXED)))
        return refuse_pointer(self, target, optional);
    return shape_around(self, IDEM_KIND_OPTIONAL, type, value);
}

static const shape *shape_of(shaping *self, const c_type *type, const char *value, bool alone)
{
    /* A member has inherited what is said of its own type. */
    const bool is_inner = type != self->member->type;
    const bool has_elements =
        type->kind == TYPE_POINTER || (type->kind == TYPE_ARRAY && self->count);
    if ((self->bytes && !has_elements) || (is_inner && foreign_annotation(type, ANNOTATION_BYTES)))
        return shape_of_bytes(self, type);
    if (is_inner && foreign_annotation(type, ANNOTATION_CODEC))
        return shape_of_custom(self, type, foreign_annotation(type, ANNOTATION_CODEC));

    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_BYTE:
    case TYPE_INTEGER:
    case TYPE_ENUM:
        return new_shape(IDEM_KIND_INT, type);
    case TYPE_CHAR:
        return new_shape(self->member->bit_width ? IDEM_KIND_INT : IDEM_KIND_TEXT, type);
    case TYPE_FLOAT:
        return new_shape(IDEM_KIND_FLOAT, type);
    case TYPE_POINTER:
        return shape_of_pointer(self, type, value);
    case TYPE_ARRAY:
        return shape_of_array(self, type, value);
    case TYPE_RECORD:
        return shape_of_record(self, type, value, alone);
    case TYPE_VOID:
        return refuse_type(self, "'void'");
    default:
        if (flaw_as_bytes(type))
            return refuse_type(self, format("'%s'", type->name));
        return refuse(self, "unsupported-type",
                      format("holds '%s', which cannot be stored as a number", type->name),
                      "add IDEM_BYTES to store it as it is, " OR_OPT_OUT, "IDEM_BYTES");
    }
}

/* An array's codec may take a pointer to its first element. */
static bool points_to_value(const c_type *parameter, const c_type *value, bool is_const)
{
    return parameter->kind == TYPE_POINTER && parameter->target->is_const == is_const &&
           (same_type(parameter->target, value) ||
            (value->kind == TYPE_ARRAY && same_type(parameter->target, value->target)));
}

static bool returns_int(const function *of, size_t parameter_count)
{
    return of->returns->kind == TYPE_INTEGER && of->returns->size == sizeof(int) &&
           !of->is_variadic && of->parameters.count == parameter_count;
}

static bool is_pack(const function *of, const c_type *value)
{
    return returns_int(of, 2) && points_to_struct(of->parameters.items[0], "msgpack_packer") &&
           points_to_value(of->parameters.items[1], value, true);
}

static bool is_unpack(const function *of, const c_type *value)
{
    return returns_int(of, 3) && points_to_struct(of->parameters.items[0], "msgpack_object") &&
           of->parameters.items[0]->target->is_const &&
           points_to_value(of->parameters.items[1], value, false) &&
           points_to_struct(of->parameters.items[2], "idem_arena");
}

static const shape *shape_of_custom(const shaping *self, const c_type *type, const annotation *mark)
{
    plan *const into = self->builder->plan;
    if (type->record &&
        (!type->record->is_complete || (type != self->member->type && type->record->is_flexible))) {
        report(mark->place, "bad-codec", "'%s' leads to a struct of unknown size",
               self->member->name);
        advise(mark->place, "give the codec to a pointer to it");
        return NULL;
    }
    if (self->member->bit_width || type->is_flexible) {
        report(mark->place, "bad-codec", "a bit-field or flexible array cannot have IDEM_CODEC");
        advise(mark->place, "remove it, or change the field's type");
        return NULL;
    }

    const size_t comma = strcspn(mark->argument, ",");
    const char *const pack_name = copy_text(mark->argument, comma);
    const char *const unpack_name = mark->argument + comma + (mark->argument[comma] != '\0');
    const function *const pack = table_find(&into->model->functions_by_name, pack_name);
    const function *const unpack = table_find(&into->model->functions_by_name, unpack_name);
    const bool packs = pack && is_pack(pack, type);
    const bool unpacks = unpack && is_unpack(unpack, type);
    if (!packs) {
        report(mark->place, "bad-codec", "'%s' is not declared as a pack function for '%s'",
               pack_name, self->member->name);
        advise(pack ? pack->place : mark->place,
               "declare 'int %s(msgpack_packer *, const T *value)', where T is the field's type",
               pack_name);
    }
    if (!unpacks) {
        report(mark->place, "bad-codec", "'%s' is not declared as an unpack function for '%s'",
               unpack_name, self->member->name);
        advise(unpack ? unpack->place : mark->place,
               "declare 'int %s(const msgpack_object *, T *value, idem_arena *)', where T is the "
               "field's type",
               unpack_name);
    }
    if (!packs || !unpacks || !self->builder->is_stored)
        return NULL;

    shape *const made = new_shape(IDEM_KIND_CUSTOM, type);
    LIST_FOREACH (const custom_codec, known, into->codecs)
        if (known->pack == pack->name && known->unpack == unpack->name)
            made->codec = known;
    if (!made->codec) {
        custom_codec *const codec = NEW(custom_codec, pack->name, unpack->name, into->codecs.count);
        LIST_APPEND(into->codecs, codec);
        made->codec = codec;
    }
    return made;
}

static bool report_leftover(const annotation *mark, const member *on, const char *needs)
{
    if (mark) {
        report(mark->place, "misplaced-annotation", "%s has no meaning on '%s'", macro_of(mark),
               on->name);
        advise(mark->place, "remove it; it is for %s", needs);
    }
    return mark;
}

const shape *shape_of_field(const layout_builder *builder, const field *of)
{
    const member *const source = of->member;
    shaping self = {
        .builder = builder,
        .member = source,
        .count = FIND(source, COUNT),
        .optional = FIND(source, OPTIONAL),
        .tag = FIND(source, TAG),
        .bytes = FIND(source, BYTES),
        .text = FIND(source, TEXT),
    };
    const annotation *const codec = FIND(source, CODEC);
    if (codec)
        return shape_of_custom(&self, source->type, codec);
    if (source->bit_width && source->type->is_const)
        return refuse_type(&self, "a const bit-field");

    const char *const value =
        innermost(source->type)->record
            ? format("IDEM_MEMBER(%s, %s)", builder->layout->spelling, source->name)
            : "";
    const shape *const made = shape_of(&self, source->type, value, false);
    const bool has_extent = source->type->target || source->type->record;
    if (!made || report_leftover(self.count, source, "a pointer or an array") ||
        report_leftover(self.optional, source, "a pointer that has no IDEM_COUNT") ||
        report_leftover(self.tag, source, "a union") ||
        report_leftover(self.text, source, "one-byte characters that have no IDEM_COUNT") ||
        report_leftover(has_extent ? NULL : FIND(source, FIXED), source,
                        "a pointer, an array or a struct"))
        return NULL;
    return made;
}

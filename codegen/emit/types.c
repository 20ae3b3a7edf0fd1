/* Type tables, in the macros of <idem/tables.h>. */
#include "base/text.h"
#include "emit/parts.h"

#include <inttypes.h>
#include <string.h>

static const char *enumerators_name(const enumeration *of)
{
    return format("idem_enumerators_%s", of->name);
}

static const char *macro_for(const shape *of)
{
    static const char *const macros[] = {
        [IDEM_KIND_INT] = "INTEGER",       [IDEM_KIND_FLOAT] = "FLOAT",
        [IDEM_KIND_STRING] = "STRING",     [IDEM_KIND_TEXT] = "TEXT",
        [IDEM_KIND_BYTES] = "BYTES",       [IDEM_KIND_BLOB] = "BLOB",
        [IDEM_KIND_ARRAY] = "ARRAY",       [IDEM_KIND_LIST] = "LIST",
        [IDEM_KIND_OPTIONAL] = "OPTIONAL", [IDEM_KIND_STRUCT] = "RECORD",
        [IDEM_KIND_UNION] = "RECORD",      [IDEM_KIND_CUSTOM] = "CUSTOM",
    };
    if (enumeration_of(of))
        return "ENUM";
    if (of->kind == IDEM_KIND_TEXT && of->type->kind == TYPE_CHAR)
        return "CHAR";
    if (of->is_text)
        return format("DECLARED_%s", macros[of->kind]);
    const c_type *const element = of->type->target;
    if (of->kind == IDEM_KIND_BYTES &&
        !(element && (element->kind == TYPE_CHAR || element->kind == TYPE_BYTE)))
        return "OPAQUE";
    if (of->kind == IDEM_KIND_OPTIONAL && of->element->kind == IDEM_KIND_STRUCT &&
        element->record->is_flexible)
        return "FLEXIBLE_OPTIONAL";
    return of->type->is_flexible ? format("FLEXIBLE_%s", macros[of->kind]) : macros[of->kind];
}

static void emit_shape(FILE *out, const shape *of, const layout *holder, const char *path,
                       int depth)
{
    EMIT(out, "IDEM_", macro_for(of), "_TYPE(IDEM_MEMBER(", holder->spelling, ", ", path, ")");
    for (int i = 0; i < depth; i++)
        fputs("[0]", out);
    if (of->element) {
        fprintf(out, ",\n%*s", 10 + 4 * depth, "");
        emit_shape(out, of->element, holder, path, depth + 1);
    } else if (of->layout) {
        fprintf(out, ", %s, idem_type_%s", of->layout->spelling, of->layout->id);
    } else if (of->codec) {
        fprintf(out, ", idem_codec_%zu", of->codec->index);
    } else if (enumeration_of(of)) {
        fprintf(out, ", %s", enumerators_name(enumeration_of(of)));
    }
    EMIT(out, ")");
}

static const char *bits_name(const layout *holder, const field *of)
{
    return format("idem_bits_%zu%s_%s", strlen(holder->id), holder->id, mangled(of->path));
}

static void emit_bits(FILE *out, const layout *holder, const field *of)
{
    static table emitted; /* a nested field may be a key, a label and a count at once */
    if (of->member->bit_width && !table_add(&emitted, bits_name(holder, of), &emitted))
        fprintf(out, "IDEM_BIT_FIELD(%s, %s, %s);\n", bits_name(holder, of), holder->spelling,
                of->path);
}

/* A bit-field's accessors deal in 64 bits, whatever it was declared as. */
static const char *bits_type(const field *of)
{
    const c_type *const type = of->member->type;
    return type->kind == TYPE_BOOL                        ? "bool"
           : type->is_unsigned && type->kind != TYPE_CHAR ? "uint64_t"
                                                          : "int64_t";
}

static void emit_bits_type(FILE *out, const field *of)
{
    if (of->member->type->kind == TYPE_BOOL) {
        fputs("IDEM_INTEGER_TYPE((bool)0)", out);
        return;
    }
    fprintf(out, "IDEM_INTEGER_TYPE_WITH((%s)0, .width = %u", bits_type(of), of->member->bit_width);
    if (enumeration_of(of->shape))
        fprintf(out, ", IDEM_ENUMERATORS(%s)", enumerators_name(enumeration_of(of->shape)));
    fputc(')', out);
}

static void emit_usual(FILE *out, const layout *holder, const field *of)
{
    if (of->usual)
        fprintf(out, ",\n      IDEM_USUAL(%s, %s)",
                of->shape->kind == IDEM_KIND_STRING ? "const char *"
                : of->member->bit_width             ? bits_type(of)
                                        : format("IDEM_MEMBER(%s, %s)", holder->spelling, of->path),
                of->usual->constants->text ? c_string(of->usual->constants->text)
                                           : of->usual->argument);
}

/* Up to the closing brace. */
static void emit_field_start(FILE *out, const layout *holder, const field *of)
{
    if (of->member->bit_width) {
        fprintf(out, "{ IDEM_NAMED(%s), .bits = &%s,\n      .type = ", c_string(of->name),
                bits_name(holder, of));
        emit_bits_type(out, of);
        return;
    }
    EMIT(out, "{ IDEM_FIELD(", c_string(of->name), ", ", holder->spelling, ", ", of->path,
         "),\n      .type = ");
    emit_shape(out, of->shape, holder, of->path, 0);
}

static void emit_field(FILE *out, const layout *holder, const field *of)
{
    EMIT(out, "    ");
    emit_field_start(out, holder, of);
    emit_usual(out, holder, of);
    if (of->count)
        fprintf(out, ",\n      .count = &idem_fields_%s[%zu]", holder->id, of->count->index);
    if (of->tag)
        fprintf(out, ",\n      .tag = &idem_fields_%s[%zu]", holder->id, of->tag->index);
    if (of->arm)
        fprintf(out, ",\n      .cases = (const int64_t[]){ %s }, .case_count = %zu",
                of->arm->cases->argument, of->arm->cases->constants->values.count);
    if (of->is_tag || of->is_count)
        EMIT(out, ", .is_", of->is_tag ? "tag" : "count", " = true");
    EMIT(out, " },\n");
}

void emit_constants_check(FILE *out, const annotation *mark)
{
    if (mark->constants->values.count == 1 && !strchr(mark->argument, ','))
        fprintf(out, "_Static_assert((int64_t)(%s) == %" PRId64 ", IDEM_SEEN_DIFFERENTLY);\n",
                mark->argument, *mark->constants->values.items[0]);
}

static void emit_layout(FILE *out, const layout *of)
{
    fprintf(out, "\n/* %s */\n\n", of->spelling);
    emit_member_check(out, of->record, of->spelling, of->id);
    LIST_FOREACH (const field, each, of->fields) {
        emit_bits(out, of, each);
        if (each->usual && each->usual->constants->all_integers)
            emit_constants_check(out, each->usual);
        /* A macro may have been redefined since; enumerators are the compiler's to number. */
        if (each->arm && !equal(each->arm->cases->argument, each->arm->cases->expanded))
            emit_constants_check(out, each->arm->cases);
    }
    if (of->fields.count > 0) {
        fprintf(out, "static const idem_field idem_fields_%s[%zu] = {\n", of->id, of->fields.count);
        LIST_FOREACH (const field, each, of->fields)
            emit_field(out, of, each);
        fputs("};\n", out);
    }
    fprintf(out,
            "static const idem_type idem_type_%s = {\n    .kind = %s,\n    .size = sizeof(%s),\n",
            of->id, of->record->is_union ? "IDEM_KIND_UNION" : "IDEM_KIND_STRUCT", of->spelling);
    if (of->fields.count > 0)
        fprintf(out, "    .length = %zu,\n    .fields = idem_fields_%s,\n", of->fields.count,
                of->id);
    fputs("};\n", out);
}

/* Before C23, a pointer to const void does not convert to a pointer to a const array. */
static void emit_codec(FILE *out, const custom_codec *of)
{
    fprintf(out,
            "\nstatic int idem_pack_%zu(struct msgpack_packer *packer_, const void *value_)\n"
            "{\n    return %s(packer_, (void *)(uintptr_t)value_);\n}\n"
            "static int idem_unpack_%zu(const struct msgpack_object *object_, void *value_,\n"
            "                         idem_arena *memory_)\n"
            "{\n    return %s(object_, value_, memory_);\n}\n"
            "static const idem_custom_codec idem_codec_%zu = { idem_pack_%zu, idem_unpack_%zu };\n",
            of->index, of->pack, of->index, of->unpack, of->index, of->index, of->index);
}

static void emit_enumerators(FILE *out, const enumeration *of)
{
    fprintf(out, "\nstatic const idem_enumerator %s[] = {\n", enumerators_name(of));
    LIST_FOREACH (const enumerator, each, of->enumerators)
        EMIT(out, "    { IDEM_NAMED(", c_string(each->name), "), .value = ", each->name, " },\n");
    fputs("};\n", out);
}

void emit_types(FILE *out, const plan *from)
{
    if (from->layouts.count > 0)
        fputc('\n', out);
    LIST_FOREACH (const layout, each, from->layouts) {
        if (each->type_of) /* the comma drops qualifiers */
            fprintf(out, "typedef __typeof__((void)0, %s) %s;\n", each->type_of, each->spelling);
        fprintf(out, "static const idem_type idem_type_%s;\n", each->id);
    }
    const enumeration_list enumerations = enumerations_of(from);
    LIST_FOREACH (const enumeration, each, enumerations)
        emit_enumerators(out, each);
    LIST_FOREACH (const custom_codec, each, from->codecs)
        emit_codec(out, each);
    LIST_FOREACH (const layout, each, from->layouts)
        emit_layout(out, each);
}

static bool is_nested(const field *key)
{
    return strchr(key->path, '.');
}

/* A nested key is described again, as seen from the outermost struct. */
static void emit_nested_key(FILE *out, const layout *holder, const field *key, const char *name)
{
    emit_bits(out, holder, key);
    if (key->count)
        emit_bits(out, holder, key->count);
    fprintf(out, "static const idem_field %s[] = {\n    ", name);
    emit_field_start(out, holder, key);
    emit_usual(out, holder, key);
    if (key->count) {
        fprintf(out, ",\n      .count = &%s[1] },\n    ", name);
        emit_field_start(out, holder, key->count);
    }
    fputs(" },\n};\n", out);
}

void emit_key_fields(FILE *out, const layout *holder, const field_list *fields, const char *role)
{
    if (fields->count == 0)
        return;
    for (size_t i = 0; i < fields->count; i++)
        if (is_nested(fields->items[i]))
            emit_nested_key(out, holder, fields->items[i],
                            format("idem_nested_%s_%zu_%s", role, i, holder->id));

    fprintf(out, "static const idem_field *const idem_%s_%s[] = {\n", role, holder->id);
    for (size_t i = 0; i < fields->count; i++) {
        if (is_nested(fields->items[i]))
            fprintf(out, "    idem_nested_%s_%zu_%s,\n", role, i, holder->id);
        else
            fprintf(out, "    &idem_fields_%s[%zu],\n", holder->id, fields->items[i]->index);
    }
    fputs("};\n", out);
}

void emit_labels(FILE *out, const layout *holder, const field_list *labels)
{
    if (labels->count == 0)
        return;
    LIST_FOREACH (const field, each, *labels) {
        emit_bits(out, holder, each);
        if (each->count)
            emit_bits(out, holder, each->count);
    }
    fprintf(out, "static const idem_field idem_label_fields_%s[] = {\n", holder->id);
    LIST_FOREACH (const field, each, *labels) {
        fputs("    ", out);
        emit_field_start(out, holder, each);
        if (each->count) {
            fputs(",\n      .count = &(const idem_field)", out);
            emit_field_start(out, holder, each->count);
            fputs(" }", out);
        }
        fputs(" },\n", out);
    }
    fprintf(
        out,
        "};\nstatic const idem_type idem_labels_%s = {\n    .kind = IDEM_KIND_STRUCT,\n"
        "    .size = sizeof(%s),\n    .length = %zu,\n    .fields = idem_label_fields_%s,\n};\n",
        holder->id, holder->spelling, labels->count, holder->id);
}

/* The arguments of IDEM_EXPECT_MEMBERS: a struct's members, as its own initialiser. */
#include "emit/parts.h"

static void emit_members(FILE *out, const record *of, bool unbraced);

static void emit_value(FILE *out, const c_type *type, const char *name, int depth)
{
    if (type->kind == TYPE_ARRAY || !*name) {
        fputs("{ ", out);
        if (!*name)
            emit_members(out, type->record, false);
        else if (type->size > 0)
            emit_value(out, type->target, name, depth + 1);
        fputs(" }", out);
        return;
    }
    EMIT(out, "value_->", name);
    for (int i = 0; i < depth; i++)
        fputs("[0]", out);
}

/* Where the struct has no braces of its own, a first member's would be taken for them. */
static void emit_members(FILE *out, const record *of, bool unbraced)
{
    for (size_t i = 0; i < of->members.count && (i == 0 || !of->is_union); i++) {
        const member *const each = of->members.items[i];
        if (each->type->is_flexible && i + 1 == of->members.count)
            break;
        if (i > 0)
            EMIT(out, ",\n    ");
        const bool opens = unbraced && i == 0;
        if (opens && each->type->kind == TYPE_ARRAY)
            fprintf(out, ".value.%s = ", each->name);
        if (opens && !*each->name)
            emit_members(out, each->type->record, true);
        else
            emit_value(out, each->type, each->name, 0);
    }
}

static const member *first_named_member(const record *of)
{
    if (of->members.count == 0)
        return NULL;
    const member *const first = of->members.items[0];
    return *first->name ? first : first_named_member(first->type->record);
}

void emit_member_check(FILE *out, const record *of, const char *spelling, const char *id)
{
    if (of->is_union)
        return;
    const member *const first = first_named_member(of);
    const bool is_followed = first && !of->is_flexible;
    fprintf(
        out,
        "IDEM_EXPECT_%sMEMBERS(%s, %s, /* on an error, give idem-gen the compiler's flags */\n    ",
        is_followed ? "" : "FLEXIBLE_", id, spelling);
    emit_members(out, of, is_followed);
    fputs(")\n", out);

    /* Its designator would skip an unseen member before it, unless unnamed bits are there anyway.
     */
    if (is_followed && first->type->kind == TYPE_ARRAY && !of->has_unnamed_bits)
        fprintf(out, "_Static_assert(offsetof(%s, %s) == 0, IDEM_SEEN_DIFFERENTLY);\n", spelling,
                first->name);
}

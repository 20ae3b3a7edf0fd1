/* A trial as C. */
#include "draft.h"

#include "support/fixture.h"

static const char *type_name(const draft *of)
{
    return text_of("t%u_%u", of->trial, of->id);
}

static const char *field_name(const draft *of, build in)
{
    return text_of("%c%u", of->in[in].is_renamed ? 'g' : 'f', of->id);
}

/* Declarations */

static bool is_bit_field(const form *of)
{
    return of->leaf == INTEGER && (of->bits == 5 || of->bits == 24);
}

static void write_field(FILE *out, const draft *of, build in)
{
    const form *const its = &of->in[in];
    const holder held = its->holder;
    if (held == IN_UNION)
        fprintf(out, "int tag%u; IDEM_TAG(tag%u) union { IDEM_CASE(%u) ", of->id, of->id,
                its->length);
    if (held >= COUNTED_ARRAY)
        fprintf(out, "int n%u; IDEM_COUNT(n%u) ", of->id, of->id);
    if (held == OPTIONAL || held == ARRAY || held == COUNTED_ARRAY)
        fputs("IDEM_FIXED ", out);
    if (its->usual)
        fprintf(out, "IDEM_DEFAULT(%u) ", its->usual);
    if (its->keeps_name)
        fprintf(out, "IDEM_NAME(\"f%u\") ", of->id);
    /* IDEM_OPTIONAL also confirms that a string is one. */
    fprintf(out, "%s%s%s %s%s", its->is_scope ? "IDEM_SCOPE " : "",
            held == OPTIONAL || its->leaf == STRING ? "IDEM_OPTIONAL " : "", type_name(of),
            held == OPTIONAL || held == LIST ? "*" : "", field_name(of, in));
    if (held == ARRAY || held == COUNTED_ARRAY)
        fprintf(out, "[%u]", its->length);
    if (is_bit_field(its))
        fprintf(out, " : %u", its->bits);
    fputs(held == IN_UNION ? "; }; " : "; ", out);
}

static void write_type(FILE *out, const draft *of, build in)
{
    static const char *const words[] = {
        [BOOLEAN] = "bool", [FLOAT] = "float",   [DOUBLE] = "double",
        [TEXT] = "char",    [STRING] = "char *",
    };
    const form *const its = &of->in[in];
    for (unsigned i = 0; i < of->field_count; i++)
        if (!of->fields[i]->in[in].is_absent)
            write_type(out, of->fields[i], in);

    fputs("typedef ", out);
    if (its->leaf == STRUCT) {
        fputs(of->id == 0 ? "struct IDEM_COMMAND { IDEM_KEY int key; " : "struct { int first; ",
              out);
        for (unsigned i = 0; i < of->field_count; i++)
            if (!of->fields[i]->in[in].is_absent)
                write_field(out, of->fields[i], in);
        fputc('}', out);
    } else if (its->leaf == ENUM) {
        fputs("enum { ", out);
        for (unsigned i = 0; i < its->size; i++)
            fprintf(out, "%s%s_e%u, ",
                    i > 0 && i == its->inserted ? text_of("%s_new, ", type_name(of)) : "",
                    type_name(of), i);
        fputc('}', out);
    } else if (its->leaf == INTEGER) {
        fprintf(out, "%sint%u_t", its->is_signed ? "" : "u", is_bit_field(its) ? 32 : its->bits);
    } else {
        fputs(words[its->leaf], out);
    }
    fprintf(out, " %s%s;\n", type_name(of), its->leaf == TEXT ? text_of("[%u]", its->size) : "");
}

void write_declarations(FILE *out, const trial *of, build in)
{
    const unsigned n = of->drafts[0].trial;
    write_type(out, &of->drafts[0], in);
    write_type(out, &of->drafts[1], in);
    fprintf(out, "IDEM_HANDLER idem_status t%u_on(idem_call *, const t%u_0 *, t%u_1 *);\n", n, n,
            n);
}

/* Samples */

typedef struct writer {
    FILE *out;
    build in;
    bool checks; /* the values, instead of setting them */
} writer;

static uint64_t fork_random(uint64_t *random)
{
    return pick(random, UINT32_MAX) * UINT64_C(0x9e3779b97f4a7c15);
}

static void write_number(const writer *self, const char *at, const char *value)
{
    fprintf(self->out, self->checks ? "ok &= (long double)%s == (long double)%s;\n" : "%s = %s;\n",
            at, value);
}

/* The request or the result has a value that this build has no place for. */
static void write_loss(const writer *self)
{
    if (self->checks)
        fputs("ok = 0;\n", self->out);
}

static const char *draw_number(const writer *self, const draft *of, uint64_t random)
{
    const form *const before = &of->in[BEFORE];
    const form *const now = &of->in[self->in];
    const unsigned choice = pick(&random, 4);
    const uint64_t most = UINT64_MAX >> (64 - before->bits + before->is_signed);
    if (choice == 0 && before->leaf != ENUM)
        return "0";
    switch (before->leaf) {
    case INTEGER:
        return choice == 1 ? "3"
               : choice == 2 && before->is_signed
                   ? text_of("(-%lluLL - 1)", (unsigned long long)most)
                   : text_of("%lluULL", (unsigned long long)most);
    case ENUM: {
        const unsigned index = pick(&random, before->size);
        return now->leaf == ENUM && index < now->size ? text_of("%s_e%u", type_name(of), index)
                                                      : text_of("%u", index);
    }
    case BOOLEAN:
        return "1";
    default: /* a request gives digits; a result has been rounded */
        return before->leaf == FLOAT && self->checks ? "0.1f" : "0.1";
    }
}

static void write_text(const writer *self, const draft *of, const char *at, uint64_t random)
{
    const form *const before = &of->in[BEFORE];
    const form *const now = &of->in[self->in];
    const unsigned choice = pick(&random, 3);
    const unsigned length = choice < 2 ? 0 : before->leaf == TEXT ? before->size : 9;
    const char *const text = text_of("\"%.*s\"", length, "abcdefghi");
    if (choice == 0 && before->leaf == STRING) {
        if (now->leaf == STRING && self->checks)
            fprintf(self->out, "ok &= !%s;\n", at);
    } else if (now->leaf == STRING) {
        fprintf(self->out, self->checks ? "ok &= !strcmp(%s ?: \"?\", %s);\n" : "%s = %s;\n", at,
                text);
    } else {
        if (length > now->size)
            write_loss(self);
        fprintf(self->out,
                self->checks ? "ok &= !strncmp(%s, %s, %u);\n" : "strncpy(%s, %s, %u);\n", at, text,
                now->size);
    }
}

static void write_usual(const writer *self, const draft *of, const char *at);

static void write_unused_field(const writer *self, const draft *of, const char *holder_at)
{
    const form *const now = &of->in[self->in];
    const char *const at = text_of("%s.%s", holder_at, field_name(of, self->in));
    if (!now->is_absent && now->holder == PLAIN)
        write_usual(self, of, at);
    for (unsigned i = 0; !now->is_absent && now->holder == ARRAY && i < now->length; i++)
        write_usual(self, of, text_of("%s[%u]", at, i));
}

static void write_usual(const writer *self, const draft *of, const char *at)
{
    if (of->in[self->in].leaf <= ENUM)
        write_number(self, at, text_of("%u", of->in[self->in].usual));
    for (unsigned i = 0; i < of->field_count; i++)
        write_unused_field(self, of->fields[i], at);
}

static void write_held(const writer *self, const draft *of, const char *holder_at, uint64_t random);

static void write_value(const writer *self, const draft *of, const char *at, uint64_t random)
{
    const leaf before = of->in[BEFORE].leaf;
    if (before == STRUCT) {
        for (unsigned i = 0; i < of->field_count; i++)
            write_held(self, of->fields[i], at, fork_random(&random));
    } else if ((before <= ENUM) != (of->in[self->in].leaf <= ENUM)) {
        write_loss(self);
    } else if (before <= ENUM) {
        write_number(self, at, draw_number(self, of, random));
    } else {
        write_text(self, of, at, random);
    }
}

static unsigned draw_count(const form *of, uint64_t *random)
{
    return of->holder <= IN_UNION   ? 1
           : of->holder == OPTIONAL ? pick(random, 3) > 0
           : of->holder == ARRAY    ? of->length
           : of->holder == LIST     ? 5 * pick(random, 2)
                                    : of->length * pick(random, 2);
}

static void write_held(const writer *self, const draft *of, const char *holder_at, uint64_t random)
{
    const form *const before = &of->in[BEFORE];
    const form *const now = &of->in[self->in];
    if (before->is_absent)
        write_unused_field(self, of, holder_at);
    if (before->is_absent || now->is_absent)
        return;

    const char *const at = text_of("%s.%s", holder_at, field_name(of, self->in));
    const bool is_pointer = now->holder == OPTIONAL || now->holder == LIST;
    const unsigned room = now->holder <= OPTIONAL ? 1 : now->holder == LIST ? 5 : now->length;
    unsigned count = draw_count(before, &random);
    if (count > room) {
        write_loss(self);
        count = room;
    }
    if (now->holder == IN_UNION)
        write_number(self, text_of("%s.tag%u", holder_at, of->id),
                     text_of("%u", before->holder == IN_UNION ? before->length : now->length));
    if (now->holder >= COUNTED_ARRAY)
        write_number(self, text_of("%s.n%u", holder_at, of->id), text_of("%u", count));
    if (is_pointer && count > 0)
        fprintf(self->out,
                self->checks ? "if (!ok || !%s) return 0;\n" : "%s = take(5 * sizeof *%s);\n", at,
                at);
    if (now->holder == OPTIONAL && count == 0 && self->checks)
        fprintf(self->out, "ok &= !%s;\n", at);

    for (unsigned i = 0; i < (now->holder == ARRAY ? room : count); i++) {
        const char *const element = now->holder <= IN_UNION ? at : text_of("%s[%u]", at, i);
        if (i < count)
            write_value(self, of, element, fork_random(&random));
        else
            write_usual(self, of, element);
    }
}

void write_samples(FILE *out, const trial *of, build in)
{
    const unsigned n = of->drafts[0].trial;
    fprintf(out,
            "idem_status t%u_on(idem_call *call, const t%u_0 *c, t%u_1 *r) { return IDEM_OK; }\n"
            "int t%u_sample(t%u_0 *c, t%u_1 *r, int number) { int ok = 1; switch (number) {\n",
            n, n, n, n, n, n);
    for (unsigned i = 0; i < SAMPLES; i++) {
        const uint64_t random = (SAMPLES * n + i) * UINT64_C(0x9e3779b97f4a7c15);
        fprintf(out, "case %u:\n", i);
        write_value(&(const writer){ out, in, false }, &of->drafts[0], "(*c)", random);
        write_value(&(const writer){ out, in, in == AFTER }, &of->drafts[1], "(*r)", ~random);
        fputs("break;\n", out);
    }
    fputs("} return ok; }\n", out);
}

/* Which types hold every value of which, by the rules of the decoder and the fingerprint. */
#include "base/text.h"
#include "lock/describe.h"
#include "lock/judge.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

/* The first part of a type's description, such as `array[4]` in "array[4]:int32". */
typedef struct old_type {
    const char *word;
    size_t size; /* SIZE_MAX: it gives none */
    const char *rest;
} old_type;

typedef struct change {
    judge *judge;
    const field *field;
    usage used_as;
    const char **fix;
} change;

static old_type read_type(const char *text)
{
    const size_t length = strcspn(text, "[:0123456789");
    const char *const digits = text + length + (text[length] == '[');
    const char *const colon = strchrnul(text, ':');
    return (old_type){ copy_text(text, length),
                       *digits >= '0' && *digits <= '9' ? strtoull(digits, NULL, 10) : SIZE_MAX,
                       colon + (*colon != '\0') };
}

void compare_later(judge *self, const char *old_id, const layout *now, usage used_as)
{
    if (!table_add(&self->compared, format("%s %s %d", old_id, now->id, used_as), self))
        LIST_APPEND(self->comparisons,
                    NEW(comparison, find_facts(self->old, FACT_STRUCT, old_id), now, used_as));
}

/* Enums */

static void report_renumbered(judge *self, const enumeration *in, const enumerator *moved,
                              const char *before)
{
    report_breach(self, &(const breach){
                            .name = in->name,
                            .diagnostic = "changed-enum",
                            .at = moved->place,
                            .problem = format("%s was %s and is now %" PRId64
                                              ", so stored values would change their meaning",
                                              moved->name, before, moved->value),
                            .fix = format("write %s = %s, and give new enumerators numbers that "
                                          "have not been used",
                                          moved->name, before),
                        });
}

static void judge_enum(judge *self, const char *old_name, const enumeration *now)
{
    if (table_add(&self->compared, format("enum %s %s", old_name, now->name), self))
        return;
    table by_name = { 0 };
    LIST_FOREACH (enumerator, each, now->enumerators)
        table_add(&by_name, each->name, each);

    bool renumbered = false;
    const fact_list old = find_facts(self->old, FACT_ENUM, old_name);
    LIST_FOREACH (const fact, each, old) {
        const char *const name = each->words.items[0];
        const char *const value = each->words.items[1];
        const enumerator *const same = table_find(&by_name, name);
        if (!same) {
            report_breach(self, &(const breach){
                                    .name = name,
                                    .diagnostic = "removed-name",
                                    .at = now->place,
                                    .problem = format("the enumerator %s is gone, so a stored %s "
                                                      "could change its meaning",
                                                      name, value),
                                    .fix = format("keep %s = %s, beside any new name that it has",
                                                  name, value),
                                });
        } else if (!renumbered && same->value != strtoll(value, NULL, 10)) {
            renumbered = true; /* those after it have mostly moved with it */
            report_renumbered(self, now, same, value);
        }
    }
}

/* Numbers */

typedef struct range {
    size_t digits; /* binary, without the sign; 0: it is no integer */
    bool is_signed;
} range;

/* As wide as it is on any target. */
static range old_range(old_type of)
{
    if (equal(of.word, "bool"))
        return (range){ 1, false };
    if (equal(of.word, "char"))
        return (range){ of.size == SIZE_MAX ? 8 : of.size, true };
    if (equal(of.word, "int") || equal(of.word, "long"))
        return (range){ of.size == SIZE_MAX ? 63 : of.size - (of.size > 1), true };
    if (equal(of.word, "uint") || equal(of.word, "ulong"))
        return (range){ of.size == SIZE_MAX ? 64 : of.size, false };
    return (range){ 0 };
}

static range range_of(const c_type *type, const member *in)
{
    if (type->kind == TYPE_FLOAT)
        return (range){ type->size == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG, true };
    if (type->kind == TYPE_BOOL)
        return (range){ 1, false };
    const size_t bits = in->bit_width ? in->bit_width : 8 * type->size;
    if (type->kind == TYPE_CHAR)
        return (range){ bits - 1, false };
    return (range){ bits - !type->is_unsigned, !type->is_unsigned };
}

static bool number_carries_over(const change *self, old_type old, const c_type *now)
{
    const member *const in = self->field->member;
    if (equal(old.word, "enum")) {
        *self->fix = "keep an enum as wide as it was, so that its numbers can be checked";
        if (now->enumeration)
            judge_enum(self->judge, old.rest, now->enumeration);
        return now->enumeration && (!in->bit_width || in->bit_width >= old.size);
    }
    /* 0.1 as a float is not 0.1 as a double, so a retry that is parsed anew would differ. */
    if (equal(old.word, "float"))
        return now->kind == TYPE_FLOAT && self->used_as == USAGE_REPLAY;
    const range before = old_range(old);
    const range after = range_of(now, in);
    return before.digits > 0 && after.digits >= before.digits &&
           after.is_signed >= before.is_signed;
}

/* Other types */

static size_t capacity_of(const c_type *type)
{
    if (type->kind == TYPE_CHAR)
        return 1;
    return type->kind == TYPE_ARRAY && !type->is_flexible ? type->length : SIZE_MAX;
}

static bool text_carries_over(const change *self, old_type old, const shape *now)
{
    const field *const in = self->field;
    if (!equal(old.word, "text"))
        return false;
    if (now->kind == IDEM_KIND_TEXT)
        return capacity_of(now->type) >= old.size;
    if (self->used_as == USAGE_REPLAY || FIND(in->member, KEY) || FIND(in->member, SCOPE))
        return true;
    if (in->shape != now)
        return false;
    *self->fix = "add IDEM_DEFAULT(\"\"), so that empty text counts as it did";
    return describe_usual(in) && !*describe_usual(in);
}

static bool record_carries_over(const change *self, old_type old, const shape *now)
{
    if (!equal(old.word, now->kind == IDEM_KIND_UNION ? "union" : "struct"))
        return false;
    compare_later(self->judge, old.rest, now->layout, self->used_as);
    return true;
}

static bool shape_carries_over(const change *self, const char *text, const shape *now);

static bool optional_carries_over(const change *self, const char *text, const shape *now)
{
    const old_type old = read_type(text);
    const idem_kind inner = now->element->kind;
    const bool is_boxed =
        inner == IDEM_KIND_STRING || inner == IDEM_KIND_OPTIONAL || inner == IDEM_KIND_CUSTOM;
    if (!equal(old.word, "optional")) /* a pointer to zero counts, where zero did not */
        return self->used_as == USAGE_REPLAY && !is_boxed &&
               shape_carries_over(self, text, now->element);
    return is_boxed == (starts_with(old.rest, "string") || starts_with(old.rest, "optional") ||
                        starts_with(old.rest, "codec")) &&
           shape_carries_over(self, old.rest, now->element);
}

static bool shape_carries_over(const change *self, const char *text, const shape *now)
{
    const old_type old = read_type(text);
    if (now->layout)
        return record_carries_over(self, old, now);
    if (now->element)
        return now->kind == IDEM_KIND_OPTIONAL
                   ? optional_carries_over(self, text, now)
                   : equal(old.word, "array") && capacity_of(now->type) >= old.size &&
                         shape_carries_over(self, old.rest, now->element);
    if (!equal(old.word, "enum") && equal(text, describe_shape(now, self->field->member)))
        return true;
    switch (now->kind) {
    case IDEM_KIND_STRING:
    case IDEM_KIND_TEXT:
        return text_carries_over(self, old, now);
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB:
        return equal(old.word, "bytes") && !is_raw_memory(now) &&
               capacity_of(now->type) >= old.size;
    case IDEM_KIND_CUSTOM:
        *self->fix = "undo that, or accept it if the codec packs every value as before";
        return false;
    default:
        return number_carries_over(self, old, now->type);
    }
}

bool carries_over(judge *self, const char *old, const field *now, usage used_as, const char **fix)
{
    return shape_carries_over(&(const change){ self, now, used_as, fix }, old, now->shape);
}

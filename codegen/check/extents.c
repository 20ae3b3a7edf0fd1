/* Values that are more, or less, than their C type says. */
#include "base/text.h"
#include "check/checks.h"

#include <string.h>

/* The last member, looking into anonymous structs. */
static member *last_member(const record *of)
{
    if (of->is_union || of->members.count == 0)
        return NULL;
    member *const last = of->members.items[of->members.count - 1];
    return *last->name ? last : last_member(last->type->record);
}

/* Before C99, this was the way to write a flexible array. */
static bool is_array_of_one(const member *of)
{
    return of->type->kind == TYPE_ARRAY && of->type->length == 1 && !FIND(of, FIXED) &&
           !FIND(of, IGNORE) && !FIND(of, CODEC) && !foreign_annotation(of->type, ANNOTATION_FIXED);
}

void find_counted_tails(const model *source)
{
    LIST_FOREACH (record, each, source->records) {
        member *const last = each->is_anonymous_member ? NULL : last_member(each);
        if (last && is_array_of_one(last) && FIND(last, COUNT))
            last->runs_on = each->is_flexible = true;
    }
}

static bool is_said_to_be_fixed(const record *of)
{
    return of->foreign[0] && of->foreign[0]->kind == ANNOTATION_FIXED;
}

bool check_tail(const record *of)
{
    const member *const last = is_said_to_be_fixed(of) ? NULL : last_member(of);
    if (!last || last->runs_on)
        return true;
    if (is_plain_struct(last))
        return FIND(last, FIXED) || check_tail(last->type->record);
    if (!is_array_of_one(last))
        return true;
    report(last->place, "flexible-array",
           "'%s' ends its struct with one element, and may be allocated with more", last->name);
    advise(last->place,
           "add IDEM_COUNT(field) to name its length, or IDEM_FIXED if it has just one");
    advise_foreign(of, last, "IDEM_COUNT(field)");
    return false;
}

/* A library's sign that it keeps more than these members show. */
static bool is_bookkeeping(const member *of)
{
    enum { FILLER_BYTES_MAX = 16 };
    static const char *const counters[] = { "refcount", "refcnt", "references", "nrefs", NULL };
    static const char *const rooms[] = { "opaque", "padding", "private", "priv", "internal", NULL };
    if (of->annotations.count > 0)
        return false;
    if (of->type->kind == TYPE_ARRAY)
        return of->type->size > FILLER_BYTES_MAX && is_one_of(folded(of->name), rooms);
    return is_integer(of->type) && is_one_of(folded(of->name), counters);
}

/* As in struct nlmsghdr: a length, with nothing in the struct to be the length of. */
static const member *length_of_what_follows(const record *of)
{
    const member *length = NULL;
    LIST_FOREACH (const member, each, of->members) {
        if (each->type->target)
            return NULL;
        const char *const name = folded(each->name);
        if (is_integer(each->type) && (ends_with(name, "len") || ends_with(name, "length")))
            length = each;
    }
    return length;
}

const char *sign_of_more(const record *of, bool by_pointer)
{
    if (!is_included(of->place) || is_said_to_be_fixed(of))
        return NULL;
    if (of->tag && equal(of->tag, "_GArray"))
        return "len"; /* which counts elements of a size that only GLib knows */
    if (of->typedef_name && ends_with(of->typedef_name, "sigset_t"))
        return "__val"; /* of which glibc sets only the start */
    LIST_FOREACH (const member, each, of->members)
        if (is_bookkeeping(each))
            return each->name;
    const member *const length =
        by_pointer && of->in_system_header ? length_of_what_follows(of) : NULL;
    return length ? length->name : NULL;
}

bool hides_its_length(const c_type *string)
{
    for (const alias *name = string->alias; name; name = name->next)
        if (equal(name->name, "sds") || equal(name->name, "hisds"))
            return true;
    return false;
}

const char *sign_of_sequence(const c_type *element)
{
    if (element->kind == TYPE_POINTER)
        return "pointers";
    if (is_letter(element))
        return "bytes";
    for (const alias *name = element->alias; name && is_integer(element); name = name->next)
        if (strcasestr(name->name, "char"))
            return "characters";
    return NULL;
}

const char *flaw_as_bytes(const c_type *type)
{
    if (type->kind == TYPE_POINTER)
        return "a pointer";
    if (type->kind == TYPE_ARRAY)
        return type->is_flexible ? "a flexible array" : flaw_as_bytes(type->target);
    if (type->kind == TYPE_VOID || (type->record && !type->record->is_complete))
        return "a type of unknown size";
    if (type->kind == TYPE_OTHER && strchr(type->name, '*'))
        return "a pointer";
    if (type->kind == TYPE_OTHER &&
        (strstr(type->name, "long double") || strstr(type->name, "struct ")))
        return "padding";
    if (!type->record)
        return NULL;

    size_t used_bits = 0;
    LIST_FOREACH (const member, each, type->record->members) {
        const char *const flaw = flaw_as_bytes(each->type);
        if (flaw)
            return flaw;
        const size_t size = each->type->record ? each->type->record->size : each->type->size;
        const size_t bits = each->bit_width ? each->bit_width : 8 * size;
        if (!type->record->is_union)
            used_bits += bits;
        else if (bits > used_bits)
            used_bits = bits;
    }
    return used_bits < 8 * type->record->size ? "padding" : NULL;
}

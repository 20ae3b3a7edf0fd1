/* Where a sibling holds the length, reading to a NUL, or the whole array, would be wrong. */
#include "base/text.h"
#include "check/checks.h"

#include <ctype.h>
#include <string.h>

static const char *const length_words[] = {
    "len", "length", "size", "sz",    "siz",      "bytes", "nbytes", "count", "cnt",
    "n",   "nr",     "num",  "numof", "numberof", "used",  "cb",     NULL,
};
static const char *const buffer_words[] = {
    "data",    "buf",   "buff",   "buffer", "bytes", "ptr",    "p",        "pb",       "s",
    "str",     "base",  "body",   "val",    "value", "values", "arr",      "array",    "string",
    "payload", "chars", "octets", "items",  "elems", "elts",   "elements", "contents", NULL,
};

const char *folded(const char *name)
{
    char *const result = allocate(strlen(name) + 1);
    for (char *end = result; *name; name++)
        if (*name != '_')
            *end++ = (char)tolower((unsigned char)*name);
    return result;
}

/* Whether `name` is the first `size` letters of `stem`, with a word for length on either side. */
static bool is_length_of(const char *name, const char *stem, size_t size)
{
    const size_t length = strlen(name);
    if (size == 0 || length <= size)
        return false;
    return (strncmp(name, stem, size) == 0 && is_one_of(name + size, length_words)) ||
           (strncmp(name + length - size, stem, size) == 0 &&
            is_one_of(copy_text(name, length - size), length_words));
}

/* As in body and body_len, key_data and key_len, or lines and line_count. */
static bool is_named_after(const char *length, const char *data, bool is_list)
{
    const size_t size = strlen(data);
    if (!strchr(length, *data))
        return false;
    if (is_length_of(length, data, size))
        return true;
    for (size_t stem = 1; stem < size; stem++)
        if (is_length_of(length, data, stem) && (is_list || size - stem > 2) &&
            is_one_of(data + stem, buffer_words))
            return true;
    return is_list && ends_with(data, "ies") &&
           is_length_of(length, format("%.*sy", (int)size - 3, data), size - 2);
}

/* How little the names need to say. */
typedef enum nearness { APART, NEAR, ADJACENT, ALONE } nearness;

static bool looks_like_length(const field *length, const field *data, nearness near)
{
    const char *const number = folded(length->path);
    const char *const name = folded(data->path);
    const idem_kind kind = data->shape->kind;
    if (is_named_after(number, name, data->shape->element))
        return true;
    if (near == APART)
        return false;
    if (near == ALONE && kind != IDEM_KIND_OPTIONAL &&
        (ends_with(number, "len") || ends_with(number, "length") || ends_with(number, "size")))
        return true;

    /* Both may have the same prefix, as iov_base and iov_len do, or suffix, as pbData and cbData.
     */
    if (starts_with(name, "pb") && starts_with(number, "cb") && equal(name + 2, number + 2))
        return true;
    for (size_t shared = 0;
         shared == 0 || (name[shared - 1] && name[shared - 1] == number[shared - 1]); shared++) {
        const char *const word = number + shared;
        if (!is_one_of(word, length_words))
            continue;
        if (is_one_of(name + shared, buffer_words))
            return true;
        /* A `size` beside a name or a hash is usually that of a file. */
        if (near >= ADJACENT && kind != IDEM_KIND_OPTIONAL &&
            (kind == IDEM_KIND_ARRAY || starts_with(word, "len")))
            return true;
    }
    return false;
}

static bool could_have_length(const field *data)
{
    const shape *const its = data->shape;
    if (!its || data->count || its->is_text || FIND(data->member, FIXED) ||
        FIND(data->member, COUNT) || FIND(data->member, BYTES) ||
        foreign_annotation(its->type, ANNOTATION_FIXED))
        return false;
    if (its->kind == IDEM_KIND_STRING)
        return !FIND(data->member, OPTIONAL);
    return its->kind == IDEM_KIND_OPTIONAL ||
           (its->type->kind == TYPE_ARRAY && its->kind != IDEM_KIND_CUSTOM);
}

static bool could_be_length(const field *length)
{
    const c_type *const type = length->member->type;
    return is_integer(type) && type->kind != TYPE_ENUM && !length->is_count;
}

static void report_length(const layout *of, const field *data, const field *length)
{
    const idem_kind kind = data->shape->kind;
    const bool is_text = kind == IDEM_KIND_STRING || kind == IDEM_KIND_TEXT;
    const bool is_optional = kind == IDEM_KIND_OPTIONAL;
    report(data->member->place, is_text ? "string-with-length" : "array-with-length",
           "'%s' would be read %s, but '%s' looks like its length", data->path,
           is_text       ? "up to a NUL"
           : is_optional ? "as one value"
                         : "to its end",
           length->path);
    advise(data->member->place, "add IDEM_COUNT(%s)%s, or %s", length->path,
           is_optional ? " in place of IDEM_OPTIONAL" : "",
           is_text       ? "IDEM_TEXT if it is text that ends at a NUL"
           : is_optional ? "IDEM_FIXED if it is one value"
                         : "IDEM_FIXED if all its elements count");
    advise_foreign(of->record, data->member, format("IDEM_COUNT(%s)", length->path));
}

/* A library's names are terser, and its user has no other way to learn of a misreading. */
static nearness nearness_of(const layout *of, size_t i, size_t j)
{
    const bool is_library = of->record->in_system_header;
    const size_t distance = i > j ? i - j : j - i;
    if (distance > 1)
        return distance <= (is_library ? 4 : 2) ? NEAR : APART;
    return is_library && (of->fields.count == 2 || ends_with(of->fields.items[j]->path, "len"))
               ? ALONE
               : ADJACENT;
}

/* How much was allocated is no part of a value: it differs between retries, and in a replay. */
static void check_for_capacity(const layout *of)
{
    static const char *const endings[] = {
        "cap",   "capacity", "alloc",  "alloced",  "allocated", "allocatedlen",
        "asize", "max",      "maxlen", "reserved", NULL,
    };
    if (of->record->foreign[0])
        return;
    LIST_FOREACH (const field, each, of->fields) {
        for (const char *const *ending = endings; *ending && could_be_length(each); ending++) {
            if (!ends_with(folded(each->path), *ending))
                continue;
            report(each->member->place, "stored-capacity",
                   "'%s' looks like the size of an allocation, which is no part of the value",
                   each->path);
            advise(each->member->place,
                   "leave it out, or keep it with IDEM_FOREIGN(%s, IDEM_FIXED);",
                   record_name(of->record) ? record_spelling(of->record) : "TYPE");
            advise_foreign(of->record, each->member, "IDEM_IGNORE");
        }
    }
}

void check_for_lengths(const layout *of)
{
    enum { FIELDS_SEARCHED_EACH_SIDE = 16 };
    const field_list *const fields = &of->fields;
    bool has_foreign_buffer = false;
    for (size_t i = 0; i < fields->count; i++) {
        const field *const data = fields->items[i];
        has_foreign_buffer |= data->count && data->member->type->kind == TYPE_POINTER &&
                              FIND(data->member, COUNT)->is_foreign;
        if (!could_have_length(data))
            continue;
        for (size_t j = i > FIELDS_SEARCHED_EACH_SIDE ? i - FIELDS_SEARCHED_EACH_SIDE : 0;
             j < fields->count && j <= i + FIELDS_SEARCHED_EACH_SIDE; j++) {
            const field *const length = fields->items[j];
            const bool are_alternatives = length->arm && length->arm != data->arm;
            if (could_be_length(length) && !are_alternatives &&
                looks_like_length(length, data, nearness_of(of, i, j))) {
                report_length(of, data, length);
                break;
            }
        }
    }
    if (has_foreign_buffer)
        check_for_capacity(of);
}

/* A `char *` with a length may hold NULs or lack one, so reading it as text would be wrong. */
#include "base/text.h"
#include "check/checks.h"

#include <ctype.h>
#include <string.h>

static const char *const length_words[] = {
    "len", "length", "size", "sz", "bytes", "nbytes", "count", "n", "num", NULL,
};
static const char *const buffer_words[] = {
    "data", "buf", "buffer", "bytes", "ptr", "p", "s", "str", "base", "body", "payload", NULL,
};

/* So that body_len, bodyLen and bodylen are alike. */
static const char *folded(const char *name)
{
    char *const result = allocate(strlen(name) + 1);
    for (char *end = result; *name; name++)
        if (*name != '_')
            *end++ = (char)tolower((unsigned char)*name);
    return result;
}

static bool names_length_of(const char *length, const char *text, bool adjacent)
{
    if (starts_with(length, text) && is_one_of(length + strlen(text), length_words))
        return true;
    if (ends_with(length, text) &&
        is_one_of(copy_text(length, strlen(length) - strlen(text)), length_words))
        return true;
    if (!adjacent)
        return false;

    /* The same prefix on both, as in iov_base and iov_len. */
    for (size_t shared = 0;
         shared == 0 || (text[shared - 1] && text[shared - 1] == length[shared - 1]); shared++)
        if (is_one_of(text + shared, buffer_words) && is_one_of(length + shared, length_words))
            return true;
    return equal(length, "len") || equal(length, "length");
}

void check_for_lengths(const layout *of)
{
    enum { FIELDS_SEARCHED_EACH_SIDE = 16 };
    const field_list *const fields = &of->fields;
    for (size_t i = 0; i < fields->count; i++) {
        const field *const text = fields->items[i];
        if (!text->shape || text->shape->kind != IDEM_KIND_STRING || FIND(text->member, OPTIONAL))
            continue;
        const char *const name = folded(text->path);
        for (size_t j = i > FIELDS_SEARCHED_EACH_SIDE ? i - FIELDS_SEARCHED_EACH_SIDE : 0;
             j < fields->count && j <= i + FIELDS_SEARCHED_EACH_SIDE; j++) {
            const field *const length = fields->items[j];
            if (!is_integer(length->member->type) || length->member->type->kind == TYPE_ENUM ||
                length->is_count ||
                !names_length_of(folded(length->path), name, j == i + 1 || j + 1 == i))
                continue;
            report(text->member->place, "string-with-length",
                   "'%s' would be read up to a NUL, but '%s' looks like its length", text->path,
                   length->path);
            advise(text->member->place,
                   "add IDEM_COUNT(%s), or IDEM_OPTIONAL if it is NUL-terminated text or NULL",
                   length->path);
            break;
        }
    }
}

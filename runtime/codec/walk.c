#include "codec/walk.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/utf8.h"

#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>

void idem_walk_note_problem(idem_walk *walk, const char *problem)
{
    walk->problem = problem;
    walk->path_start = sizeof walk->path;
    walk->path_is_cut = false;
}

bool idem_walk_failf(idem_walk *walk, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(walk->wording, sizeof walk->wording, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof walk->wording)
        memcpy(walk->wording + sizeof walk->wording - sizeof "...", "...", sizeof "...");
    return idem_walk_fail(walk, walk->wording);
}

static void prepend(idem_walk *walk, const char *step)
{
    const size_t length = strlen(step);
    walk->path_is_cut |= length > walk->path_start;
    if (walk->path_is_cut)
        return;
    walk->path_start -= length;
    memcpy(walk->path + walk->path_start, step, length);
}

void idem_walk_note_name(idem_walk *walk, const char *name, size_t length)
{
    /* The name may come from the input, and the message may go to a log. */
    char step[64] = ".";
    length = length < sizeof step - 2 ? length : sizeof step - 2;
    for (size_t i = 0, size; i < length; i += size) {
        uint32_t character;
        size = idem_utf8_read((const unsigned char *)name + i, length - i, &character);
        if (size > 0 && !idem_steers_terminal(character))
            memcpy(step + 1 + i, name + i, size);
        else
            memset(step + 1 + i, '?', size = 1);
    }
    prepend(walk, step);
}

void idem_walk_note_index(idem_walk *walk, size_t index)
{
    char step[24];
    snprintf(step, sizeof step, "[%zu]", index);
    prepend(walk, step);
}

idem_status idem_walk_report(const idem_walk *walk, idem_status status, const char *whole,
                             idem_error *error)
{
    if (!walk->problem)
        return idem_error_no_memory(error);
    size_t start = walk->path_start;
    if (start == sizeof walk->path)
        return idem_error_set(error, status, "%s %s", whole, walk->problem);
    start += walk->path[start] == '.';
    return idem_error_set(error, status, "field '%s%.*s' of %s %s", walk->path_is_cut ? "..." : "",
                          (int)(sizeof walk->path - start), walk->path + start, whole,
                          walk->problem);
}

static int compare_name(const void *wanted, const void *candidate)
{
    const idem_bytes *const name = wanted;
    const idem_field *const field = candidate;
    const bool is_shorter = name->size < field->name_length;
    const int order = memcmp(name->data, field->name, is_shorter ? name->size : field->name_length);
    return order ? order : (name->size > field->name_length) - is_shorter;
}

const idem_field *idem_find_field(const idem_type *type, idem_bytes name)
{
    return type->length
               ? bsearch(&name, type->fields, type->length, sizeof *type->fields, compare_name)
               : NULL;
}

idem_siblings idem_field_tag(const idem_field *field, const unsigned char *holder,
                             const idem_siblings *outer)
{
    if (!field->tag || !idem_field_is_live(field->tag, holder, outer))
        return (idem_siblings){ 0 };
    return (idem_siblings){ .tagged = true, .tag = (int64_t)idem_load_field(field->tag, holder) };
}

bool idem_field_is_live(const idem_field *field, const unsigned char *holder,
                        const idem_siblings *outer)
{
    if (field->case_count == 0)
        return true;
    const idem_siblings chooser =
        field->tag ? idem_field_tag(field, holder, outer) : idem_element_siblings(outer);
    for (size_t i = 0; chooser.tagged && i < field->case_count; i++)
        if (field->cases[i] == chooser.tag)
            return true;
    return false;
}

bool idem_view_field(idem_walk *walk, const idem_field *field, const unsigned char *holder,
                     const idem_siblings *outer, idem_view *view)
{
    const idem_type *const type = field->type;
    view->type = type;
    view->at = holder + field->offset;
    view->siblings = idem_field_tag(field, holder, outer);
    if (field->bits) {
        idem_store_integer(type, view->bit_field, idem_integer_of(type, field->bits->get(holder)));
        view->at = view->bit_field;
    }
    if (!field->count)
        return true;

    const idem_integer count =
        idem_integer_of(field->count->type, idem_load_field(field->count, holder));
    if (count.negative)
        return idem_walk_fail(walk, "has a negative count");
    if (count.bits > UINT32_MAX)
        return idem_walk_fail(walk, "has a count of more than 32 bits");
    if (!idem_is_pointer(type) && count.bits > type->length)
        return idem_walk_fail(walk, "has a count that is past the end of its array");
    if (idem_is_pointer(type) && count.bits > 0 && !idem_load_pointer(view->at))
        return idem_walk_fail(walk, "is NULL or absent, but its count is not 0");
    view->siblings.counted = true;
    view->siblings.count = (size_t)count.bits;
    return true;
}

void idem_reset_field(const idem_field *field, unsigned char *holder)
{
    const idem_type *const type = field->type;
    if (field->bits) {
        field->bits->set(holder, field->usual ? idem_load_integer(type, field->usual) : 0);
    } else if (field->usual) {
        memcpy(holder + field->offset, field->usual, type->size);
    } else {
        memset(holder + field->offset, 0, type->size);
        const idem_siblings siblings = idem_field_tag(field, holder, NULL);
        if (!field->count)
            idem_set_defaults(type, holder + field->offset, &siblings);
    }
}

void idem_set_defaults(const idem_type *type, unsigned char *at, const idem_siblings *siblings)
{
    if (type->kind == IDEM_KIND_ARRAY && !idem_is_number(type->element))
        for (size_t i = 0; i < type->length; i++)
            idem_set_defaults(type->element, at + i * type->element->size, siblings);
    if (type->kind == IDEM_KIND_STRUCT || type->kind == IDEM_KIND_UNION)
        for (size_t i = 0; i < type->length; i++)
            if (idem_field_is_live(&type->fields[i], at, siblings))
                idem_reset_field(&type->fields[i], at);
}

const char idem_binary_problem[] = "holds binary data in a char array; " IDEM_BINARY_ADVICE;

/* Tabs and line ends are text, and a NUL is left to the caller. */
static bool has_controls(idem_bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' && !strchr("\t\n\r", text.data[i]))
            return true;
    return false;
}

static bool is_all_text(idem_bytes text)
{
    return text.size == 0 || idem_is_plain_text(text) ||
           (!has_controls(text) && idem_is_utf8(text));
}

static bool ends_in_zeros(const idem_type *type, idem_bytes text)
{
    const unsigned char *const end = text.data + text.size;
    return text.size + 1 >= type->size || memcmp(end, end + 1, type->size - text.size - 1) == 0;
}

bool idem_looks_binary(const idem_type *type, idem_bytes text)
{
    if (type->is_text || type->size <= 1)
        return false;
    if (text.size == 0)
        return !ends_in_zeros(type, text) && !is_all_text((idem_bytes){ text.data, type->size });

    /* Either alone may be text, as in Latin-1 or with separators, so long as nothing is lost. */
    const int signs = has_controls(text) + !idem_is_utf8(text);
    return signs == 2 || (signs == 1 && !ends_in_zeros(type, text));
}

bool idem_is_binary_key(const idem_type *type, idem_bytes text)
{
    return !type->is_text && type->size > 1 && !(is_all_text(text) && ends_in_zeros(type, text));
}

int idem_append_packed(void *out, const char *data, size_t size)
{
    idem_buffer *const buffer = out;
    idem_buffer_append(buffer, data, size);
    return buffer->failed ? -1 : 0;
}

bool idem_pack_custom(idem_walk *walk, const idem_type *type, const unsigned char *at,
                      idem_buffer *out)
{
    idem_arena scratch = { 0 };
    if (idem_is_misaligned(type, at)) {
        unsigned char *const copy = idem_arena_struct(&scratch, type->size);
        if (!copy)
            return idem_walk_no_memory(walk);
        at = memcpy(copy, at, type->size);
    }
    const size_t start = out->size;
    msgpack_packer packer = { out, idem_append_packed };
    const int refusal = type->codec->pack(&packer, at);
    idem_arena_free(&scratch);
    if (out->failed)
        return idem_walk_no_memory(walk);
    if (refusal)
        return idem_walk_fail(walk, "was refused by its pack function");

    idem_reader packed = { out->size > start ? out->data + start : NULL, out->size - start };
    if (!idem_read_past(&packed, walk->levels_left) || packed.left > 0)
        return idem_walk_fail(walk, "was not packed as one msgpack value within the depth limit");
    return true;
}

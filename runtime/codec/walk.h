/* What encoding, decoding and fingerprinting share: limits, errors, counts and tags. */
#pragma once

#include "base/buffer.h"
#include "codec/scalar.h"

/* The most that a value's lists and optionals may hold, counting a shared one each time. */
#define IDEM_REACH_MAX_MIB 256
#define IDEM_REACH_MAX ((size_t)IDEM_REACH_MAX_MIB << 20)

#define IDEM_TEXT_OF(macro) IDEM_QUOTE(macro)
#define IDEM_QUOTE(text) #text

/* One pass over a value. A step that fails returns false, and its callers add to the path. */
typedef struct idem_walk {
    unsigned levels_left;
    size_t reached;
    const char *problem; /* NULL: memory ran out */
    size_t path_start;   /* the path grows backwards from the end */
    bool path_is_cut;
    char path[112];
    char wording[144]; /* for a problem that is not a literal */
} idem_walk;

static inline void idem_walk_start(idem_walk *walk)
{
    walk->levels_left = IDEM_DEPTH_MAX;
    walk->reached = 0;
}

__attribute__((cold)) void idem_walk_note_problem(idem_walk *walk, const char *problem);
__attribute__((cold)) void idem_walk_note_name(idem_walk *walk, const char *name, size_t length);
__attribute__((cold)) void idem_walk_note_index(idem_walk *walk, size_t index);

/* `problem` completes a sentence about the value, such as "is too long". */
static inline bool idem_walk_fail(idem_walk *walk, const char *problem)
{
    idem_walk_note_problem(walk, problem);
    return false;
}

__attribute__((cold)) bool idem_walk_failf(idem_walk *walk, const char *format, ...)
    IDEM_PRINTF(2, 3);

static inline bool idem_walk_no_memory(idem_walk *walk)
{
    return idem_walk_fail(walk, NULL);
}

static inline bool idem_walk_fail_in(idem_walk *walk, const idem_field *field)
{
    idem_walk_note_name(walk, field->name, field->name_length);
    return false;
}

static inline bool idem_walk_fail_at(idem_walk *walk, size_t index)
{
    idem_walk_note_index(walk, index);
    return false;
}

/* Describe a failed walk over `whole`, such as "the result". Returns `status` or IDEM_ERR_MEMORY.
 */
idem_status idem_walk_report(const idem_walk *walk, idem_status status, const char *whole,
                             idem_error *error);

static inline bool idem_walk_enter(idem_walk *walk)
{
    if (walk->levels_left == 0)
        return idem_walk_fail(
            walk, "is nested more than " IDEM_TEXT_OF(IDEM_DEPTH_MAX) " deep, or is in a cycle");
    walk->levels_left--;
    return true;
}

static inline bool idem_walk_leave(idem_walk *walk)
{
    walk->levels_left++;
    return true;
}

/* Account for following a pointer to `count` elements. */
static inline bool idem_walk_reach(idem_walk *walk, const idem_type *element, size_t count)
{
    size_t size;
    if (__builtin_mul_overflow(count, element->size ? element->size : 1, &size) ||
        size > IDEM_REACH_MAX - walk->reached)
        return idem_walk_fail(walk, "is past the limit of " IDEM_TEXT_OF(
                                        IDEM_REACH_MAX_MIB) " MiB in lists and optionals");
    walk->reached += size;
    return true;
}

/* What a field's siblings say about it. A NULL pointer to this says nothing. */
typedef struct idem_siblings {
    bool counted;
    bool tagged; /* false if the tag is itself not live */
    size_t count;
    int64_t tag;
} idem_siblings;

/* Whether a field is more than a value at an offset. */
static inline bool idem_field_is_special(const idem_field *field)
{
    return ((uintptr_t)field->count | (uintptr_t)field->tag | field->case_count |
            (uintptr_t)field->bits | (uintptr_t)field->usual) != 0;
}

/* The field of a struct or union that has this stored name, or NULL. */
const idem_field *idem_find_field(const idem_type *type, idem_bytes name);

/* `outer` describes the field that holds `holder`, for a union's tag. */
bool idem_field_is_live(const idem_field *field, const unsigned char *holder,
                        const idem_siblings *outer);

/* The tag that a field hands down to its union. */
idem_siblings idem_field_tag(const idem_field *field, const unsigned char *holder,
                             const idem_siblings *outer);

/* A live field, ready to read. It points into itself, so it is not to be copied. */
typedef struct idem_view {
    const idem_type *type;
    const unsigned char *at;
    idem_siblings siblings;
    unsigned char bit_field[sizeof(uint64_t)];
} idem_view;

/* Fails if the field's count is negative, is past its array, or counts a NULL pointer. */
bool idem_view_field(idem_walk *walk, const idem_field *field, const unsigned char *holder,
                     const idem_siblings *outer, idem_view *view);

/* Give a field the value that it has where it was never stored: its IDEM_DEFAULT, or zero. */
void idem_reset_field(const idem_field *field, unsigned char *holder);

/* The same for each IDEM_DEFAULT in a zeroed value. */
void idem_set_defaults(const idem_type *type, unsigned char *at, const idem_siblings *siblings);

static inline bool idem_is_counted(const idem_siblings *siblings)
{
    return siblings && siblings->counted;
}

/* An array's elements share its tag, but not its count. */
static inline idem_siblings idem_element_siblings(const idem_siblings *siblings)
{
    return siblings ? (idem_siblings){ .tagged = siblings->tagged, .tag = siblings->tag }
                    : (idem_siblings){ 0 };
}

static inline bool idem_is_number(const idem_type *type)
{
    return type->kind <= IDEM_KIND_FLOAT;
}

static inline bool idem_is_pointer(const idem_type *type)
{
    return type->kind == IDEM_KIND_STRING || type->kind == IDEM_KIND_BLOB ||
           type->kind == IDEM_KIND_LIST || type->kind == IDEM_KIND_OPTIONAL;
}

static inline bool idem_is_flexible_array(const idem_type *type)
{
    return type->length == IDEM_FLEXIBLE && !idem_is_pointer(type);
}

/* Whether an optional of this type is stored as an array of one, as its element may be nil. */
static inline bool idem_optional_is_boxed(const idem_type *type)
{
    return idem_is_pointer(type->element) || type->element->kind == IDEM_KIND_CUSTOM;
}

/* The start and number of a value's characters, bytes or elements. */
static inline idem_bytes idem_items(const idem_type *type, const unsigned char *at,
                                    const idem_siblings *siblings)
{
    if (type->kind == IDEM_KIND_TEXT)
        return (idem_bytes){ at, strnlen((const char *)at, type->size) };
    const unsigned char *const data = idem_is_pointer(type) ? idem_load_pointer(at) : at;
    if (!data)
        return (idem_bytes){ NULL, 0 };
    if (type->kind == IDEM_KIND_STRING)
        return (idem_bytes){ data, strlen((const char *)data) };
    return (idem_bytes){ data, siblings && siblings->counted ? siblings->count : type->length };
}

#define IDEM_BINARY_ADVICE "mark it IDEM_BYTES, or IDEM_TEXT if it is text that ends at a NUL"

/* Whether all of `text`, which is not empty, is ASCII from the space up, as nearly all text is. */
static inline bool idem_is_plain_text(idem_bytes text)
{
    const uint64_t spaces = UINT64_C(0x2020202020202020);
    const unsigned char *const end = text.data + text.size;
    uint64_t word; /* the last bytes; those of a short text overlap */
    if (text.size >= 8)
        word = IDEM_LOAD(uint64_t, end - 8);
    else if (text.size >= 4)
        word = (uint64_t)IDEM_LOAD(uint32_t, text.data) << 32 | IDEM_LOAD(uint32_t, end - 4);
    else
        word =
            spaces << 24 | (uint64_t)(text.data[0] << 16 | text.data[text.size / 2] << 8 | end[-1]);
    uint64_t odd = word | (word - spaces);
    for (size_t i = 8; i < text.size; i += 8) {
        word = IDEM_LOAD(uint64_t, text.data + i - 8);
        odd |= word | (word - spaces);
    }
    return !(odd & spaces << 2);
}

/* The slow path of idem_is_binary(). */
bool idem_looks_binary(const idem_type *type, idem_bytes text);

/*
 * Whether a char array seems to hold binary data, of which `text`, up to the first NUL, would be
 * only a part now or in a later dispatch. What is left of older text after a NUL is not that.
 */
static inline bool idem_is_binary(const idem_type *type, idem_bytes text)
{
    return (text.size == 0 || !idem_is_plain_text(text)) && idem_looks_binary(type, text);
}

/* The same for a key, where a doubt is enough: it must be text, with only zeros after it. */
bool idem_is_binary_key(const idem_type *type, idem_bytes text);

/* The problem of a walk that met such an array. */
extern const char idem_binary_problem[];

/* In a packed struct, a custom value may lie where its functions cannot read it. */
static inline bool idem_is_misaligned(const idem_type *type, const unsigned char *at)
{
    return ((uintptr_t)at & (type->alignment - 1U)) != 0;
}

/* A msgpack_packer's callback, for an idem_buffer. */
int idem_append_packed(void *out, const char *data, size_t size);

/* Append what a custom codec makes of `at`, having checked that it is one msgpack value. */
bool idem_pack_custom(idem_walk *walk, const idem_type *type, const unsigned char *at,
                      idem_buffer *out);

#include "codec/codec.h"
#include "codec/walk.h"

#include <msgpack.h>

/* Well over IDEM_RESULT_MAX, so that a result too large to store can still be copied. */
#define ENCODED_MAX_MIB 64
#define ENCODED_MAX ((size_t)ENCODED_MAX_MIB << 20)

enum { HEAD_MAX = 9 }; /* the longest number, or header of anything else */

typedef struct encoder {
    idem_buffer *out;
    size_t start;
    idem_walk walk;
} encoder;

static bool too_large(encoder *self)
{
    return idem_walk_fail(&self->walk,
                          "is past the limit of " IDEM_TEXT_OF(ENCODED_MAX_MIB) " MiB of msgpack");
}

__attribute__((noinline)) static bool grow(encoder *self, size_t extra)
{
    if (extra > ENCODED_MAX || self->out->size - self->start + extra > ENCODED_MAX)
        return too_large(self);
    return idem_buffer_grow(self->out, extra + 2 * HEAD_MAX) || idem_walk_no_memory(&self->walk);
}

/* Make room for `size` bytes between two heads: a name, and the start of its value. */
static inline bool reserve(encoder *self, size_t size)
{
    return size + 2 * HEAD_MAX <= self->out->capacity - self->out->size || grow(self, size);
}

static inline int write_reserved(void *out, const char *data, size_t size)
{
    idem_buffer *const buffer = out;
    unsigned char *const end = buffer->data + buffer->size;
    buffer->size += size;
    memcpy(end, data, size);
    return 0;
}

/* A packer whose callback the compiler can see through. Room must have been reserved. */
#define PACKER(self) (&(msgpack_packer){ (self)->out, write_reserved })

static bool encode_container(encoder *self, const idem_type *type, const unsigned char *at,
                             const idem_siblings *siblings);

static inline bool encode_run(encoder *self, idem_bytes run, bool is_text)
{
    if (!run.data) {
        msgpack_pack_nil(PACKER(self));
        return true;
    }
    if (!reserve(self, run.size))
        return false;
    if (is_text)
        msgpack_pack_str(PACKER(self), run.size);
    else
        msgpack_pack_bin(PACKER(self), run.size);
    write_reserved(self->out, (const char *)run.data, run.size);
    return true;
}

static inline void pack_number(msgpack_packer *packer, const idem_type *type,
                               const unsigned char *at)
{
    if (type->kind == IDEM_KIND_INT)
        msgpack_pack_int64(packer, (int64_t)idem_load_integer(type, at));
    else if (type->kind == IDEM_KIND_UINT)
        msgpack_pack_uint64(packer, idem_load_integer(type, at));
    else if (type->kind == IDEM_KIND_BOOL && idem_load_integer(type, at))
        msgpack_pack_true(packer);
    else if (type->kind == IDEM_KIND_BOOL)
        msgpack_pack_false(packer);
    else if (type->size == sizeof(float))
        msgpack_pack_float(packer, IDEM_LOAD(float, at));
    else
        msgpack_pack_double(packer, IDEM_LOAD(double, at));
}

/* This and the functions that it calls start with room for one head. */
static inline bool encode_value(encoder *self, const idem_type *type, const unsigned char *at,
                                const idem_siblings *siblings)
{
    if (idem_is_number(type)) {
        pack_number(PACKER(self), type, at);
        return true;
    }
    switch (type->kind) {
    case IDEM_KIND_STRING:
        return encode_run(self, idem_items(type, at, NULL), true);
    case IDEM_KIND_TEXT: {
        const idem_bytes text = idem_items(type, at, NULL);
        return idem_is_binary(type, text) ? idem_walk_fail(&self->walk, idem_binary_problem)
                                          : encode_run(self, text, true);
    }
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB:
        return encode_run(self, idem_items(type, at, siblings), false);
    default:
        return encode_container(self, type, at, siblings);
    }
}

/* Works on copies of the type and the buffer, which the compiler can keep in registers. */
static inline bool pack_numbers(encoder *self, idem_kind kind, size_t size, idem_bytes items)
{
    const idem_type element = { .kind = kind, .size = size };
    for (size_t i = 0; i < items.size;) {
        if (!reserve(self, 0))
            return false;
        idem_buffer out = *self->out;
        for (; i < items.size && out.capacity - out.size >= HEAD_MAX; i++)
            pack_number(&(msgpack_packer){ &out, write_reserved }, &element,
                        items.data + i * element.size);
        self->out->size = out.size;
    }
    return true;
}

/* The commonest types each get a loop with no test of the type in it. */
__attribute__((flatten, noinline)) static bool
encode_numbers(encoder *self, const idem_type *element, idem_bytes items)
{
    if (element->kind == IDEM_KIND_INT && element->size == 8)
        return pack_numbers(self, IDEM_KIND_INT, 8, items);
    if (element->kind == IDEM_KIND_INT && element->size == 4)
        return pack_numbers(self, IDEM_KIND_INT, 4, items);
    if (element->kind == IDEM_KIND_UINT && element->size == 8)
        return pack_numbers(self, IDEM_KIND_UINT, 8, items);
    if (element->kind == IDEM_KIND_UINT && element->size == 4)
        return pack_numbers(self, IDEM_KIND_UINT, 4, items);
    return pack_numbers(self, element->kind, element->size, items);
}

__attribute__((flatten, noinline)) static bool encode_elements(encoder *self,
                                                               const idem_type *element,
                                                               idem_bytes items,
                                                               const idem_siblings *siblings)
{
    if (!idem_walk_enter(&self->walk))
        return false;
    const idem_siblings shared = idem_element_siblings(siblings);
    msgpack_pack_array(PACKER(self), items.size);
    if (idem_is_number(element))
        return encode_numbers(self, element, items) && idem_walk_leave(&self->walk);
    for (size_t i = 0; i < items.size; i++)
        if (!reserve(self, 0) ||
            !encode_value(self, element, items.data + i * element->size, &shared))
            return idem_walk_fail_at(&self->walk, i);
    return idem_walk_leave(&self->walk);
}

static inline bool encode_name(encoder *self, const idem_field *field)
{
    return reserve(self, field->name_length) &&
           encode_run(self, (idem_bytes){ (const unsigned char *)field->name, field->name_length },
                      true);
}

__attribute__((noinline)) static bool encode_special(encoder *self, const idem_field *field,
                                                     const unsigned char *holder,
                                                     const idem_siblings *outer)
{
    idem_view view;
    return (idem_view_field(&self->walk, field, holder, outer, &view) && encode_name(self, field) &&
            encode_value(self, view.type, view.at, &view.siblings)) ||
           idem_walk_fail_in(&self->walk, field);
}

static bool depends_on_tag(const idem_field *field)
{
    return field->tag || field->case_count > 0;
}

__attribute__((noinline)) static size_t
count_live(const idem_type *type, const unsigned char *holder, const idem_siblings *outer)
{
    size_t live = 0;
    for (size_t i = 0; i < type->length; i++)
        live += idem_field_is_live(&type->fields[i], holder, outer);
    return live;
}

/* Sets `*has_tags` if it leaves out a field that depends on a tag. */
static inline bool encode_untagged(encoder *self, const idem_type *type,
                                   const unsigned char *holder, bool *has_tags)
{
    const idem_field *const fields = type->fields;
    for (size_t i = 0, count = type->length; i < count; i++) {
        const idem_field *const field = &fields[i];
        if (!idem_field_is_special(field)) {
            if (!encode_name(self, field) ||
                !encode_value(self, field->type, holder + field->offset, NULL))
                return idem_walk_fail_in(&self->walk, field);
        } else if (depends_on_tag(field)) {
            *has_tags = true;
        } else if (!encode_special(self, field, holder, NULL)) {
            return false;
        }
    }
    return true;
}

/* Lower the count in the map header at `head`, keeping the header's width. */
static void recount_map(unsigned char *head, size_t count)
{
    if (*head < 0x90) {
        *head = (unsigned char)(0x80 | count);
        return;
    }
    for (size_t i = *head == 0xde ? 2 : 4; i > 0; i--, count >>= 8)
        head[i] = (unsigned char)count;
}

/* Fields that depend on a tag go last, so that the decoder need not look ahead for it. */
__attribute__((flatten, noinline)) static bool encode_fields(encoder *self, const idem_type *type,
                                                             const unsigned char *holder,
                                                             const idem_siblings *outer)
{
    if (!idem_walk_enter(&self->walk))
        return false;
    const size_t head = self->out->size;
    bool has_tags = false;
    msgpack_pack_map(PACKER(self), type->length);
    if (!encode_untagged(self, type, holder, &has_tags))
        return false;
    if (!has_tags)
        return idem_walk_leave(&self->walk);

    for (size_t i = 0; i < type->length; i++) {
        const idem_field *const field = &type->fields[i];
        if (depends_on_tag(field) && idem_field_is_live(field, holder, outer) &&
            !encode_special(self, field, holder, outer))
            return false;
    }
    recount_map(self->out->data + head, count_live(type, holder, outer));
    return idem_walk_leave(&self->walk);
}

__attribute__((noinline)) static bool encode_container(encoder *self, const idem_type *type,
                                                       const unsigned char *at,
                                                       const idem_siblings *siblings)
{
    if (type->kind == IDEM_KIND_STRUCT || type->kind == IDEM_KIND_UNION)
        return encode_fields(self, type, at, siblings);
    if (type->kind == IDEM_KIND_CUSTOM)
        return idem_pack_custom(&self->walk, type, at, self->out);

    idem_bytes items = idem_items(type, at, siblings);
    if (!items.data)
        return encode_run(self, items, false);
    if (type->kind == IDEM_KIND_OPTIONAL)
        items.size = 1;
    if (idem_is_pointer(type) && !idem_walk_reach(&self->walk, type->element, items.size))
        return false;
    if (type->kind == IDEM_KIND_OPTIONAL && !idem_optional_is_boxed(type))
        return encode_value(self, type->element, items.data, siblings);
    return encode_elements(self, type->element, items, siblings);
}

static idem_status encode(const idem_type *type, const void *value, idem_buffer *out,
                          idem_status if_binary, idem_error *error)
{
    encoder self;
    self.out = out;
    self.start = out->size;
    idem_walk_start(&self.walk);
    if (reserve(&self, 0) && encode_value(&self, type, value, NULL) &&
        (out->size - self.start <= ENCODED_MAX || too_large(&self)))
        return IDEM_OK;
    out->size = self.start;
    const bool is_binary = self.walk.problem == idem_binary_problem;
    return idem_walk_report(&self.walk, is_binary ? if_binary : IDEM_ERR_ARGUMENT, "the result",
                            error);
}

idem_status idem_encode(const idem_type *type, const void *value, idem_buffer *out,
                        idem_error *error)
{
    return encode(type, value, out, IDEM_ERR_ARGUMENT, error);
}

idem_status idem_encode_result(const idem_type *type, const void *value, idem_buffer *out,
                               idem_error *error)
{
    return encode(type, value, out, IDEM_ERR_UNREPLAYABLE, error);
}

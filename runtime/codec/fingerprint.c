#include "codec/fingerprint.h"

#include "codec/uuid.h"
#include "codec/walk.h"

#include <endian.h>
#include <math.h>

/* Bounds the work on a value whose pointers share long strings. */
#define HASHED_MAX_GIB 4
#define HASHED_MAX ((uint64_t)HASHED_MAX_GIB << 30)

/* Each form starts with its own mark and shows where it ends, so no two run together. */
enum {
    FORM_ZERO,     /* also ends a FORM_FIELDS, as no name is empty */
    FORM_POSITIVE, /* the number */
    FORM_NEGATIVE, /* -1 - the number */
    FORM_REAL,     /* a big-endian double */
    FORM_BYTES,    /* a length, and the text or bytes */
    FORM_ELEMENTS, /* a count, and that many forms */
    FORM_FIELDS,   /* a name and a form for each field that is not zero */
    FORM_POINTER,  /* the form of what it points to */
    FORM_CUSTOM,   /* a length, and the msgpack */
};

typedef struct fingerprinter {
    idem_hasher *hasher;
    idem_bytes uuid_keys;
    idem_buffer packed;
    idem_walk walk;
} fingerprinter;

static bool pack_custom(fingerprinter *self, const idem_type *type, const unsigned char *at)
{
    self->packed.size = 0;
    return idem_pack_custom(&self->walk, type, at, &self->packed);
}

static bool compound_is_zero(fingerprinter *self, const idem_type *type, const unsigned char *at,
                             const idem_siblings *siblings);

/* This follows no pointer. A value that is in error is not zero, so hashing it will say why. */
static inline bool is_zero(fingerprinter *self, const idem_type *type, const unsigned char *at,
                           const idem_siblings *siblings)
{
    switch (type->kind) {
    case IDEM_KIND_BOOL:
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
    case IDEM_KIND_FLOAT: /* by its bits, so -0.0 is not zero */
        return idem_load_integer(type, at) == 0;
    case IDEM_KIND_TEXT:
        return type->size == 0 || (*at == '\0' && !idem_looks_binary(type, (idem_bytes){ at, 0 }));
    case IDEM_KIND_STRING:
    case IDEM_KIND_OPTIONAL:
        return !idem_load_pointer(at);
    default:
        if (siblings && siblings->counted)
            return siblings->count == 0;
        return compound_is_zero(self, type, at, siblings);
    }
}

/* The items that count. A fixed array's trailing zeros do not, so that it can be widened. */
static idem_bytes significant_items(fingerprinter *self, const idem_type *type,
                                    const unsigned char *at, const idem_siblings *siblings)
{
    idem_bytes items = idem_items(type, at, siblings);
    if (idem_is_counted(siblings))
        return items;
    if (type->kind == IDEM_KIND_BYTES)
        while (items.size > 0 && at[items.size - 1] == 0)
            items.size--;
    if (type->kind == IDEM_KIND_ARRAY)
        while (items.size > 0 &&
               is_zero(self, type->element, at + (items.size - 1) * type->element->size, siblings))
            items.size--;
    return items;
}

/* Whether a field has the value that stands for its absence, and so does not count. */
static bool is_usual(fingerprinter *self, const idem_field *field, const idem_view *view)
{
    const idem_type *const type = view->type;
    if (!field->usual)
        return is_zero(self, type, view->at, &view->siblings);
    if (idem_is_number(type))
        return memcmp(view->at, field->usual, type->size) == 0;
    const idem_bytes text = idem_items(type, view->at, NULL);
    const idem_bytes usual = idem_items(type, field->usual, NULL);
    return text.data && usual.data && text.size == usual.size &&
           memcmp(text.data, usual.data, text.size) == 0;
}

static bool compound_is_zero(fingerprinter *self, const idem_type *type, const unsigned char *at,
                             const idem_siblings *siblings)
{
    if (type->kind == IDEM_KIND_CUSTOM)
        return pack_custom(self, type, at) && self->packed.data[0] == 0xc0; /* nil */
    if (type->kind != IDEM_KIND_STRUCT && type->kind != IDEM_KIND_UNION)
        return significant_items(self, type, at, siblings).size == 0;
    for (size_t i = 0; i < type->length; i++) {
        idem_view view;
        if (idem_field_is_live(&type->fields[i], at, siblings) &&
            !(idem_view_field(&self->walk, &type->fields[i], at, siblings, &view) &&
              is_usual(self, &type->fields[i], &view)))
            return false;
    }
    return true;
}

static inline void hash_integer(idem_hasher *hasher, idem_integer integer)
{
    idem_hash_number(hasher, integer.negative ? FORM_NEGATIVE : FORM_POSITIVE);
    idem_hash_number(hasher, integer.negative ? ~integer.bits : integer.bits);
}

static void hash_real(idem_hasher *hasher, double real)
{
    idem_integer integer;
    if (real != 0 && idem_real_is_integer(real, &integer)) {
        hash_integer(hasher, integer);
        return;
    }
    /* Processors differ in which NaN a calculation gives. */
    const uint64_t bits =
        htobe64(isnan(real) ? UINT64_C(0x7ff8000000000000) : IDEM_LOAD(uint64_t, &real));
    idem_hash_number(hasher, FORM_REAL);
    idem_hash_raw(hasher, &bits, sizeof bits);
}

static inline bool hash_run(fingerprinter *self, unsigned form, idem_bytes run)
{
    if (self->hasher->flushed + run.size > HASHED_MAX)
        return idem_walk_fail(&self->walk,
                              "is past the limit of " IDEM_TEXT_OF(HASHED_MAX_GIB) " GiB");
    idem_uuid_text canonical;
    for (size_t at = 0; at < self->uuid_keys.size && run.size == sizeof canonical - 1;
         at += run.size)
        if (memcmp(run.data, self->uuid_keys.data + at, run.size) == 0)
            idem_fold_uuid(&run, &canonical);
    idem_hash_number(self->hasher, form);
    idem_hash_bytes(self->hasher, run.data, run.size);
    return true;
}

static bool hash_compound(fingerprinter *self, const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings);

static inline bool hash_nonzero(fingerprinter *self, const idem_type *type, const unsigned char *at,
                                const idem_siblings *siblings)
{
    switch (type->kind) {
    case IDEM_KIND_BOOL:
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        hash_integer(self->hasher, idem_integer_of(type, idem_load_integer(type, at)));
        return true;
    case IDEM_KIND_FLOAT:
        hash_real(self->hasher, idem_load_real(type, at));
        return true;
    case IDEM_KIND_STRING:
        return hash_run(self, FORM_BYTES, idem_items(type, at, NULL));
    case IDEM_KIND_TEXT: {
        const idem_bytes text = idem_items(type, at, NULL);
        return idem_is_binary(type, text) ? idem_walk_fail(&self->walk, idem_binary_problem)
                                          : hash_run(self, FORM_BYTES, text);
    }
    default:
        return hash_compound(self, type, at, siblings);
    }
}

static bool hash_element(fingerprinter *self, const idem_type *type, const unsigned char *at,
                         const idem_siblings *siblings)
{
    if (!is_zero(self, type, at, siblings))
        return hash_nonzero(self, type, at, siblings);
    idem_hash_number(self->hasher, FORM_ZERO);
    return true;
}

/* As hash_element() on each, but gathered here, where the compiler can keep its place in registers.
 */
static void hash_integers(idem_hasher *hasher, const idem_type *type, idem_bytes items)
{
    const idem_type element = { .kind = type->kind, .size = type->size };
    unsigned char forms[1024];
    for (size_t i = 0; i < items.size;) {
        unsigned char *end = forms;
        for (; i < items.size && end < forms + sizeof forms - IDEM_LEB128_MAX; i++) {
            const idem_integer integer = idem_integer_of(
                &element, idem_load_integer(&element, items.data + i * element.size));
            if (integer.bits == 0) {
                *end++ = FORM_ZERO;
            } else {
                *end++ = integer.negative ? FORM_NEGATIVE : FORM_POSITIVE;
                end = idem_write_leb128(end, integer.negative ? ~integer.bits : integer.bits);
            }
        }
        idem_hash_raw(hasher, forms, (size_t)(end - forms));
    }
}

static bool hash_elements(fingerprinter *self, const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings)
{
    const idem_type *const element = type->element;
    const idem_bytes items = significant_items(self, type, at, siblings);
    const idem_siblings shared = idem_element_siblings(siblings);
    if (!idem_walk_enter(&self->walk) ||
        (idem_is_pointer(type) && !idem_walk_reach(&self->walk, element, items.size)))
        return false;
    idem_hash_number(self->hasher, FORM_ELEMENTS);
    idem_hash_number(self->hasher, items.size);
    if (element->kind == IDEM_KIND_INT || element->kind == IDEM_KIND_UINT) {
        hash_integers(self->hasher, element, items);
        return idem_walk_leave(&self->walk);
    }
    for (size_t i = 0; i < items.size; i++)
        if (!hash_element(self, element, items.data + i * element->size, &shared))
            return idem_walk_fail_at(&self->walk, i);
    return idem_walk_leave(&self->walk);
}

/* The pointer shows only where it must, so that a field can be made optional. */
static bool hash_optional(fingerprinter *self, const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings)
{
    const idem_type *const element = type->element;
    const unsigned char *const item = idem_load_pointer(at);
    if (!idem_walk_reach(&self->walk, element, 1))
        return false;
    if (element->kind != IDEM_KIND_OPTIONAL && !is_zero(self, element, item, siblings))
        return hash_nonzero(self, element, item, siblings);
    idem_hash_number(self->hasher, FORM_POINTER);
    return hash_element(self, element, item, siblings);
}

static inline bool hash_field(fingerprinter *self, const idem_field *field, const unsigned char *at,
                              const idem_siblings *siblings)
{
    if (is_zero(self, field->type, at, siblings))
        return true;
    idem_hash_bytes(self->hasher, field->name, field->name_length);
    return hash_nonzero(self, field->type, at, siblings);
}

static bool hash_special(fingerprinter *self, const idem_field *field, const unsigned char *holder,
                         const idem_siblings *outer)
{
    idem_view view;
    if (!idem_field_is_live(field, holder, outer))
        return true;
    if (!idem_view_field(&self->walk, field, holder, outer, &view))
        return false;
    if (!field->usual)
        return hash_field(self, field, view.at, &view.siblings);
    if (is_usual(self, field, &view))
        return true;
    idem_hash_bytes(self->hasher, field->name, field->name_length);
    return hash_element(self, view.type, view.at, NULL);
}

static bool hash_fields(fingerprinter *self, const idem_type *type, const unsigned char *holder,
                        const idem_siblings *outer)
{
    if (!idem_walk_enter(&self->walk))
        return false;
    idem_hash_number(self->hasher, FORM_FIELDS);
    for (size_t i = 0; i < type->length; i++) {
        const idem_field *const field = &type->fields[i];
        if (!(idem_field_is_special(field) ? hash_special(self, field, holder, outer)
                                           : hash_field(self, field, holder + field->offset, NULL)))
            return idem_walk_fail_in(&self->walk, field);
    }
    idem_hash_number(self->hasher, FORM_ZERO);
    return idem_walk_leave(&self->walk);
}

static bool hash_compound(fingerprinter *self, const idem_type *type, const unsigned char *at,
                          const idem_siblings *siblings)
{
    switch (type->kind) {
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        return hash_fields(self, type, at, siblings);
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
        return hash_elements(self, type, at, siblings);
    case IDEM_KIND_OPTIONAL:
        return hash_optional(self, type, at, siblings);
    case IDEM_KIND_CUSTOM:
        return pack_custom(self, type, at) &&
               hash_run(self, FORM_CUSTOM, idem_buffer_bytes(&self->packed));
    default:
        return hash_run(self, FORM_BYTES, significant_items(self, type, at, siblings));
    }
}

idem_status idem_hash_value(idem_hasher *hasher, const idem_type *type, const void *value,
                            idem_bytes uuid_keys, idem_arena *scratch, idem_error *error)
{
    fingerprinter self;
    self.hasher = hasher;
    self.uuid_keys = uuid_keys;
    self.packed = (idem_buffer){ .arena = scratch };
    idem_walk_start(&self.walk);
    const bool hashed = type->kind == IDEM_KIND_STRUCT ? hash_fields(&self, type, value, NULL)
                                                       : hash_element(&self, type, value, NULL);
    return hashed ? IDEM_OK : idem_walk_report(&self.walk, IDEM_ERR_ARGUMENT, "the command", error);
}

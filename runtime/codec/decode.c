#include "codec/decode.h"

#include "base/arena.h"
#include "codec/codec.h"
#include "codec/numbers.h"

#include <msgpack.h>

/* Allocating more than this many times the input's size waits until all of it is known sound. */
enum { TRUSTED_EXPANSION = 16 };

typedef idem_decoder decoder;

static bool corrupt(decoder *self)
{
    return idem_walk_fail(&self->walk, "is cut short, nested too deeply, or not msgpack");
}

static bool wrong_type(decoder *self)
{
    return idem_walk_fail(&self->walk, "holds another type of value");
}

static inline bool next_token(decoder *self, idem_token *token)
{
    return idem_read_token(&self->reader, token) || corrupt(self);
}

static bool skip_value(decoder *self, idem_reader *reader)
{
    return idem_read_past(reader, self->walk.levels_left) || corrupt(self);
}

/* Values */

static bool decode_fields(decoder *self, const idem_type *type, size_t pairs, unsigned char *holder,
                          const idem_siblings *outer);
static bool decode_elements(decoder *self, const idem_type *type, size_t count, unsigned char *at,
                            const idem_siblings *siblings);
static bool decode_optional(decoder *self, const idem_type *type, unsigned char *at,
                            const idem_siblings *siblings);
static bool decode_flexible(decoder *self, const idem_type *type, size_t pairs, unsigned char *at);

static size_t capacity(const decoder *self, const idem_type *type)
{
    if (type->kind == IDEM_KIND_TEXT) /* a client may not take away the NUL that handlers expect */
        return type->size - (self->source == IDEM_FROM_REQUEST && type->size > 1);
    return type->length == IDEM_FLEXIBLE ? self->flexible.room : type->length;
}

static bool too_long(decoder *self, const idem_type *type)
{
    return idem_walk_failf(&self->walk, "is longer than its array, which has room for %zu%s",
                           capacity(self, type), type->element ? "" : " bytes");
}

static inline bool decode_run(decoder *self, const idem_type *type, const idem_token *token,
                              unsigned char *at)
{
    if (token->kind != IDEM_TOKEN_STR && token->kind != IDEM_TOKEN_BIN)
        return wrong_type(self);
    const bool is_text = type->kind == IDEM_KIND_STRING || type->kind == IDEM_KIND_TEXT;
    if (is_text && memchr(token->data, '\0', token->size))
        return idem_walk_fail(&self->walk, "has a NUL inside its text");
    if (idem_is_pointer(type)) {
        char *const copy = idem_arena_copy(self->memory, token->data, token->size);
        IDEM_STORE(char *, at, copy);
        return copy || idem_walk_no_memory(&self->walk);
    }
    if (token->size > capacity(self, type))
        return too_long(self, type);
    memcpy(at, token->data, token->size);
    return true;
}

static bool decode_custom(decoder *self, const idem_type *type, unsigned char *at)
{
    idem_reader value = self->reader;
    msgpack_object object;
    if (!skip_value(self, &self->reader))
        return false;
    unsigned char *const aligned =
        idem_is_misaligned(type, at) ? idem_arena_struct(self->memory, type->size) : at;
    if (!aligned || !idem_read_object(&value, &object, self->memory))
        return idem_walk_no_memory(&self->walk);
    if (type->codec->unpack(&object, aligned, self->memory) != 0)
        return idem_walk_fail(&self->walk, "was refused by its unpack function");
    memmove(at, aligned, type->size);
    return true;
}

/* `at` is zeroed. `siblings->count` is not read: the caller checks it against the input. */
__attribute__((always_inline)) static inline bool
decode_value(decoder *self, const idem_type *type, unsigned char *at, const idem_siblings *siblings)
{
    if (type->kind == IDEM_KIND_CUSTOM)
        return decode_custom(self, type, at);
    if (type->kind == IDEM_KIND_OPTIONAL)
        return decode_optional(self, type, at, siblings);

    idem_token token;
    idem_integer integer;
    if (!next_token(self, &token))
        return false;
    if (token.kind == IDEM_TOKEN_NIL)
        return idem_is_pointer(type) || type->kind == IDEM_KIND_TEXT || idem_is_counted(siblings) ||
               wrong_type(self);

    switch (type->kind) {
    case IDEM_KIND_BOOL:
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        return (idem_token_to_integer(type, &token, &integer) &&
                idem_store_integer(type, at, integer)) ||
               idem_refuse_number(&self->walk, type);
    case IDEM_KIND_FLOAT:
        return idem_store_real(type, at, &token, self->source != IDEM_FROM_STORE) ||
               idem_refuse_number(&self->walk, type);
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
        return token.kind == IDEM_TOKEN_ARRAY
                   ? decode_elements(self, type, token.size, at, siblings)
                   : wrong_type(self);
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        return token.kind == IDEM_TOKEN_MAP ? decode_fields(self, type, token.size, at, siblings)
                                            : wrong_type(self);
    default:
        return decode_run(self, type, &token, at);
    }
}

/* Point `at` to memory for `count` zeroed elements. */
static bool allocate(decoder *self, const idem_type *element, size_t count, unsigned char *at,
                     unsigned char **items)
{
    if (!idem_walk_reach(&self->walk, element, count))
        return false;
    if (self->walk.reached > self->reach_max)
        return idem_walk_fail(&self->walk, "takes too much memory for the size of its JSON");
    if (!self->is_sound && self->walk.reached / TRUSTED_EXPANSION > self->input.size) {
        if (!idem_read_past(&(idem_reader){ self->input.data, self->input.size }, IDEM_DEPTH_MAX))
            return corrupt(self);
        self->is_sound = true;
    }
    const size_t size = count * element->size;
    *items = size ? idem_arena_struct(self->memory, size) : idem_arena_take(self->memory, 0);
    IDEM_STORE(unsigned char *, at, *items);
    return *items || idem_walk_no_memory(&self->walk);
}

static bool decode_elements(decoder *self, const idem_type *type, size_t count, unsigned char *at,
                            const idem_siblings *siblings)
{
    const idem_type *const element = type->element;
    const idem_siblings shared = idem_element_siblings(siblings);
    unsigned char *items = at;
    if (!idem_is_pointer(type) && count > capacity(self, type))
        return too_long(self, type);
    if (!idem_walk_enter(&self->walk) ||
        (idem_is_pointer(type) && !allocate(self, element, count, at, &items)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!decode_value(self, element, items + i * element->size, &shared))
            return idem_walk_fail_at(&self->walk, i);
    if (type->kind == IDEM_KIND_ARRAY && !idem_is_counted(siblings))
        for (size_t i = count; i < capacity(self, type); i++)
            idem_set_defaults(element, items + i * element->size, &shared);
    return idem_walk_leave(&self->walk);
}

static bool decode_optional(decoder *self, const idem_type *type, unsigned char *at,
                            const idem_siblings *siblings)
{
    const idem_reader start = self->reader;
    idem_token token;
    if (!next_token(self, &token))
        return false;
    if (token.kind == IDEM_TOKEN_NIL)
        return true;
    if (type->length == IDEM_FLEXIBLE)
        return token.kind == IDEM_TOKEN_MAP ? decode_flexible(self, type->element, token.size, at)
                                            : wrong_type(self);
    if (idem_optional_is_boxed(type))
        return token.kind == IDEM_TOKEN_ARRAY && token.size == 1
                   ? decode_elements(self, type, 1, at, siblings)
                   : wrong_type(self);

    unsigned char *item;
    self->reader = start;
    return allocate(self, type->element, 1, at, &item) &&
           decode_value(self, type->element, item, siblings);
}

/* Structs and unions */

enum {
    SEEN = 1,    /* its name has been read */
    SETTLED = 2, /* a count or tag that a sibling has relied on, so it can no longer change */
};

typedef struct map_state {
    const idem_type *type;
    unsigned char *holder;
    const idem_siblings *outer;
    unsigned char *marks; /* one for each field */
    size_t pairs_left;    /* after the one being read */
} map_state;

static unsigned char *mark_of(const map_state *map, const idem_field *field)
{
    return &map->marks[field - map->type->fields];
}

static inline bool has_name(const idem_field *field, const idem_token *name)
{
    return field->name_length == name->size && memcmp(field->name, name->data, name->size) == 0;
}

static inline bool read_name(decoder *self, idem_reader *reader, idem_token *name)
{
    if (!idem_read_token(reader, name))
        return corrupt(self);
    return name->kind == IDEM_TOKEN_STR ||
           idem_walk_fail(&self->walk, "has a field name that is not text");
}

/* Give an integer field its value, or check that a settled one has it already. */
static bool assign(decoder *self, const map_state *map, const idem_field *field, idem_integer value,
                   bool is_settled)
{
    const uint64_t before = idem_load_field(field, map->holder);
    if (is_settled && before != value.bits)
        return idem_walk_fail(&self->walk, "has a count and data that disagree");
    return idem_store_field(field, map->holder, value) ||
           idem_refuse_number(&self->walk, field->type);
}

static bool decode_integer_field(decoder *self, idem_reader *reader, const map_state *map,
                                 const idem_field *field)
{
    idem_token token;
    idem_integer value;
    if (!idem_read_token(reader, &token))
        return corrupt(self);
    if (!idem_token_to_integer(field->type, &token, &value))
        return idem_refuse_number(&self->walk, field->type);
    return assign(self, map, field, value, *mark_of(map, field) & SETTLED);
}

/* Fix a tag's value before its union is read, looking through the rest of the map if need be. */
static bool settle_tag(decoder *self, const map_state *map, const idem_field *tag)
{
    if (!tag || *mark_of(map, tag))
        return true;
    if (!settle_tag(self, map, tag->tag))
        return false;
    idem_reader ahead = self->reader;
    const bool is_live = idem_field_is_live(tag, map->holder, map->outer);
    for (size_t left = is_live ? map->pairs_left : 0; left > 0; left--) {
        idem_token name;
        if (self->source >= IDEM_FROM_REQUEST && idem_is_at_container(ahead))
            break;
        if (!skip_value(self, &ahead) || !read_name(self, &ahead, &name))
            return false;
        if (has_name(tag, &name)) {
            if (!decode_integer_field(self, &ahead, map, tag))
                return false;
            break;
        }
    }
    *mark_of(map, tag) |= SETTLED;
    return true;
}

/* Set a count from the length of the value that comes next. */
static bool settle_count(decoder *self, const map_state *map, const idem_field *count)
{
    idem_reader ahead = self->reader;
    idem_token token;
    if (!idem_read_token(&ahead, &token))
        return corrupt(self);
    if (token.kind != IDEM_TOKEN_NIL && token.kind < IDEM_TOKEN_STR)
        return wrong_type(self);
    const idem_integer length = { token.kind == IDEM_TOKEN_NIL ? 0 : token.size, false };
    const bool is_settled = *mark_of(map, count) != 0;
    *mark_of(map, count) |= SETTLED;
    if (length.bits > idem_integer_max(count->type))
        return idem_walk_failf(&self->walk, "does not fit its count, which goes up to %zu",
                               (size_t)idem_integer_max(count->type));
    return assign(self, map, count, length, is_settled);
}

/* Looking ahead for the array's length instead would read a tree again at each of its levels. */
static bool make_room(decoder *self, map_state *map, const idem_field *array)
{
    unsigned char *const pointer = self->flexible.pointer, *const before = map->holder;
    if (!pointer || idem_load_pointer(pointer) != before)
        return true; /* the struct is the caller's, and has no room */
    const size_t length = (size_t)idem_load_field(array->count, before);
    const size_t each = array->type->element ? array->type->element->size : 1;
    if (each > 0 && length > IDEM_REACH_MAX / each)
        return idem_walk_reach(&self->walk, &(idem_type){ .size = each }, length);
    /* As with other bytes, a NUL follows. */
    const idem_type whole = { .size = map->type->size + length * each + 1 };
    if (!allocate(self, &whole, 1, pointer, &map->holder))
        return false;
    memcpy(map->holder, before, map->type->size);
    self->flexible.room = length;
    return true;
}

static bool decode_special(decoder *self, map_state *map, const idem_field *field)
{
    if (!settle_tag(self, map, field->tag))
        return false;
    if (!idem_field_is_live(field, map->holder, map->outer))
        return idem_walk_fail(&self->walk, "is not the member that its tag selects");
    if (field->bits || (*mark_of(map, field) & SETTLED))
        return decode_integer_field(self, &self->reader, map, field);
    if (field->count && (!settle_count(self, map, field->count) ||
                         (idem_is_flexible_array(field->type) && !make_room(self, map, field))))
        return false;
    idem_siblings siblings = idem_field_tag(field, map->holder, map->outer);
    siblings.counted = field->count != NULL;
    return decode_value(self, field->type, map->holder + field->offset, &siblings);
}

static inline bool decode_field(decoder *self, map_state *map, const idem_field *field,
                                unsigned char *mark)
{
    const unsigned char before = *mark;
    *mark |= SEEN;
    if (!before && !idem_field_is_special(field))
        return decode_value(self, field->type, map->holder + field->offset, NULL);
    return before & SEEN ? idem_walk_fail(&self->walk, "is given twice")
                         : decode_special(self, map, field);
}

static const char may_have_moved[] =
    "is gone from one struct and new in another, so it may have moved";

static bool skip_unknown(decoder *self, const idem_token *name)
{
    const bool is_stored = self->source == IDEM_FROM_STORE;
    if (is_stored &&
        idem_drift_note(&self->drift, IDEM_NAME_GONE, (idem_bytes){ name->data, name->size }))
        return skip_value(self, &self->reader);
    idem_walk_note_problem(&self->walk, is_stored ? may_have_moved : "is unknown");
    idem_walk_note_name(&self->walk, (const char *)name->data, name->size);
    return false;
}

/* Fields that the input lacks get their usual values, unless that would be a wrong or unsafe
 * answer. */
static bool check_absent(decoder *self, const map_state *map, bool skipped_any)
{
    for (size_t i = 0; i < map->type->length; i++) {
        const idem_field *const field = &map->type->fields[i];
        if ((map->marks[i] & SEEN) || !idem_field_is_live(field, map->holder, map->outer))
            continue;
        idem_view view;
        bool is_safe = idem_view_field(&self->walk, field, map->holder, map->outer, &view);
        const idem_bytes name = { (const unsigned char *)field->name, field->name_length };
        if (skipped_any)
            is_safe = idem_walk_fail(&self->walk,
                                     "is new while another is gone, so it may have been renamed; "
                                     "keep the old name with IDEM_NAME");
        else if (self->source == IDEM_FROM_OPERATOR && !field->is_count)
            is_safe = idem_walk_fail(&self->walk, "is missing");
        else if (self->source == IDEM_FROM_STORE &&
                 !idem_drift_note(&self->drift, IDEM_NAME_NEW, name))
            is_safe = idem_walk_fail(&self->walk, may_have_moved);
        else if (is_safe && !idem_is_pointer(view.type) &&
                 view.siblings.count > capacity(self, view.type))
            is_safe = too_long(self, view.type);
        if (!is_safe)
            return idem_walk_fail_in(&self->walk, field);
        if (!(map->marks[i] & SETTLED) && !field->count)
            idem_reset_field(field, map->holder);
    }
    return true;
}

static bool decode_fields(decoder *self, const idem_type *type, size_t pairs, unsigned char *holder,
                          const idem_siblings *outer)
{
    unsigned char few_marks[64] = { 0 };
    map_state map = { .type = type, .outer = outer, .marks = few_marks, .pairs_left = pairs };
    map.holder = holder;
    if (!idem_walk_enter(&self->walk))
        return false;
    if (type->length > sizeof few_marks)
        map.marks = idem_arena_alloc(self->memory, type->length);
    if (!map.marks)
        return idem_walk_no_memory(&self->walk);

    size_t known = 0;
    for (size_t next = 0; map.pairs_left > 0;) {
        map.pairs_left--;
        idem_token name;
        if (!read_name(self, &self->reader, &name))
            return false;
        /* Stored names mostly come in the table's order. */
        if (next == type->length || !has_name(&type->fields[next], &name)) {
            const idem_field *const found =
                idem_find_field(type, (idem_bytes){ name.data, name.size });
            if (!found && !skip_unknown(self, &name))
                return false;
            if (!found)
                continue;
            next = (size_t)(found - type->fields);
        }
        if (!decode_field(self, &map, &type->fields[next], &map.marks[next]))
            return idem_walk_fail_in(&self->walk, &type->fields[next]);
        known++;
        next++;
    }
    return (known == type->length || check_absent(self, &map, known < pairs)) &&
           idem_walk_leave(&self->walk);
}

/* Point `at` to a struct that may end in a flexible array, for which make_room() then moves it. */
static bool decode_flexible(decoder *self, const idem_type *type, size_t pairs, unsigned char *at)
{
    const idem_flexible outer = self->flexible;
    self->flexible = (idem_flexible){ .pointer = at };
    unsigned char *item;
    const bool decoded = allocate(self, &(idem_type){ .size = type->size + 1 }, 1, at, &item) &&
                         decode_fields(self, type, pairs, item, NULL);
    self->flexible = outer;
    return decoded;
}

bool idem_decode_value(idem_decoder *self, const idem_type *type, unsigned char *at)
{
    return decode_value(self, type, at, NULL) &&
           (self->reader.left == 0 || idem_walk_fail(&self->walk, "has bytes after its end"));
}

bool idem_decode_field(idem_decoder *self, const idem_field *field, unsigned char *holder)
{
    idem_field alone[] = { *field, *(field->count ? field->count : field) };
    unsigned char marks[2] = { 0 };
    map_state map = { .type = &(idem_type){ .fields = alone }, .marks = marks };
    map.holder = holder;
    alone[0].count = field->count ? &alone[1] : NULL;
    if (!field->bits)
        memset(holder + field->offset, 0, field->type->size);
    return decode_special(self, &map, &alone[0]);
}

idem_status idem_decode(const idem_type *type, idem_bytes bytes, idem_unknown_fields unknown,
                        void *value, idem_arena *memory, idem_error *error)
{
    const bool is_stored = unknown == IDEM_UNKNOWN_SKIPPED;
    decoder self;
    idem_decoder_start(&self, is_stored ? IDEM_FROM_STORE : IDEM_FROM_CALLER, bytes, memory);
    if (idem_decode_value(&self, type, memset(value, 0, type->size)))
        return IDEM_OK;
    memset(value, 0, type->size);
    return idem_walk_report(&self.walk, IDEM_ERR_UNREPLAYABLE,
                            is_stored ? "the stored result" : "the payload", error);
}

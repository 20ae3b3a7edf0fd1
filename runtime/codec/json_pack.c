#include "codec/json_pack.h"

#include "codec/json_number.h"
#include "codec/json_packer.h"
#include "codec/numbers.h"

#include <idem/events.h>

#include <math.h>
#include <openssl/evp.h>

typedef idem_json_packer packer;

static bool must_be(packer *self, const char *what)
{
    return idem_walk_failf(self->walk, "must be %s", what);
}

/* Numbers and bytes */

static bool pack_number(packer *self, const idem_type *type, const char *at, const char *end)
{
    if (type->kind == IDEM_KIND_FLOAT) {
        const double real = idem_json_real(at, end, type->size == sizeof(float));
        msgpack_pack_double(&self->msgpack, real);
        return isfinite(real) || idem_refuse_number(self->walk, type);
    }
    return idem_json_pack_integer(self, at, end) || idem_refuse_number(self->walk, type);
}

/* A client names an enumerator, and gives a real that is finite. A result may hold any value. */
static bool spells_number(const idem_type *type, idem_json_token token, idem_source source)
{
    if (type->kind == IDEM_KIND_BOOL)
        return token == IDEM_JSON_FALSE || token == IDEM_JSON_TRUE;
    const bool is_result = source != IDEM_FROM_REQUEST;
    if (token == IDEM_JSON_NUMBER)
        return !type->enumerators || is_result;
    return token == IDEM_JSON_STRING &&
           (type->enumerators || (type->kind == IDEM_KIND_FLOAT && is_result));
}

/* In place: the URL-safe digits become the standard ones, and spaces and padding go. */
static bool tidy_base64(unsigned char *text, size_t *size)
{
    size_t kept = 0, padding = 0;
    for (size_t i = 0; i < *size; i++) {
        const char c = (char)(text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i]);
        if (padding == 0 && (idem_is_letter(c) || idem_is_digit(c) || c == '+' || c == '/'))
            text[kept++] = (unsigned char)c;
        else if (c == '=')
            padding++;
        else if (c != ' ' && c != '\r' && c != '\n')
            return false;
    }
    *size = kept;
    return kept % 4 != 1 && (padding == 0 || padding == (0 - kept) % 4);
}

static bool pack_base64(packer *self)
{
    const size_t head = self->out.size;
    if (!idem_json_pack_string(self))
        return false;
    size_t size = idem_json_packed_text(self, head).size;
    if (!idem_buffer_reserve(&self->out, size + 8))
        return idem_walk_no_memory(self->walk);
    unsigned char *const text = self->out.data + head + IDEM_JSON_HEAD_SIZE;
    if (!tidy_base64(text, &size))
        return must_be(self, "base64");
    const size_t padded = (size + 3) / 4 * 4;
    memset(text + size, '=', padded - size);
    EVP_DecodeBlock(text + padded, text, (int)padded);
    size = size * 3 / 4;
    memmove(text, text + padded, size);
    self->out.size = head + IDEM_JSON_HEAD_SIZE + size;
    return idem_json_close(self, head, IDEM_TOKEN_BIN, size);
}

/* Arrays and objects */

/* `within` is NULL, or the name of a struct that holds withheld fields, as in "a.b.". */
static bool pack_value(packer *self, const idem_json_packing *packing, const idem_type *type,
                       idem_bytes within);

/* A handler expects no NULL in an array of strings, or in one that has a default. */
static bool pack_not_null(packer *self, const idem_json_packing *packing, const idem_type *type,
                          idem_bytes within)
{
    return packing->source == IDEM_FROM_REQUEST && type->kind == IDEM_KIND_STRING &&
                   idem_json_peek(&self->in) == 'n'
               ? must_be(self, "a string")
               : pack_value(self, packing, type, within);
}

static bool pack_elements(packer *self, const idem_json_packing *packing, const idem_type *element)
{
    const size_t head = idem_json_open(self);
    if (!idem_walk_enter(self->walk))
        return false;
    size_t count = 0;
    for (; idem_json_next_element(&self->in, count); count++)
        if (!pack_not_null(self, packing, element, (idem_bytes){ 0 }))
            return idem_walk_fail_at(self->walk, count);
    return idem_json_close(self, head, IDEM_TOKEN_ARRAY, count) && idem_walk_leave(self->walk);
}

/* Whether a member may be given. `*within` goes from its holder's to its own. */
static bool is_allowed(const idem_json_packing *packing, const idem_field *member,
                       idem_bytes *within)
{
    const idem_bytes outer = *within;
    const size_t length = outer.size + member->name_length;
    *within = (idem_bytes){ 0 };
    for (size_t i = 0; outer.data && i < sizeof packing->withheld / sizeof *packing->withheld;
         i++) {
        for (size_t j = 0; j < packing->withheld[i].count; j++) {
            const idem_field *const each = packing->withheld[i].items[j];
            if (each->name_length < length || memcmp(each->name, outer.data, outer.size) != 0 ||
                memcmp(each->name + outer.size, member->name, member->name_length) != 0)
                continue;
            if (each->name_length == length)
                return false;
            if (each->name[length] == '.')
                *within = (idem_bytes){ (const unsigned char *)each->name, length + 1 };
        }
    }
    return true;
}

static bool pack_member(packer *self, const idem_json_packing *packing, const idem_type *type,
                        idem_bytes within)
{
    const size_t start = self->out.size;
    if (!idem_json_pack_name(self))
        return false;
    const idem_bytes name = idem_json_packed_text(self, start);
    const idem_field *const field = idem_find_field(type, name);
    if (!field && packing->source == IDEM_FROM_STORE)
        return idem_json_pack_next(self);
    if (!field || (field->is_count && packing->source != IDEM_FROM_STORE)) {
        idem_walk_note_problem(self->walk, "is unknown");
        idem_walk_note_name(self->walk, (const char *)name.data, name.size);
        return false;
    }
    if (!is_allowed(packing, field, &within))
        idem_walk_note_problem(
            self->walk, "may not be given, since it comes from the key, the scope or the path");
    else if ((field->usual ? pack_not_null : pack_value)(self, packing, field->type, within)) {
        if (field->is_tag) {
            idem_buffer_append(&self->pending, self->out.data + start, self->out.size - start);
            self->out.size = start;
        }
        return true;
    }
    return idem_walk_fail_in(self->walk, field);
}

/* Tags are moved to the front, or the decoder would search past a union at each level of a tree. */
static bool pack_members(packer *self, const idem_json_packing *packing, const idem_type *type,
                         idem_bytes within)
{
    const size_t head = idem_json_open(self);
    const size_t outer_tags = self->pending.size;
    if (!idem_walk_enter(self->walk))
        return false;
    size_t count = 0;
    for (; idem_json_next_member(&self->in, count); count++)
        if (!pack_member(self, packing, type, within))
            return false;

    const size_t tags = self->pending.size - outer_tags;
    if (tags > 0 && idem_buffer_reserve(&self->out, tags)) {
        unsigned char *const first = self->out.data + head + IDEM_JSON_HEAD_SIZE;
        memmove(first + tags, first, self->out.size - head - IDEM_JSON_HEAD_SIZE);
        memcpy(first, self->pending.data + outer_tags, tags);
        self->out.size += tags;
    }
    self->pending.size = outer_tags;
    return idem_json_close(self, head, IDEM_TOKEN_MAP, count) && idem_walk_leave(self->walk);
}

/* The type of an optional's value, after any array of one that the value is stored in. */
static const idem_type *open_optional(packer *self, const idem_type *type)
{
    for (; type->kind == IDEM_KIND_OPTIONAL; type = type->element)
        if (idem_optional_is_boxed(type))
            msgpack_pack_array(&self->msgpack, 1);
    return type;
}

/* What idemctl shows without types: {"$hex":...}, {"$float":...}, an optional's array of one. */
static bool is_as_stored(const idem_type *type, idem_json_token token)
{
    if (type->kind == IDEM_KIND_OPTIONAL && idem_optional_is_boxed(type))
        return token == IDEM_JSON_ARRAY && type->element->kind == IDEM_KIND_STRING;
    if (type->kind == IDEM_KIND_OPTIONAL)
        return is_as_stored(type->element, token);
    return token == IDEM_JSON_OBJECT && type->kind <= IDEM_KIND_BLOB;
}

static bool pack_value(packer *self, const idem_json_packing *packing, const idem_type *type,
                       idem_bytes within)
{
    const char *start;
    const idem_json_token token = idem_json_read_value(&self->in, &start);
    if (token == IDEM_JSON_FAULT)
        return idem_json_refuse_syntax(self);
    if ((token == IDEM_JSON_NULL && idem_is_pointer(type)) ||
        (packing->source == IDEM_FROM_STORE && is_as_stored(type, token)))
        return idem_json_pack_untyped(self, token, start);

    type = open_optional(self, type);
    switch (type->kind) {
    case IDEM_KIND_CUSTOM:
        return idem_json_pack_untyped(self, token, start);
    case IDEM_KIND_STRING:
    case IDEM_KIND_TEXT:
        return token == IDEM_JSON_STRING ? idem_json_pack_string(self) : must_be(self, "a string");
    case IDEM_KIND_BYTES:
    case IDEM_KIND_BLOB:
        return token == IDEM_JSON_STRING ? pack_base64(self) : must_be(self, "a string of base64");
    case IDEM_KIND_ARRAY:
    case IDEM_KIND_LIST:
        return token == IDEM_JSON_ARRAY ? pack_elements(self, packing, type->element)
                                        : must_be(self, "an array");
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        return token == IDEM_JSON_OBJECT ? pack_members(self, packing, type, within)
                                         : must_be(self, "an object");
    default:
        if (!spells_number(type, token, packing->source))
            return idem_refuse_number(self->walk, type);
        return token == IDEM_JSON_NUMBER ? pack_number(self, type, start, self->in.next)
                                         : idem_json_pack_untyped(self, token, start);
    }
}

static bool finish(packer *self, idem_json_packing *packing)
{
    packing->packed = idem_buffer_bytes(&self->out);
    return !self->out.failed || idem_walk_no_memory(self->walk);
}

bool idem_json_pack(idem_json_packing *packing, const idem_type *type, idem_bytes json)
{
    packer self;
    if (!idem_json_packer_start(&self, json, packing->scratch, packing->walk))
        return false;
    if (packing->source == IDEM_FROM_REQUEST && json.size == 0)
        msgpack_pack_map(&self.msgpack, 0);
    else if (!pack_value(&self, packing, type, idem_text("")))
        return false;
    return idem_json_read_end(&self.in) ? finish(&self, packing) : idem_json_refuse_syntax(&self);
}

/* Bare text */

static bool pack_hex(packer *self, size_t size, const char *at, const char *end)
{
    msgpack_pack_bin(&self->msgpack, size);
    size_t count = 0;
    for (; at < end; count++, at += 2) {
        at += count > 0 && *at == '-';
        const int byte = end - at >= 2 ? idem_hex_byte(at) : -1;
        if (byte < 0)
            break;
        idem_buffer_append(&self->out, &(unsigned char){ (unsigned char)byte }, 1);
    }
    return (count == size && at == end && end[-1] != '-') ||
           idem_walk_failf(self->walk, "must be %zu hex digits", 2 * size);
}

/* Two texts that differ must not give one number: they may be two customers' scopes. */
static bool pack_bare_number(packer *self, const idem_type *type, const char *at, const char *end)
{
    self->in = (idem_json_reader){ .next = at, .end = end };
    const char *start;
    const idem_json_token token = idem_json_read_value(&self->in, &start);
    if (start != at || self->in.next != end || !spells_number(type, token, IDEM_FROM_REQUEST))
        return idem_refuse_number(self->walk, type);
    if (token != IDEM_JSON_NUMBER)
        return idem_json_pack_untyped(self, token, start);
    return type->kind == IDEM_KIND_FLOAT || idem_json_is_plain_integer(at, end)
               ? pack_number(self, type, at, end)
               : idem_refuse_number(self->walk, type);
}

static bool pack_bare(packer *self, const idem_field *field, idem_bytes text)
{
    const idem_type *const type = open_optional(self, field->type);
    const char *const at = (const char *)text.data;
    if (idem_is_number(type) && !type->enumerators)
        return pack_bare_number(self, type, at, at + text.size);
    if (type->kind == IDEM_KIND_BYTES && !field->count)
        return pack_hex(self, type->size, at, at + text.size);
    if (!field->count && !idem_is_utf8(text))
        return must_be(self, "UTF-8");
    msgpack_pack_str(&self->msgpack, text.size);
    idem_buffer_append(&self->out, text.data, text.size);
    return true;
}

bool idem_json_pack_text(idem_json_packing *packing, const idem_field *field, idem_bytes text)
{
    packer self;
    return idem_json_packer_start(&self, text, packing->scratch, packing->walk) &&
           pack_bare(&self, field, text.size > 0 ? text : idem_text("")) && finish(&self, packing);
}

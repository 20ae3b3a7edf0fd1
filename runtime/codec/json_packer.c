#include "codec/json_packer.h"

#include "codec/json_number.h"

#include <math.h>
#include <stdlib.h>

typedef idem_json_packer packer;

bool idem_json_packer_start(packer *self, idem_bytes json, idem_arena *scratch, idem_walk *walk)
{
    const char *const text = json.size > 0 ? (const char *)json.data : "";
    const char *const end = text + json.size;
    const char *const after_bom = idem_json_word_end(text, end, "\xef\xbb\xbf");
    *self = (packer){ .in = { .next = after_bom ? after_bom : text, .end = end },
                      .out = { .arena = scratch },
                      .msgpack = { &self->out, idem_append_packed },
                      .pending = { .arena = scratch },
                      .walk = walk };
    self->start = self->in.next;
    idem_walk_start(walk);
    if (json.size > (size_t)IDEM_JSON_MAX_GIB << 30)
        return idem_walk_fail(walk, "is past the limit of " IDEM_TEXT_OF(IDEM_JSON_MAX_GIB) " GiB");
    return idem_buffer_reserve(&self->out, json.size + json.size / 2) || idem_walk_no_memory(walk);
}

/* Name what people often write, and JSON does not allow. */
static const char *fault_of(const packer *self)
{
    const char *const at = self->in.next, *before = at;
    if (at == self->in.end)
        return "it ends too soon";
    while (before > self->start && strchr(" \t\r\n", before[-1]))
        before--;
    if ((*at == '}' || *at == ']') && before > self->start && strchr(",:", before[-1]))
        return "a comma or a colon has nothing after it";
    if (*at == '/' || *at == '#' || *at == '`')
        return "JSON has no comments or code fences";
    return self->in.fault;
}

bool idem_json_refuse_syntax(packer *self)
{
    size_t line = 1, column = 1;
    for (const char *at = self->start; at < self->in.next; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    return idem_walk_failf(self->walk, "is not JSON at line %zu, column %zu: %s", line, column,
                           fault_of(self));
}

bool idem_json_close(packer *self, size_t head, idem_token_kind kind, size_t length)
{
    static const unsigned char leads[] = {
        [IDEM_TOKEN_STR] = 0xdb,   [IDEM_TOKEN_BIN] = 0xc6, [IDEM_TOKEN_EXT] = 0xc9,
        [IDEM_TOKEN_ARRAY] = 0xdd, [IDEM_TOKEN_MAP] = 0xdf,
    };
    if (self->in.fault)
        return idem_json_refuse_syntax(self);
    if (self->out.failed || self->pending.failed)
        return idem_walk_no_memory(self->walk);
    self->out.data[head] = leads[kind];
    IDEM_STORE(uint32_t, self->out.data + head + 1, htobe32((uint32_t)length));
    return true;
}

bool idem_json_pack_string(packer *self)
{
    const size_t head = idem_json_open(self);
    for (;;) {
        const char *const run = self->in.next, *stop;
        const int32_t point = idem_json_read_run(&self->in, &stop);
        idem_buffer_append(&self->out, run, (size_t)(stop - run));
        if (point < 0)
            break;
        if (idem_json_is_surrogate(point))
            return idem_walk_fail(self->walk, "has half of a surrogate pair, which is not UTF-8");
        char bytes[4];
        idem_buffer_append(&self->out, bytes, (size_t)(idem_utf8_write(bytes, point) - bytes));
    }
    return idem_json_close(self, head, IDEM_TOKEN_STR, self->out.size - head - IDEM_JSON_HEAD_SIZE);
}

bool idem_json_pack_name(packer *self)
{
    return idem_json_pack_string(self) &&
           (idem_json_read_colon(&self->in) || idem_json_refuse_syntax(self));
}

bool idem_json_pack_integer(packer *self, const char *at, const char *end)
{
    idem_integer integer;
    if (!idem_json_integer(at, end, &integer))
        return false;
    if (integer.negative)
        msgpack_pack_int64(&self->msgpack, (int64_t)integer.bits);
    else
        msgpack_pack_uint64(&self->msgpack, integer.bits);
    return true;
}

static bool pack_number(packer *self, const char *at, const char *end)
{
    bool fits;
    if (idem_json_is_plain_integer(at, end)) {
        fits = idem_json_pack_integer(self, at, end);
    } else {
        const double real = idem_json_real(at, end, false);
        fits = isfinite(real);
        msgpack_pack_double(&self->msgpack, real);
    }
    return fits || idem_walk_fail(self->walk, "is a number that does not fit 64 bits");
}

/* What JSON lacks: {"$hex":"00ff"}, {"$ext":5,"$hex":"00ff"} and {"$float":"NaN"} */

static bool is(idem_bytes name, const char *word)
{
    return name.size == strlen(word) && memcmp(name.data, word, name.size) == 0;
}

/* Read a string, and leave it unpacked. It lasts until more is packed. */
static bool take_text(packer *self, idem_bytes *text)
{
    const size_t head = self->out.size;
    if (!idem_json_pack_string(self))
        return false;
    *text = idem_json_packed_text(self, head);
    self->out.size = head;
    return true;
}

/* An ext's type goes between its head and its bytes. */
static bool pack_hex(packer *self, const int8_t *ext_type)
{
    static const char problem[] = "must give $hex pairs of hex digits, in quotes";
    const size_t head = self->out.size;
    idem_bytes text;
    if (!idem_json_take(&self->in, '"'))
        return idem_walk_fail(self->walk, problem);
    if (!take_text(self, &text))
        return false;
    unsigned char *const bytes = self->out.data + head + IDEM_JSON_HEAD_SIZE;
    const size_t size = text.size / 2;
    for (size_t i = 0; 2 * i < text.size; i++) {
        const int byte = i < size ? idem_hex_byte((const char *)text.data + 2 * i) : -1;
        if (byte < 0)
            return idem_walk_fail(self->walk, problem);
        bytes[i] = (unsigned char)byte;
    }
    self->out.size += IDEM_JSON_HEAD_SIZE + size;
    if (ext_type && idem_buffer_reserve(&self->out, 1)) {
        unsigned char *const type = self->out.data + head + IDEM_JSON_HEAD_SIZE;
        memmove(type + 1, type, size);
        *type = (unsigned char)*ext_type;
        self->out.size++;
    }
    return idem_json_close(self, head, ext_type ? IDEM_TOKEN_EXT : IDEM_TOKEN_BIN, size);
}

static bool pack_ext(packer *self)
{
    const char *start;
    idem_integer number;
    idem_bytes name;
    int8_t type;
    if (idem_json_read_value(&self->in, &start) == IDEM_JSON_NUMBER &&
        idem_json_integer(start, self->in.next, &number) &&
        idem_store_integer(&(idem_type){ .kind = IDEM_KIND_INT, .size = 1 }, (unsigned char *)&type,
                           number) &&
        idem_json_next_member(&self->in, 1)) {
        if (!take_text(self, &name))
            return false;
        if (is(name, "$hex") && idem_json_read_colon(&self->in))
            return pack_hex(self, &type);
    }
    return idem_walk_fail(self->walk, "must give $ext a number from -128 to 127, and then $hex");
}

static bool pack_float(packer *self)
{
    const char *start;
    const idem_json_token token = idem_json_read_value(&self->in, &start);
    idem_bytes name;
    double real = token == IDEM_JSON_NUMBER ? idem_json_real(start, self->in.next, true) : NAN;
    if (token == IDEM_JSON_STRING && !take_text(self, &name))
        return false;
    if (token == IDEM_JSON_STRING ? !idem_real_from_name(name, &real) : !isfinite(real))
        return idem_walk_fail(self->walk, "must give $float \"NaN\", \"Infinity\", \"-Infinity\", "
                                          "or a number that a float holds");
    msgpack_pack_float(&self->msgpack, (float)real);
    return true;
}

typedef bool form_packer(packer *self);

static bool pack_bin(packer *self)
{
    return pack_hex(self, NULL);
}

static form_packer *form_named(idem_bytes name)
{
    return is(name, "$hex")     ? pack_bin
           : is(name, "$ext")   ? pack_ext
           : is(name, "$float") ? pack_float
                                : NULL;
}

/* Arrays and objects */

bool idem_json_pack_next(packer *self)
{
    const char *start;
    const idem_json_token token = idem_json_read_value(&self->in, &start);
    return idem_json_pack_untyped(self, token, start);
}

static bool pack_array(packer *self)
{
    const size_t head = idem_json_open(self);
    if (!idem_walk_enter(self->walk))
        return false;
    size_t count = 0;
    for (; idem_json_next_element(&self->in, count); count++)
        if (!idem_json_pack_next(self))
            return idem_walk_fail_at(self->walk, count);
    return idem_json_close(self, head, IDEM_TOKEN_ARRAY, count) && idem_walk_leave(self->walk);
}

/* A name in the output, which may move. */
typedef struct packed_name {
    size_t start, size;
} packed_name;

static int by_name(const void *left, const void *right, void *out)
{
    const packed_name a = IDEM_LOAD(packed_name, left), b = IDEM_LOAD(packed_name, right);
    return a.size != b.size ? (a.size > b.size) - (a.size < b.size)
                            : memcmp((char *)out + a.start, (char *)out + b.start, a.size);
}

static bool fail_in(packer *self, packed_name name)
{
    idem_walk_note_name(self->walk, (const char *)self->out.data + name.start, name.size);
    return false;
}

/* Take the last `count` names off the stack, and check that they differ. */
static bool pop_names(packer *self, size_t count)
{
    if (count == 0)
        return true;
    const size_t each = sizeof(packed_name);
    self->pending.size -= count * each;
    unsigned char *const names = self->pending.data + self->pending.size;
    qsort_r(names, count, each, by_name, self->out.data);
    for (size_t i = 1; i < count; i++)
        if (by_name(names + (i - 1) * each, names + i * each, self->out.data) == 0) {
            idem_walk_note_problem(self->walk, "is given twice");
            return fail_in(self, IDEM_LOAD(packed_name, names + i * each));
        }
    return true;
}

static bool pack_object(packer *self)
{
    const size_t head = idem_json_open(self);
    size_t count = 0;
    for (; idem_json_next_member(&self->in, count); count++) {
        const size_t start = self->out.size;
        if (!idem_json_pack_name(self))
            return false;
        const idem_bytes text = idem_json_packed_text(self, start);
        form_packer *const form = count == 0 ? form_named(text) : NULL;
        if (form) {
            self->out.size = head;
            return form(self) && (idem_json_take(&self->in, '}') ||
                                  idem_walk_fail(self->walk, "must end after $hex or $float"));
        }
        const char *const name = (const char *)text.data;
        if (idem_json_word_end(name, name + text.size, "$msgpack:"))
            return idem_walk_fail(self->walk, "has a $msgpack key, which only a program can give");
        const packed_name place = { start + IDEM_JSON_HEAD_SIZE, text.size };
        idem_buffer_append(&self->pending, &place, sizeof place);
        if (!idem_walk_enter(self->walk) || !idem_json_pack_next(self))
            return fail_in(self, place);
        idem_walk_leave(self->walk);
    }
    return idem_json_close(self, head, IDEM_TOKEN_MAP, count) && pop_names(self, count);
}

bool idem_json_pack_untyped(packer *self, idem_json_token token, const char *start)
{
    switch (token) {
    case IDEM_JSON_NULL:
        msgpack_pack_nil(&self->msgpack);
        return true;
    case IDEM_JSON_FALSE:
        msgpack_pack_false(&self->msgpack);
        return true;
    case IDEM_JSON_TRUE:
        msgpack_pack_true(&self->msgpack);
        return true;
    case IDEM_JSON_NUMBER:
        return pack_number(self, start, self->in.next);
    case IDEM_JSON_STRING:
        return idem_json_pack_string(self);
    case IDEM_JSON_ARRAY:
        return pack_array(self);
    case IDEM_JSON_OBJECT:
        return pack_object(self);
    default:
        return idem_json_refuse_syntax(self);
    }
}

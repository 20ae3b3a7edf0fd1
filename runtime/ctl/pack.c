#include "ctl/pack.h"

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/utf8.h"
#include "ctl/json.h"
#include "http/json_text.h"

#include <errno.h>
#include <math.h>

typedef struct packing {
    const char *next;
    const char *end;
    const char *fault; /* at `next` */
    idem_arena *memory;
    char *texts; /* room for every string that is left, since none grows */
} packing;

static const char no_memory[] = "out of memory";

static bool fail(packing *self, const char *fault)
{
    self->fault = self->fault ? self->fault : fault;
    return false;
}

static bool take(packing *self, const char *word)
{
    self->next += strspn(self->next, " \t\r\n");
    const bool found = strncmp(self->next, word, strlen(word)) == 0;
    self->next += found ? strlen(word) : 0;
    return found;
}

/* Name what people often write, and JSON does not allow. */
static const char *fault_at(const packing *self, const char *otherwise)
{
    const char *const at = self->next + (*self->next == '-');
    if (!*self->next)
        return "it ends too soon";
    if (*at == '}' || *at == ']')
        return "a comma or a colon has nothing after it";
    if (*at == '/' || *at == '#' || *at == '`')
        return "JSON has no comments or code fences";
    if (idem_caseless_starts(at, "nan") || idem_caseless_starts(at, "infinity"))
        return "write {\"$float\":\"NaN\"} or {\"$float\":\"Infinity\"}";
    return otherwise;
}

static bool take_string(packing *self, msgpack_object *value)
{
    if (!take(self, "\""))
        return fail(self, fault_at(self, "text in straight double quotes is expected"));
    char *const start = self->texts;
    while (*self->next != '"') {
        idem_span rest = { self->next, (size_t)(self->end - self->next) };
        uint32_t point = 0;
        if (*rest.at == '\\')
            point = (uint32_t)idem_json_take_escaped_point(&rest);
        else if ((unsigned char)*rest.at >= ' ')
            rest.at += idem_utf8_read((const unsigned char *)rest.at, rest.size, &point);
        if (rest.at == self->next || point > 0x10ffff || idem_json_is_surrogate((int32_t)point))
            return fail(self, "the text is not closed, is not UTF-8, or has a bad escape");
        self->texts = idem_json_write_utf8(self->texts, (int32_t)point);
        self->next = rest.at;
    }
    self->next++;
    *value = (msgpack_object){ MSGPACK_OBJECT_STR,
                               .via.str = { (uint32_t)(self->texts - start), start } };
    *self->texts++ = '\0';
    return true;
}

static bool take_number(packing *self, msgpack_object *value)
{
    const char *const at = self->next;
    const char *const end = at < self->end ? idem_json_number_end(at, self->end) : NULL;
    if (!end)
        return fail(self, fault_at(self, "a value is expected"));
    errno = 0;
    if (at + strspn(at, "-0123456789") < end || (at[0] == '-' && at[1] == '0')) {
        *value = (msgpack_object){ MSGPACK_OBJECT_FLOAT64, .via.f64 = strtod(at, NULL) };
        errno = isfinite(value->via.f64) ? 0 : ERANGE;
    } else if (*at == '-') {
        *value =
            (msgpack_object){ MSGPACK_OBJECT_NEGATIVE_INTEGER, .via.i64 = strtoll(at, NULL, 10) };
    } else {
        *value =
            (msgpack_object){ MSGPACK_OBJECT_POSITIVE_INTEGER, .via.u64 = strtoull(at, NULL, 10) };
    }
    if (errno != 0)
        return fail(self, "the number does not fit 64 bits");
    self->next = end;
    return true;
}

/* What JSON lacks */

static bool is(const msgpack_object *value, const char *text)
{
    return value->type == MSGPACK_OBJECT_STR && value->via.str.size == strlen(text) &&
           strcmp(value->via.str.ptr, text) == 0;
}

static bool read_hex(packing *self, const msgpack_object *text, msgpack_object_bin *bytes)
{
    if (text->type != MSGPACK_OBJECT_STR || text->via.str.size % 2 != 0)
        return fail(self, "$hex takes pairs of hex digits, in quotes");
    char *const data = idem_arena_take(self->memory, text->via.str.size / 2);
    *bytes = (msgpack_object_bin){ text->via.str.size / 2, data };
    for (size_t i = 0; data && i < bytes->size; i++) {
        const int byte = idem_hex_byte(text->via.str.ptr + 2 * i);
        if (byte < 0)
            return fail(self, "$hex takes pairs of hex digits, in quotes");
        data[i] = (char)byte;
    }
    return data || fail(self, no_memory);
}

static bool read_real(packing *self, const msgpack_object *given, msgpack_object *value)
{
    *value = (msgpack_object){ .type = MSGPACK_OBJECT_FLOAT32 };
    if (is(given, "NaN") || is(given, "Infinity") || is(given, "-Infinity"))
        value->via.f64 = strtod(given->via.str.ptr, NULL);
    else if (given->type == MSGPACK_OBJECT_FLOAT64 && isfinite((float)given->via.f64))
        value->via.f64 = (float)given->via.f64;
    else
        return fail(self, "$float takes \"NaN\", \"Infinity\", \"-Infinity\", or a number with a "
                          "point that fits a C float");
    return true;
}

/* `value` is an object whose members are sorted. If it is a tag, replace it by what that means. */
static bool read_tag(packing *self, msgpack_object *value)
{
    const msgpack_object_kv *const members = value->via.map.ptr;
    const size_t count = value->via.map.size;
    if (count == 1 && is(&members[0].key, "$float"))
        return read_real(self, &members[0].val, value);
    if (count == 1 && is(&members[0].key, "$hex")) {
        value->type = MSGPACK_OBJECT_BIN;
        return read_hex(self, &members[0].val, &value->via.bin);
    }
    if (count != 2 || !is(&members[0].key, "$ext") || !is(&members[1].key, "$hex"))
        return true;
    const msgpack_object *const type = &members[0].val;
    msgpack_object_bin bytes;
    if (!(type->type == MSGPACK_OBJECT_POSITIVE_INTEGER && type->via.u64 <= INT8_MAX) &&
        !(type->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && type->via.i64 >= INT8_MIN))
        return fail(self, "$ext takes a number from -128 to 127");
    if (!read_hex(self, &members[1].val, &bytes))
        return false;
    *value = (msgpack_object){ MSGPACK_OBJECT_EXT,
                               .via.ext = { (int8_t)type->via.i64, bytes.size, bytes.ptr } };
    return true;
}

/* Arrays and objects */

static bool take_value(packing *self, msgpack_object *value, unsigned levels);

static int by_name(const void *a, const void *b)
{
    const msgpack_object_str *const x = &((const msgpack_object_kv *)a)->key.via.str;
    const msgpack_object_str *const y = &((const msgpack_object_kv *)b)->key.via.str;
    /* Each ends in a NUL. */
    const int order = memcmp(x->ptr, y->ptr, (x->size < y->size ? x->size : y->size) + 1);
    return order ? order : (x->size > y->size) - (x->size < y->size);
}

static bool take_object(packing *self, msgpack_object *value, unsigned levels)
{
    idem_buffer read = { .arena = self->memory };
    while (!take(self, "}")) {
        msgpack_object_kv member;
        if (read.size > 0 && !take(self, ","))
            return fail(self, "a comma or a } is expected");
        if (!take_string(self, &member.key) ||
            !(take(self, ":") || fail(self, "a colon is expected")) ||
            !take_value(self, &member.val, levels))
            return false;
        if (strncmp(member.key.via.str.ptr, "$msgpack:", strlen("$msgpack:")) == 0)
            return fail(self, "only a program can give a custom codec's $msgpack key");
        idem_buffer_append(&read, &member, sizeof member);
        if (read.failed)
            return fail(self, no_memory);
    }
    msgpack_object_kv *const members = (msgpack_object_kv *)(void *)read.data;
    const size_t count = read.size / sizeof *members;
    if (count > 1)
        qsort(members, count, sizeof *members, by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&members[i - 1], &members[i]) == 0)
            return fail(self, "the object that ends here has a name twice");
    *value = (msgpack_object){ MSGPACK_OBJECT_MAP, .via.map = { (uint32_t)count, members } };
    return read_tag(self, value);
}

static bool take_array(packing *self, msgpack_object *value, unsigned levels)
{
    idem_buffer read = { .arena = self->memory };
    while (!take(self, "]")) {
        if (read.size > 0 && !take(self, ","))
            return fail(self, "a comma or a ] is expected");
        if (!take_value(self, value, levels))
            return false;
        idem_buffer_append(&read, value, sizeof *value);
        if (read.failed)
            return fail(self, no_memory);
    }
    *value = (msgpack_object){ MSGPACK_OBJECT_ARRAY,
                               .via.array = { (uint32_t)(read.size / sizeof *value),
                                              (msgpack_object *)(void *)read.data } };
    return true;
}

static bool take_value(packing *self, msgpack_object *value, unsigned levels)
{
    if (levels == 0)
        return fail(self, "it is nested too deeply");
    if (take(self, "{"))
        return take_object(self, value, levels - 1);
    if (take(self, "["))
        return take_array(self, value, levels - 1);
    if (*self->next == '"')
        return take_string(self, value);
    if (take(self, "null"))
        *value = (msgpack_object){ .type = MSGPACK_OBJECT_NIL };
    else if (take(self, "true"))
        *value = (msgpack_object){ MSGPACK_OBJECT_BOOLEAN, .via.boolean = true };
    else if (take(self, "false"))
        *value = (msgpack_object){ MSGPACK_OBJECT_BOOLEAN, .via.boolean = false };
    else
        return take_number(self, value);
    return true;
}

static int append(void *buffer, const char *data, size_t size)
{
    idem_buffer_append(buffer, data, size);
    return 0;
}

static idem_status describe_fault(const packing *self, const char *text, idem_error *error)
{
    size_t line = 1, column = 1;
    for (const char *at = text; at < self->next; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    return self->fault == no_memory ? idem_error_no_memory(error)
                                    : idem_error_set(error, IDEM_ERR_ARGUMENT,
                                                     "the result's JSON, line %zu, column %zu: %s",
                                                     line, column, self->fault);
}

idem_status idem_json_read_result(const char *text, idem_arena *memory, msgpack_object *result,
                                  idem_error *error)
{
    const size_t size = strlen(text);
    packing self = { text, text + size, NULL, memory, idem_arena_take(memory, size) };
    if (!self.texts)
        return idem_error_no_memory(error);
    take(&self, "\xef\xbb\xbf");
    /* The two more are for a tag and its value. */
    if (take_value(&self, result, IDEM_DEPTH_MAX + 2) && take(&self, "") && *self.next)
        fail(&self, "there is more after the value");
    if (self.fault)
        return describe_fault(&self, text, error);
    if (result->type != MSGPACK_OBJECT_MAP)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a result is a JSON object of its fields, or {} if there is none");
    return IDEM_OK;
}

idem_status idem_pack_result(const msgpack_object *result, idem_arena *memory, idem_bytes *packed,
                             idem_error *error)
{
    idem_buffer out = { .arena = memory };
    msgpack_pack_object(&(msgpack_packer){ &out, append }, *result);
    *packed = idem_buffer_bytes(&out);
    if (out.failed)
        return idem_error_no_memory(error);
    return idem_json_is_msgpack(*packed)
               ? IDEM_OK
               : idem_error_set(error, IDEM_ERR_ARGUMENT, "the result is nested too deeply");
}

/*
 * JSON's canonical form is its text without whitespace, with only the escapes that a string needs,
 * and with each object's members sorted. A large object is then replaced by its digest, so that
 * nesting cannot have it copied many times.
 */
#include "base/json_reader.h"
#include "http/fingerprint/formats.h"

#include <stdlib.h>

enum { INLINE_OBJECT_BYTES_MAX = 256, DIGEST_MARK = 1 /* which JSON text cannot hold */ };

/* The output is never more than one byte longer than the input that has been read. */
typedef struct canonical {
    idem_json_reader in;
    char *out;
    size_t size;
    bool keeps_escapes;
    idem_member *members; /* of the objects that are open */
    size_t member_count;
    size_t member_max;
} canonical;

static void put(canonical *json, char mark)
{
    json->out[json->size++] = mark;
}

static void copy(canonical *json, const char *start, const char *end)
{
    memcpy(json->out + json->size, start, (size_t)(end - start));
    json->size += (size_t)(end - start);
}

/* As JavaScript's JSON.stringify() does, and so as most clients send it. Returns the end. */
static char *write_canonical(char *out, int32_t point)
{
    if (point >= ' ' && point != '"' && point != '\\' && !idem_json_is_surrogate(point))
        return idem_utf8_write(out, point);
    const char *const meaning = point < 0x80 ? memchr(idem_json_escape_meanings, point,
                                                      sizeof idem_json_escape_meanings - 1)
                                             : NULL;
    *out++ = '\\';
    *out++ = (char)(meaning ? idem_json_escape_letters[meaning - idem_json_escape_meanings] : 'u');
    const unsigned char unit[] = { (unsigned char)(point >> 8), (unsigned char)point };
    return meaning ? out : idem_hex_write(out, unit, sizeof unit);
}

/* After the opening quote. */
__attribute__((always_inline)) static inline bool take_string(canonical *json)
{
    const char *start = json->in.next - 1, *stop;
    for (int32_t point; (point = idem_json_read_run(&json->in, &stop)) >= 0;) {
        if (!json->keeps_escapes) {
            copy(json, start, stop);
            json->size = (size_t)(write_canonical(json->out + json->size, point) - json->out);
            start = json->in.next;
        }
    }
    copy(json, start, json->in.next);
    return !json->in.fault;
}

/* Hash a name as UTF-8. False for a NUL or a lone surrogate, which readers merge with others. */
static bool hash_name(const char *text, const char *end, uint64_t *hash)
{
    uint64_t name = IDEM_NAME_START;
    while (text < end) {
        if (*text != '\\') {
            name = idem_name_add(name, (unsigned char)*text++);
            continue;
        }
        const int32_t point = idem_json_take_escaped_point(&text, end);
        if (point <= 0 || idem_json_is_surrogate(point))
            return false;
        char bytes[4];
        for (const char *at = bytes, *last = idem_utf8_write(bytes, point); at < last; at++)
            name = idem_name_add(name, (unsigned char)*at);
    }
    *hash = name;
    return true;
}

static void rewrite_inline(canonical *json, size_t start, const idem_member *members, size_t count)
{
    char sent[INLINE_OBJECT_BYTES_MAX];
    memcpy(sent, json->out + start, json->size - start);
    char *out = json->out + start;
    for (size_t i = 0; i < count; i++) {
        *out++ = i == 0 ? '{' : ',';
        out = mempcpy(out, sent + (members[i].start - start), members[i].size);
    }
}

static void rewrite_as_digest(canonical *json, size_t start, const idem_member *members,
                              size_t count)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_HTTP_PAYLOAD);
    idem_hash_text(&hasher, "object");
    idem_members_hash(members, count, json->out, &hasher);
    const idem_digest digest = idem_hasher_finish(&hasher);
    json->out[start] = DIGEST_MARK;
    memcpy(json->out + start + 1, &digest, sizeof digest);
    json->size = start + 1 + sizeof digest;
}

/* Put the object that starts at `start`, with the members from `first` on, in canonical form. */
static bool close_object(canonical *json, size_t start, size_t first)
{
    idem_member *const members = json->members + first;
    const size_t count = json->member_count - first;
    idem_members_sort(members, count);
    for (size_t i = 1; i < count; i++)
        if (members[i].rank == members[i - 1].rank)
            return false;

    if (json->size - start > INLINE_OBJECT_BYTES_MAX)
        rewrite_as_digest(json, start, members, count);
    else if (count > 1)
        rewrite_inline(json, start, members, count);
    json->member_count = first;
    return true;
}

static bool take_value(canonical *json, unsigned levels);

/* This and the next start after the opening bracket. */
static bool take_object(canonical *json, unsigned levels)
{
    const size_t start = json->size;
    const size_t first = json->member_count;
    put(json, '{');
    for (size_t count = 0; idem_json_next_member(&json->in, count); count++) {
        if (count > 0)
            put(json, ',');
        const size_t member = json->size;
        const char *const text = json->in.next;
        uint64_t name;
        if (!take_string(json) || !hash_name(text, json->in.next - 1, &name) ||
            !idem_json_read_colon(&json->in))
            return false;
        put(json, ':');
        if (!take_value(json, levels) || json->member_count == json->member_max)
            return false;
        json->members[json->member_count++] = idem_member_of(name, member, json->size - member);
    }
    put(json, '}');
    return !json->in.fault && (json->member_count == first || close_object(json, start, first));
}

static bool take_array(canonical *json, unsigned levels)
{
    put(json, '[');
    for (size_t count = 0; idem_json_next_element(&json->in, count); count++) {
        if (count > 0)
            put(json, ',');
        if (!take_value(json, levels))
            return false;
    }
    put(json, ']');
    return !json->in.fault;
}

static bool take_value(canonical *json, unsigned levels)
{
    const char *start;
    switch (idem_json_read_value(&json->in, &start)) {
    case IDEM_JSON_FAULT:
        return false;
    case IDEM_JSON_OBJECT:
        return levels > 0 && take_object(json, levels - 1);
    case IDEM_JSON_ARRAY:
        return levels > 0 && take_array(json, levels - 1);
    case IDEM_JSON_STRING:
        return take_string(json);
    default:
        copy(json, start, json->in.next);
        return true;
    }
}

idem_body_format idem_hash_json(idem_hasher *hasher, idem_span text, bool keeps_escapes)
{
    /* A text with more members than this repeats the empty name. */
    const size_t member_max = text.size / (sizeof "\"a\":0," - 1) + 1;
    idem_member *const memory = malloc(member_max * sizeof *memory + text.size + 1);
    if (!memory)
        return IDEM_BODY_NO_MEMORY;
    canonical json = { .in = { .next = text.at, .end = text.at + text.size },
                       .out = (char *)(memory + member_max),
                       .keeps_escapes = keeps_escapes,
                       .members = memory,
                       .member_max = member_max };
    const idem_body_format format =
        take_value(&json, IDEM_DEPTH_MAX) && idem_json_read_end(&json.in) ? IDEM_BODY_JSON
                                                                          : IDEM_BODY_BYTES;
    if (format == IDEM_BODY_JSON) {
        idem_hash_number(hasher, format);
        idem_hash_bytes(hasher, json.out, json.size);
    }
    free(memory);
    return format;
}

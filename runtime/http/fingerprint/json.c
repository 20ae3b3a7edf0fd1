/*
 * JSON's canonical form is its text without whitespace, with only the escapes that a string needs,
 * and with each object's members sorted. A large object is then replaced by its digest, so that
 * nesting cannot have it copied many times.
 */
#include "base/utf8.h"
#include "http/fingerprint/formats.h"
#include "http/json_text.h"

#include <endian.h>
#include <stdlib.h>

enum { INLINE_OBJECT_BYTES_MAX = 256, DIGEST_MARK = 1 /* which JSON text cannot hold */ };

/* The output never outgrows the input that has been read. */
typedef struct parser {
    const char *next;
    const char *end;
    char *out;
    size_t size;
    bool keeps_escapes;
    idem_member *members; /* of the objects that are open */
    size_t member_count;
    size_t member_max;
} parser;

static void skip_whitespace(parser *json)
{
    const char *at = json->next;
    while (at < json->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    json->next = at;
}

static void copy_until(parser *json, const char *end)
{
    const size_t size = (size_t)(end - json->next);
    memcpy(json->out + json->size, json->next, size);
    json->size += size;
    json->next = end;
}

static bool take(parser *json, char c)
{
    skip_whitespace(json);
    if (json->next == json->end || *json->next != c)
        return false;
    json->out[json->size++] = *json->next++;
    return true;
}

/* As JavaScript's JSON.stringify() does, and so as most clients send it. Returns the end. */
static char *write_canonical(char *out, int32_t point)
{
    if (point >= ' ' && point != '"' && point != '\\' && !idem_json_is_surrogate(point))
        return idem_json_write_utf8(out, point);
    const char *const meaning = point < 0x80 ? memchr(idem_json_escape_meanings, point,
                                                      sizeof idem_json_escape_meanings - 1)
                                             : NULL;
    *out++ = '\\';
    *out++ = (char)(meaning ? idem_json_escape_letters[meaning - idem_json_escape_meanings] : 'u');
    const unsigned char unit[] = { (unsigned char)(point >> 8), (unsigned char)point };
    return meaning ? out : idem_hex_write(out, unit, sizeof unit);
}

/* Pass over printable ASCII other than quotes and backslashes, a word at a time. */
static const char *skip_plain(const char *at, const char *end)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        const uint64_t stops = (word | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
                                ((word ^ '\\' * ones) - ones)) &
                               0x80 * ones;
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* After the opening quote. */
static bool take_string(parser *json)
{
    const char *at = json->next;
    while ((at = skip_plain(at, json->end)) < json->end && *at != '"') {
        idem_span rest = { at, (size_t)(json->end - at) };
        if (*at != '\\') {
            const size_t length =
                idem_utf8_read((const unsigned char *)at, rest.size, &(uint32_t){ 0 });
            if (length == 0 || (unsigned char)*at < ' ')
                return false;
            at += length;
            continue;
        }
        const int32_t point = idem_json_take_escaped_point(&rest);
        if (point < 0)
            return false;
        if (!json->keeps_escapes) {
            copy_until(json, at);
            json->size = (size_t)(write_canonical(json->out + json->size, point) - json->out);
            json->next = rest.at;
        }
        at = rest.at;
    }
    if (at == json->end)
        return false;
    copy_until(json, at + 1);
    return true;
}

/* Hash a name as UTF-8. False for a NUL or a lone surrogate, which readers merge with others. */
static bool hash_name(idem_span text, uint64_t *hash)
{
    uint64_t name = IDEM_NAME_START;
    while (text.size > 0) {
        if (text.at[0] != '\\') {
            name = idem_name_add(name, (unsigned char)text.at[0]);
            text = idem_span_after(text, 1);
            continue;
        }
        const int32_t point = idem_json_take_escaped_point(&text);
        if (point <= 0 || idem_json_is_surrogate(point))
            return false;
        char bytes[4];
        for (const char *at = bytes, *end = idem_json_write_utf8(bytes, point); at < end; at++)
            name = idem_name_add(name, (unsigned char)*at);
    }
    *hash = name;
    return true;
}

static bool take_number(parser *json)
{
    const char *const end = idem_json_number_end(json->next, json->end);
    if (end)
        copy_until(json, end);
    return end != NULL;
}

static bool take_word(parser *json, const char *word)
{
    const size_t size = strlen(word);
    if ((size_t)(json->end - json->next) < size || memcmp(json->next, word, size) != 0)
        return false;
    copy_until(json, json->next + size);
    return true;
}

static void rewrite_inline(parser *json, size_t start, const idem_member *members, size_t count)
{
    char sent[INLINE_OBJECT_BYTES_MAX];
    memcpy(sent, json->out + start, json->size - start);
    char *out = json->out + start;
    for (size_t i = 0; i < count; i++) {
        *out++ = i == 0 ? '{' : ',';
        out = mempcpy(out, sent + (members[i].start - start), members[i].size);
    }
}

static void rewrite_as_digest(parser *json, size_t start, const idem_member *members, size_t count)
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
static bool close_object(parser *json, size_t start, size_t first)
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

static bool take_value(parser *json, unsigned levels);

/* This and the next start after the opening bracket. */
static bool take_object(parser *json, unsigned levels)
{
    const size_t start = json->size - 1;
    const size_t first = json->member_count;
    if (take(json, '}'))
        return true;
    do {
        const size_t member = json->size;
        if (!take(json, '"'))
            return false;
        const char *const text = json->next;
        uint64_t name;
        if (!take_string(json) ||
            !hash_name((idem_span){ text, (size_t)(json->next - 1 - text) }, &name) ||
            !take(json, ':') || !take_value(json, levels) || json->member_count == json->member_max)
            return false;
        json->members[json->member_count++] = idem_member_of(name, member, json->size - member);
    } while (take(json, ','));
    return take(json, '}') && close_object(json, start, first);
}

static bool take_array(parser *json, unsigned levels)
{
    if (take(json, ']'))
        return true;
    do {
        if (!take_value(json, levels))
            return false;
    } while (take(json, ','));
    return take(json, ']');
}

static bool take_value(parser *json, unsigned levels)
{
    skip_whitespace(json);
    if (json->next == json->end)
        return false;
    switch (*json->next) {
    case '{':
        return levels > 0 && take(json, '{') && take_object(json, levels - 1);
    case '[':
        return levels > 0 && take(json, '[') && take_array(json, levels - 1);
    case '"':
        return take(json, '"') && take_string(json);
    case 't':
        return take_word(json, "true");
    case 'f':
        return take_word(json, "false");
    case 'n':
        return take_word(json, "null");
    default:
        return take_number(json);
    }
}

idem_body_format idem_hash_json(idem_hasher *hasher, idem_span text, bool keeps_escapes)
{
    /* A text with more members than this repeats the empty name. */
    const size_t member_max = text.size / (sizeof "\"a\":0," - 1) + 1;
    idem_member *const memory = malloc(member_max * sizeof *memory + text.size + 1);
    if (!memory)
        return IDEM_BODY_NO_MEMORY;
    parser json = { .next = text.at,
                    .end = text.at + text.size,
                    .out = (char *)(memory + member_max),
                    .keeps_escapes = keeps_escapes,
                    .members = memory,
                    .member_max = member_max };
    const bool valid = take_value(&json, IDEM_DEPTH_MAX);
    skip_whitespace(&json);

    const idem_body_format format =
        valid && json.next == json.end ? IDEM_BODY_JSON : IDEM_BODY_BYTES;
    if (format == IDEM_BODY_JSON) {
        idem_hash_number(hasher, format);
        idem_hash_bytes(hasher, json.out, json.size);
    }
    free(memory);
    return format;
}

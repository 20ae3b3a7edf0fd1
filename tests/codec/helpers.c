#include "helpers.h"

#include "base/hex.h"
#include "codec/fingerprint.h"

#include <msgpack.h>

idem_arena memory;

static int append(void *out, const char *data, size_t size)
{
    idem_buffer_append(out, data, size);
    return 0;
}

static const char *pack_notation(const char *text, idem_buffer *out);

static const char *pack_container(const char *text, idem_buffer *out)
{
    idem_buffer inner = { .arena = &memory };
    size_t count = 0;
    for (text++; !strchr("]}", *(text += strspn(text, " :"))); count++)
        text = pack_notation(text, &inner);
    msgpack_packer packer = { out, append };
    if (*text == ']')
        msgpack_pack_array(&packer, count);
    else
        msgpack_pack_map(&packer, count / 2);
    idem_buffer_append(out, inner.data, inner.size);
    return text + 1;
}

static const char *pack_notation(const char *text, idem_buffer *out)
{
    if (*text == '[' || *text == '{')
        return pack_container(text, out);
    if (*text == '<') {
        for (text++; *text != '>'; text += 2 + (text[2] == '-')) {
            unsigned char byte = (unsigned char)strtol((char[]){ text[0], text[1], 0 }, NULL, 16);
            idem_buffer_append(out, &byte, 1);
        }
        return text + 1;
    }

    msgpack_packer packer = { out, append };
    bool quoted = *text == '\'';
    size_t length = strcspn(text += quoted, quoted ? "'" : " :]}");
    const char *word = idem_arena_copy(&memory, text, length);
    bool numeric = !quoted && strchr("-0123456789", *word);
    if (numeric && strchr(word, '.'))
        msgpack_pack_double(&packer, strtod(word, NULL));
    else if (numeric && *word == '-')
        msgpack_pack_int64(&packer, strtoll(word, NULL, 10));
    else if (numeric)
        msgpack_pack_uint64(&packer, strtoull(word, NULL, 10));
    else if (strcmp(word, "nil") == 0)
        msgpack_pack_nil(&packer);
    else if (strcmp(word, "true") == 0)
        msgpack_pack_true(&packer);
    else if (strcmp(word, "false") == 0)
        msgpack_pack_false(&packer);
    else
        msgpack_pack_str_with_body(&packer, word, length);
    return text + length + quoted;
}

idem_bytes packed(const char *notation)
{
    idem_buffer out = { .arena = &memory };
    cr_assert_str_empty(pack_notation(notation, &out));
    return idem_buffer_bytes(&out);
}

const char *hex(const void *data, size_t size)
{
    char *text = idem_arena_alloc(&memory, 2 * size + 1);
    idem_hex_write(text, data, size);
    return text;
}

idem_status encode(const idem_type *type, const void *value, idem_bytes *bytes)
{
    idem_buffer out = { 0 };
    idem_status status = idem_encode(type, value, &out, &error);
    *bytes = (idem_bytes){ (void *)idem_arena_copy(&memory, out.data, out.size), out.size };
    idem_buffer_free(&out);
    return status;
}

idem_bytes encoded(const idem_type *type, const void *value)
{
    idem_bytes bytes;
    EXPECT_STATUS(IDEM_OK, encode(type, value, &bytes));
    return bytes;
}

idem_status decode_as(idem_unknown_fields unknown, const idem_type *type, idem_bytes bytes,
                      void *value)
{
    unsigned char *copy = bytes.size ? memcpy(malloc(bytes.size), bytes.data, bytes.size) : NULL;
    memset(value, 0xa5, type->size);
    idem_status status =
        idem_decode(type, (idem_bytes){ copy, bytes.size }, unknown, value, &memory, &error);
    free(copy);
    return status;
}

void *decoded(const idem_type *type, idem_bytes bytes)
{
    void *value = idem_arena_alloc(&memory, type->size);
    EXPECT_STATUS(IDEM_OK, decode_as(IDEM_UNKNOWN_SKIPPED, type, bytes, value));
    return value;
}

static void expect_error(idem_status status, idem_status expected, const char *words)
{
    EXPECT_STATUS(expected, status);
    CONTAINS(error.message, words);
}

void expect_refused(const idem_type *type, idem_bytes bytes, const char *words)
{
    void *value = idem_arena_alloc(&memory, type->size);
    expect_error(decode_as(IDEM_UNKNOWN_SKIPPED, type, bytes, value), IDEM_ERR_UNREPLAYABLE, words);
    if (memcmp(value, idem_arena_alloc(&memory, type->size), type->size) != 0)
        cr_expect_fail("not zeroed after \"%s\"", words);
}

static idem_status digest_of(const idem_type *type, const void *value, idem_digest *digest)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_COMMAND_PAYLOAD);
    idem_hash_text(&hasher, NULL);
    idem_status status = idem_hash_value(&hasher, type, value, (idem_bytes){ 0 }, &memory, &error);
    *digest = idem_hasher_finish(&hasher);
    return status;
}

void expect_unwritable(const idem_type *type, const void *value, const char *words)
{
    idem_bytes bytes;
    idem_digest digest;
    expect_error(encode(type, value, &bytes), IDEM_ERR_ARGUMENT, words);
    cr_expect_eq(bytes.size, 0);
    expect_error(digest_of(type, value, &digest), IDEM_ERR_ARGUMENT, words);
}

const char *fingerprint(const idem_type *type, const void *value)
{
    idem_digest digest;
    EXPECT_STATUS(IDEM_OK, digest_of(type, value, &digest));
    return hex(&digest, sizeof digest);
}

bool same_bytes(idem_bytes left, idem_bytes right)
{
    return left.size == right.size && (!left.size || memcmp(left.data, right.data, left.size) == 0);
}

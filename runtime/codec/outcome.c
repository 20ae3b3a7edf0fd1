#include "codec/outcome.h"

#include "base/arena.h"
#include "codec/walk.h"

#include <limits.h>
#include <msgpack.h>

/* The first element of an outcome that is no result. */
enum {
    REJECTED = 1,     /* then the code and the message */
    UNREPLAYABLE = 2, /* then the cause */
};

enum { TEXT_MAX = sizeof((idem_error *)NULL)->message - 1 };

idem_bytes idem_outcome_empty(void)
{
    static const unsigned char empty_map[] = { 0x80 };
    return (idem_bytes){ empty_map, sizeof empty_map };
}

static int write_at(void *cursor, const char *data, size_t size)
{
    unsigned char **const end = cursor;
    *end = mempcpy(*end, data, size);
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text, size_t length)
{
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

static idem_bytes pack_outcome(idem_outcome_space *space, int form, int code, const char *text)
{
    unsigned char *end = space->bytes;
    msgpack_packer packer = { &end, write_at };
    const size_t length = strnlen(text, TEXT_MAX);
    msgpack_pack_array(&packer, form == REJECTED ? 3 : 2);
    msgpack_pack_int(&packer, form);
    if (form == REJECTED)
        msgpack_pack_int(&packer, code);
    pack_text(&packer, text, length);
    return (idem_bytes){ space->bytes, (size_t)(end - space->bytes) };
}

idem_bytes idem_outcome_rejected(idem_outcome_space *space, const idem_error *rejection)
{
    return pack_outcome(space, REJECTED, rejection->code, rejection->message);
}

idem_bytes idem_outcome_unreplayable(idem_outcome_space *space, const char *cause)
{
    return pack_outcome(space, UNREPLAYABLE, 0, cause);
}

static bool read_int(idem_reader *reader, int *number)
{
    idem_token token;
    if (!idem_read_token(reader, &token))
        return false;
    *number = (int)token.bits;
    return (token.kind == IDEM_TOKEN_NATURAL && token.bits <= INT_MAX) ||
           (token.kind == IDEM_TOKEN_NEGATIVE && (int64_t)token.bits >= INT_MIN);
}

static bool read_last_text(idem_reader *reader, idem_token *text)
{
    return idem_read_token(reader, text) && text->kind == IDEM_TOKEN_STR &&
           text->size <= TEXT_MAX && reader->left == 0;
}

idem_status idem_outcome_status(idem_bytes outcome, idem_error *error)
{
    idem_reader reader = { outcome.data, outcome.size };
    idem_token head;
    const bool has_head = idem_read_token(&reader, &head);
    if (has_head && head.kind == IDEM_TOKEN_MAP)
        return IDEM_OK;

    idem_token text;
    int form;
    int code = IDEM_ERR_UNREPLAYABLE;
    if (!has_head || head.kind != IDEM_TOKEN_ARRAY || !read_int(&reader, &form) ||
        !(form == REJECTED ? head.size == 3 && read_int(&reader, &code)
                           : form == UNREPLAYABLE && head.size == 2) ||
        !read_last_text(&reader, &text))
        return idem_error_set(error, IDEM_ERR_UNREPLAYABLE,
                              "the stored outcome is corrupt, or of an unknown form");

    const idem_status status = form == REJECTED ? IDEM_ERR_REJECTED : IDEM_ERR_UNREPLAYABLE;
    idem_error_set(error, status, "%.*s", (int)text.size, (const char *)text.data);
    if (error)
        error->code = code;
    return status;
}

/* Headers */

static void pack_head(msgpack_packer *packer, idem_token head, size_t size)
{
    if (head.kind == IDEM_TOKEN_MAP)
        msgpack_pack_map(packer, size);
    else
        msgpack_pack_array(packer, size);
}

bool idem_outcome_add_headers(idem_bytes *outcome, const idem_buffer *headers)
{
    const idem_outcome_header *const all = (const void *)headers->data;
    const size_t count = headers->size / sizeof *all;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += !all[i].is_transient;
    idem_reader rest = { outcome->data, outcome->size };
    idem_token head;
    if (kept == 0 || !idem_read_token(&rest, &head) ||
        (head.kind != IDEM_TOKEN_MAP && head.size != 3))
        return !headers->failed;

    idem_buffer whole = { .arena = headers->arena };
    msgpack_packer packer = { &whole, idem_append_packed };
    pack_head(&packer, head, head.size + 1);
    if (head.kind == IDEM_TOKEN_MAP)
        pack_text(&packer, "", 0);
    else
        idem_buffer_append(&whole, rest.next, rest.left);
    msgpack_pack_array(&packer, kept);
    for (const idem_outcome_header *each = all; each < all + count; each++) {
        if (each->is_transient)
            continue;
        msgpack_pack_array(&packer, 2);
        pack_text(&packer, each->name, strlen(each->name));
        pack_text(&packer, each->value, strlen(each->value));
    }
    if (head.kind == IDEM_TOKEN_MAP)
        idem_buffer_append(&whole, rest.next, rest.left);
    *outcome = idem_buffer_bytes(&whole);
    return !whole.failed && !headers->failed;
}

static bool read_text(idem_reader *reader, idem_buffer *headers, const char **text)
{
    idem_token token;
    if (!idem_read_token(reader, &token) || token.kind != IDEM_TOKEN_STR)
        return false;
    *text = idem_arena_copy(headers->arena, token.data, token.size);
    headers->failed |= !*text;
    return *text;
}

static bool read_headers(idem_reader *reader, idem_buffer *headers)
{
    idem_token list, pair;
    if (!idem_read_token(reader, &list) || list.kind != IDEM_TOKEN_ARRAY)
        return false;
    for (size_t i = 0; i < list.size; i++) {
        idem_outcome_header header = { 0 };
        if (!idem_read_token(reader, &pair) || pair.kind != IDEM_TOKEN_ARRAY || pair.size != 2 ||
            !read_text(reader, headers, &header.name) || !read_text(reader, headers, &header.value))
            return false;
        idem_buffer_append(headers, &header, sizeof header);
    }
    return true;
}

bool idem_outcome_take_headers(idem_bytes *outcome, idem_buffer *headers)
{
    idem_reader reader = { outcome->data, outcome->size };
    idem_token head, name;
    if (!idem_read_token(&reader, &head))
        return true;
    idem_reader before = reader;
    if (head.kind == IDEM_TOKEN_MAP) {
        if (head.size == 0 || !idem_read_token(&reader, &name) || name.kind != IDEM_TOKEN_STR ||
            name.size > 0)
            return true;
        before.left = 0;
    } else if (head.kind == IDEM_TOKEN_ARRAY && head.size == 4 && idem_read_past(&reader, 0) &&
               idem_read_past(&reader, 0) && idem_read_past(&reader, 0)) {
        before.left -= reader.left;
    } else {
        return true;
    }
    if (!read_headers(&reader, headers)) {
        headers->size = 0;
        return !headers->failed;
    }
    idem_buffer bare = { .arena = headers->arena };
    pack_head(&(msgpack_packer){ &bare, idem_append_packed }, head, head.size - 1);
    idem_buffer_append(&bare, before.next, before.left);
    idem_buffer_append(&bare, reader.next, reader.left);
    if (!bare.failed)
        *outcome = idem_buffer_bytes(&bare);
    return !bare.failed && !headers->failed;
}

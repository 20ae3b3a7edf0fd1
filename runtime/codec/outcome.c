#include "codec/outcome.h"

#include "codec/reader.h"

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

static idem_bytes pack_outcome(idem_outcome_space *space, int form, int code, const char *text)
{
    unsigned char *end = space->bytes;
    msgpack_packer packer = { &end, write_at };
    const size_t length = strnlen(text, TEXT_MAX);
    msgpack_pack_array(&packer, form == REJECTED ? 3 : 2);
    msgpack_pack_int(&packer, form);
    if (form == REJECTED)
        msgpack_pack_int(&packer, code);
    msgpack_pack_str(&packer, length);
    msgpack_pack_str_body(&packer, text, length);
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

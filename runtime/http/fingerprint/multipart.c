#include "http/fingerprint/formats.h"
#include "http/fingerprint/parameters.h"

#include <stdlib.h>

enum { BOUNDARY_MAX = 70 };

typedef struct multipart {
    idem_span preamble; /* these two mean nothing, but still count */
    idem_span epilogue;
    idem_member *parts;
    size_t count;
    bool by_name; /* the order of differently named parts does not count */
} multipart;

/* False unless "form-data; name=..." gives one name that every reader would agree on. */
static bool read_disposition(idem_span value, uint64_t *name)
{
    value = idem_span_trim(value);
    if (!idem_span_is(idem_span_take_token(&value), "form-data"))
        return false;
    unsigned names = 0;
    for (idem_parameter parameter; idem_take_parameter(&value, &parameter);) {
        if (idem_span_is(parameter.name, "name")) {
            *name = idem_field_name(parameter.value);
            names++;
        } else if (idem_span_starts(parameter.name, "name")) {
            return false;
        }
    }
    return value.size == 0 && names == 1;
}

static bool read_part_name(idem_span part, uint64_t *name)
{
    bool named = false;
    for (;;) {
        idem_span line = idem_span_cut(&part, '\n');
        if (line.size == 0 || line.at[--line.size] != '\r')
            return false;
        if (line.size == 0)
            return named;
        const idem_span header = idem_span_take_token(&line);
        if (header.size == 0 || !idem_span_starts(line, ":"))
            return false;
        if (!idem_span_is(header, "Content-Disposition"))
            continue;
        if (named || !read_disposition(idem_span_after(line, 1), name))
            return false;
        named = true;
    }
}

static const char *find(idem_span text, idem_span delimiter)
{
    return memmem(text.at, text.size, delimiter.at, delimiter.size);
}

/* Remove the next delimiter, which must start a line, and give what comes before that line. */
static bool take_piece(idem_span *text, idem_span delimiter, idem_span *piece)
{
    const char *const next = find(*text, delimiter);
    if (!next || next - text->at < 2 || memcmp(next - 2, "\r\n", 2) != 0)
        return false;
    *piece = (idem_span){ text->at, (size_t)(next - 2 - text->at) };
    *text = idem_span_after(*text, piece->size + 2 + delimiter.size);
    return true;
}

/* False unless all that looks like a delimiter is exactly one: readers differ on anything less. */
static bool split(idem_span text, idem_span delimiter, multipart *body)
{
    const char *const start = text.at;
    body->preamble = (idem_span){ start, 0 };
    if (find(text, delimiter) == start)
        text = idem_span_after(text, delimiter.size);
    else if (!take_piece(&text, delimiter, &body->preamble))
        return false;

    while (idem_span_starts(text, "\r\n")) {
        text = idem_span_after(text, 2);
        idem_span part;
        if (!take_piece(&text, delimiter, &part))
            return false;
        uint64_t name = 0;
        body->by_name = body->by_name && read_part_name(part, &name);
        body->parts[body->count++] = idem_member_of(name, (size_t)(part.at - start), part.size);
    }
    if (!idem_span_is(text, "--") && !idem_span_starts(text, "--\r\n"))
        return false;
    body->epilogue = idem_span_after(text, text.size == 2 ? 2 : 4);
    return !find(text, delimiter);
}

idem_body_format idem_hash_multipart(idem_hasher *hasher, idem_span text, idem_span boundary,
                                     bool is_form)
{
    if (boundary.size == 0 || boundary.size > BOUNDARY_MAX)
        return IDEM_BODY_BYTES;
    char delimiter[2 + BOUNDARY_MAX] = { '-', '-' };
    memcpy(delimiter + 2, boundary.at, boundary.size);

    const size_t least_part_size = sizeof "--\r\n\r\n" - 1 + boundary.size;
    multipart body = { .parts = malloc((text.size / least_part_size + 1) * sizeof(idem_member)),
                       .by_name = is_form };
    if (!body.parts)
        return IDEM_BODY_NO_MEMORY;
    const bool exact = split(text, (idem_span){ delimiter, 2 + boundary.size }, &body);
    if (exact) {
        if (body.by_name)
            idem_members_sort(body.parts, body.count);
        idem_hash_number(hasher, IDEM_BODY_MULTIPART);
        idem_hash_bytes(hasher, body.preamble.at, body.preamble.size);
        idem_hash_bytes(hasher, body.epilogue.at, body.epilogue.size);
        idem_hash_number(hasher, body.count);
        idem_members_hash(body.parts, body.count, text.at, hasher);
    }
    free(body.parts);
    return exact ? IDEM_BODY_MULTIPART : IDEM_BODY_BYTES;
}

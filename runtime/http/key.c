#include "http/key.h"

#include "base/arena.h"
#include "http/text.h"

static const char *check_characters(idem_span value)
{
    for (size_t i = 0; i < value.size; i++)
        if ((unsigned char)value.at[i] < ' ' || (unsigned char)value.at[i] > '~')
            return "The key has a control or non-ASCII character.";
    return NULL;
}

/* Servers join folded and repeated headers with a space or a comma, so a bare key has neither. */
static const char *check_bare(const char *key)
{
    if (key[0] == '\'' || strpbrk(key, " ,\""))
        return "A key with a space, a comma or quotes must be a string in double quotes.";
    return NULL;
}

/* Undo a Structured Field string, in place. */
static const char *unquote(char *key)
{
    const char *from = key + 1;
    for (; *from && *from != '"'; *key++ = *from++)
        if (*from == '\\' && *++from != '"' && *from != '\\')
            return "In a quoted key, a backslash may only come before a quote or a backslash.";
    const bool closed = from[0] == '"' && from[1] == '\0';
    *key = '\0';
    return closed ? NULL : "A quoted key must end with its closing quote.";
}

static idem_key_status read_key(idem_span value, size_t max_bytes, idem_arena *memory,
                                const char **text)
{
    char *const key = idem_arena_copy(memory, value.at, value.size);
    if (!key)
        return IDEM_KEY_NO_MEMORY;
    const char *fault = check_characters(value);
    if (!fault)
        fault = key[0] == '"' ? unquote(key) : check_bare(key);
    if (!fault && key[0] == '\0')
        fault = "The key is empty.";
    if (!fault && strlen(key) > max_bytes)
        fault = "The key is too long.";
    *text = fault ? fault : key;
    return fault ? IDEM_KEY_MALFORMED : IDEM_KEY_FOUND;
}

idem_key_status idem_http_find_key(const idem_http_request *request, const char *header_name,
                                   size_t max_bytes, idem_arena *memory, const char **text)
{
    const char *value = NULL;
    for (size_t i = 0; i < request->header_count; i++) {
        const idem_http_header *const header = &request->headers[i];
        const idem_span name = idem_span_of(header->name);
        if (!idem_is_token(header->name) || strpbrk(header->value, "\r\n")) {
            *text = "A header is folded over several lines, or is malformed.";
            return idem_span_starts(idem_span_trim(name), header_name) ? IDEM_KEY_MALFORMED
                                                                       : IDEM_KEY_BAD_HEADER;
        }
        if (!idem_span_is(name, header_name))
            continue;
        if (value) {
            *text = "The key was sent more than once.";
            return IDEM_KEY_MALFORMED;
        }
        value = header->value;
    }
    return value ? read_key(idem_span_trim(idem_span_of(value)), max_bytes, memory, text)
                 : IDEM_KEY_ABSENT;
}

const char *idem_http_request_header(const idem_http_request *request, const char *name)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (idem_caseless_equal(request->headers[i].name, name))
            return request->headers[i].value;
    return NULL;
}

#include "http/key.h"

#include "base/arena.h"
#include "http/text.h"

/* Servers join folded and repeated headers with a space or a comma, so a bare key has neither. */
static const char *check_bare(const char *key)
{
    if (key[0] == '\'' || strpbrk(key, " ,\""))
        return "A key with a space, a comma or quotes must be a string in double quotes.";
    return NULL;
}

/* Undo the Structured Field string at `text`, in place. Returns what follows it, or NULL. */
static char *read_string(char *text)
{
    char *into = text++;
    for (; *text && *text != '"'; *into++ = *text++)
        if (*text == '\\' && *++text != '"' && *text != '\\')
            return NULL;
    *into = '\0';
    return *text ? text + 1 : NULL;
}

/* A string's parameters, such as ;v=1, are no part of the key. */
static const char *unquote(char *key)
{
    char *rest = read_string(key);
    if (!rest)
        return "A quoted key needs its closing quote, and may escape only quotes and backslashes.";
    while (rest && *rest == ';') {
        rest += 1 + strspn(rest + 1, " ");
        if (!idem_is_letter(*rest) && *rest != '*')
            return "A parameter after the key has no name.";
        rest += strcspn(rest, " ,;\"");
        if (*rest == '"' && strchr("=%", rest[-1]))
            rest = read_string(rest);
    }
    return rest && !*rest ? NULL : "Only parameters may follow a quoted key.";
}

static const char *check_key(char *key, size_t max_bytes)
{
    for (const char *at = key; *at; at++)
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            return "The key has a control or non-ASCII character.";
    const char *const fault = key[0] == '"' ? unquote(key) : check_bare(key);
    if (fault || key[0] == '\0')
        return fault ? fault : "The key is empty.";
    return strlen(key) > max_bytes ? "The key is too long." : NULL;
}

static const char *read_key(idem_span value, size_t max_bytes, idem_arena *memory,
                            idem_refusal *refusal)
{
    char *const key = idem_arena_copy(memory, value.at, value.size);
    const char *const fault = key ? check_key(key, max_bytes) : NULL;
    *refusal = (idem_refusal){ fault ? IDEM_HTTP_KEY_INVALID : IDEM_HTTP_OVERLOADED, fault };
    return fault ? NULL : key;
}

const char *idem_http_find_key(const idem_http_request *request, const char *header_name,
                               size_t max_bytes, idem_arena *memory, idem_refusal *refusal)
{
    const char *value = NULL;
    for (size_t i = 0; i < request->header_count; i++) {
        const idem_http_header *const header = &request->headers[i];
        const idem_span name = idem_span_of(header->name);
        if (!idem_is_token(header->name) || strpbrk(header->value, "\r\n")) {
            const bool is_key = idem_span_starts(idem_span_trim(name), header_name);
            *refusal =
                (idem_refusal){ is_key ? IDEM_HTTP_KEY_INVALID : IDEM_HTTP_REQUEST_AMBIGUOUS,
                                "A header is folded or malformed, or the body's end is unclear." };
            return NULL;
        }
        if (!idem_span_is(name, header_name))
            continue;
        if (value) {
            *refusal = (idem_refusal){ IDEM_HTTP_KEY_INVALID, "The key was sent more than once." };
            return NULL;
        }
        value = header->value;
    }
    *refusal = (idem_refusal){ IDEM_HTTP_KEY_MISSING, NULL };
    return value ? read_key(idem_span_trim(idem_span_of(value)), max_bytes, memory, refusal) : NULL;
}

const char *idem_http_request_header(const idem_http_request *request, const char *name)
{
    for (size_t i = 0; request && i < request->header_count; i++)
        if (idem_caseless_equal(request->headers[i].name, name))
            return request->headers[i].value;
    return NULL;
}

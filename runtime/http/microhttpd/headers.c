/*
 * Before version 1, libmicrohttpd cuts a value short at a NUL, and appends a folded line to the
 * header's name instead of its value. It parses in place, so both show in where the pieces lie.
 * Such a header is given a line break for a value, which idem-http refuses.
 */
#include "http/microhttpd/headers.h"

#include "base/arena.h"
#include "http/text.h"

static const char malformed[] = "\r\n";

typedef struct collector {
    idem_http_header *headers;
    size_t count;
} collector;

static enum MHD_Result collect(void *context, enum MHD_ValueKind kind, const char *name,
                               const char *value)
{
    (void)kind;
    collector *const found = context;
    found->headers[found->count++] = (idem_http_header){ name, value ? value : "" };
    return MHD_YES;
}

static uintptr_t end_of(const char *text)
{
    return (uintptr_t)text + strlen(text);
}

static bool is_folded(const idem_http_header *header)
{
    return (uintptr_t)header->value <= end_of(header->name);
}

static void mark_malformed(const collector *found, uintptr_t end_of_head)
{
    const uintptr_t line_break = sizeof "\r\n" - 1;
    for (size_t i = 0; i < found->count; i++) {
        if (is_folded(&found->headers[i])) {
            found->headers[i].value = malformed;
            return;
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        const uintptr_t next =
            i + 1 < found->count ? (uintptr_t)found->headers[i + 1].name : end_of_head - line_break;
        if (next > end_of(found->headers[i].value) + line_break)
            found->headers[i].value = malformed;
    }
}

/* Programs disagree on where such a body ends, and libmicrohttpd may wait for it for ever. */
static bool is_framed_ambiguously(const collector *found)
{
    const idem_http_header *first = NULL;
    for (size_t i = 0; i < found->count; i++) {
        const idem_http_header *const header = &found->headers[i];
        const bool is_coding = idem_caseless_equal(header->name, "Transfer-Encoding");
        if (!is_coding && !idem_caseless_equal(header->name, "Content-Length"))
            continue;
        if (is_coding ? first || !idem_caseless_equal(header->value, "chunked")
                      : first && strcmp(first->value, header->value) != 0)
            return true;
        first = header;
    }
    return false;
}

bool idem_microhttpd_read_headers(idem_http_request *request, struct MHD_Connection *connection,
                                  const char *url, const char *version, idem_arena *memory)
{
    const size_t count = (size_t)MHD_get_connection_values(connection, MHD_HEADER_KIND, NULL, NULL);
    collector found = { .headers = idem_arena_take(memory, (count + 2) * sizeof *found.headers) };
    if (!found.headers)
        return false;
    MHD_get_connection_values(connection, MHD_HEADER_KIND, collect, &found);

    if (MHD_get_version()[0] == '0') {
        const union MHD_ConnectionInfo *const head =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
        mark_malformed(&found, (uintptr_t)request->method + head->header_size);
        if ((uintptr_t)version != (uintptr_t)url + strlen(request->target) + 1)
            found.headers[found.count++] = (idem_http_header){ "Request-Line", malformed };
    }
    if (is_framed_ambiguously(&found))
        found.headers[found.count++] = (idem_http_header){ "Framing", malformed };
    for (size_t i = 0; i < found.count; i++) {
        const idem_span value = idem_span_trim(idem_span_of(found.headers[i].value));
        if (value.at[value.size] != '\0' &&
            !(found.headers[i].value = idem_arena_copy(memory, value.at, value.size)))
            return false;
    }
    request->headers = found.headers;
    request->header_count = found.count;
    return true;
}

bool idem_microhttpd_is_malformed(const idem_http_request *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (request->headers[i].value == malformed)
            return true;
    return false;
}

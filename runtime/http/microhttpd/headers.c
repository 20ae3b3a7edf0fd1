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

static size_t head_size(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
        ->header_size;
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
static bool is_framed_ambiguously(const collector *found, const char *version)
{
    const idem_http_header *first = NULL;
    for (size_t i = 0; i < found->count; i++) {
        const idem_http_header *const header = &found->headers[i];
        const bool is_coding = idem_caseless_equal(header->name, "Transfer-Encoding");
        if (!is_coding && !idem_caseless_equal(header->name, "Content-Length"))
            continue;
        if (is_coding ? first || strcmp(version, MHD_HTTP_VERSION_1_0) == 0 ||
                            !idem_caseless_equal(header->value, "chunked")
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
        mark_malformed(&found, (uintptr_t)request->method + head_size(connection));
        if ((uintptr_t)version != (uintptr_t)url + strlen(request->target) + 1)
            found.headers[found.count++] = (idem_http_header){ "Request-Line", malformed };
    }
    if (is_framed_ambiguously(&found, version))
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

void idem_microhttpd_response_headers(idem_http_response *into, struct MHD_Response *response,
                                      idem_arena *memory)
{
    into->header_count = (size_t)MHD_get_response_headers(response, NULL, NULL);
    collector found = { .headers =
                            idem_arena_take(memory, into->header_count * sizeof *into->headers) };
    into->headers = found.headers;
    if (found.headers)
        MHD_get_response_headers(response, collect, &found);
}

size_t idem_microhttpd_header_room(struct MHD_Connection *connection, size_t memory_bytes)
{
    /* It also holds a copy of the cookies, a node for each value, and headers that others add. */
    enum { NODE_BYTES = 64, ADDED_BYTES = 2048, PROBLEM_BYTES = 256 };
    const char *const cookies = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Cookie");
    const int values = MHD_get_connection_values(
        connection, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND, NULL, NULL);
    const size_t used = head_size(connection) + (cookies ? strlen(cookies) : 0) +
                        (size_t)values * NODE_BYTES + ADDED_BYTES;
    return used + PROBLEM_BYTES < memory_bytes ? memory_bytes - used : PROBLEM_BYTES;
}

#include "http/stored.h"

#include "base/arena.h"
#include "base/error.h"
#include "codec/codec.h"
#include "codec/outcome.h"
#include "http/pattern.h"

#include <inttypes.h>

enum { FORMAT = 1 };

typedef struct stored {
    const void *body;
    size_t body_size;
    uint32_t format;
    const idem_http_header *headers;
    size_t header_count;
    int status;
} stored;

static const idem_type size_type = { .kind = IDEM_KIND_UINT, .size = sizeof(size_t) };
static const idem_type format_type = { .kind = IDEM_KIND_UINT, .size = sizeof(uint32_t) };
static const idem_type status_type = { .kind = IDEM_KIND_INT, .size = sizeof(int) };
static const idem_type body_type = { .kind = IDEM_KIND_BLOB, .size = sizeof(void *) };
static const idem_type text_type = { .kind = IDEM_KIND_STRING, .size = sizeof(char *) };
static const idem_type header_type = {
    .kind = IDEM_KIND_ARRAY, .size = sizeof(idem_http_header), .length = 2, .element = &text_type
};
static const idem_type headers_type = { .kind = IDEM_KIND_LIST,
                                        .size = sizeof(void *),
                                        .element = &header_type };

#define FIELD(member) \
    .name = #member, .name_length = sizeof #member - 1, .offset = offsetof(stored, member)

static const idem_field stored_fields[] = {
    { FIELD(body), .type = &body_type, .count = &stored_fields[1] },
    { FIELD(body_size), .type = &size_type },
    { FIELD(format), .type = &format_type },
    { FIELD(header_count), .type = &size_type },
    { FIELD(headers), .type = &headers_type, .count = &stored_fields[3] },
    { FIELD(status), .type = &status_type },
};

static const idem_type stored_type = { .kind = IDEM_KIND_STRUCT,
                                       .size = sizeof(stored),
                                       .length = sizeof stored_fields / sizeof *stored_fields,
                                       .fields = stored_fields };

static bool is_among(const char *name, const char *const *names)
{
    while (*names && !idem_caseless_equal(name, *names))
        names++;
    return *names != NULL;
}

bool idem_http_header_is_transient(const char *name)
{
    static const char *const transient[] = { "Set-Cookie",
                                             "Set-Cookie2",
                                             "Connection",
                                             "Keep-Alive",
                                             "Proxy-Authenticate",
                                             "Proxy-Authentication-Info",
                                             "Proxy-Authorization",
                                             "Proxy-Connection",
                                             "TE",
                                             "Trailer",
                                             "Transfer-Encoding",
                                             "Upgrade",
                                             "Date",
                                             "Server",
                                             "Content-Length",
                                             NULL };
    return is_among(name, transient);
}

bool idem_http_header_frames_body(const char *name)
{
    static const char *const framing[] = { "Content-Type",   "Content-Encoding",
                                           "Content-Length", "Transfer-Encoding",
                                           "Connection",     NULL };
    return is_among(name, framing);
}

static bool is_header_value(const char *value)
{
    for (; *value; value++)
        if (((unsigned char)*value < ' ' && *value != '\t') || *value == '\x7f')
            return false;
    return true;
}

const char *idem_http_response_fault(const idem_http_response *response)
{
    if (response->status < 200 || response->status >= IDEM_HTTP_STATUS_END)
        return "its status is not from 200 to 599";
    if ((response->body_size > 0 && !response->body) ||
        (response->header_count > 0 && !response->headers))
        return "its body or its headers are NULL, but have a size";
    for (size_t i = 0; i < response->header_count; i++) {
        const idem_http_header *const header = &response->headers[i];
        if (!header->name || !idem_is_token(header->name))
            return "a header's name is NULL, empty or has a character that none may have";
        if (!header->value || !is_header_value(header->value))
            return "a header's value is NULL or has a line break or another control character";
    }
    return NULL;
}

void idem_http_response_drop_forbidden_body(idem_http_response *response)
{
    if (response->status == 204 || response->status == 205 || response->status == 304)
        response->streamed = response->body_size = 0;
}

bool idem_http_header_is_replayed(const idem_http_options *options, const char *name)
{
    /* Without these, the body would be misread. */
    static const char *const essential[] = { "Content-Type", "Content-Encoding", NULL };
    return !idem_http_header_is_transient(name) &&
           !idem_caseless_equal(name, options->replayed_header) &&
           (!options->kept_headers || is_among(name, options->kept_headers) ||
            is_among(name, essential));
}

/* Remove the headers that a Connection header's `list` declares to be hop-by-hop. */
static size_t without_listed(idem_http_header *headers, size_t count, idem_span list)
{
    while (list.size > 0) {
        const idem_span name = idem_span_trim(idem_span_cut(&list, ','));
        size_t left = 0;
        for (size_t i = 0; i < count; i++)
            if (!idem_span_is(name, headers[i].name))
                headers[left++] = headers[i];
        count = left;
    }
    return count;
}

/* Those of `all` that a replay has, with room for one more; or NULL. */
static idem_http_header *replayed_headers(const idem_http_options *options,
                                          const idem_http_header *all, size_t *count,
                                          idem_arena *memory)
{
    idem_http_header *const headers = idem_arena_take(memory, (*count + 1) * sizeof *headers);
    if (!headers)
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (idem_http_header_is_replayed(options, all[i].name))
            headers[kept++] = all[i];
    for (size_t i = 0; i < *count; i++)
        if (idem_caseless_equal(all[i].name, "Connection"))
            kept = without_listed(headers, kept, idem_span_of(all[i].value));
    *count = kept;
    return headers;
}

idem_status idem_http_response_store(const idem_http_options *options,
                                     const idem_http_response *response, idem_arena *memory,
                                     idem_bytes *outcome, idem_error *error)
{
    if (response->streamed)
        return idem_error_set(error, IDEM_ERR_UNREPLAYABLE, "the response was streamed");
    stored kept = { .body = response->body_size > 0 ? response->body : "",
                    .body_size = response->body_size,
                    .format = FORMAT,
                    .header_count = response->header_count,
                    .status = response->status };
    idem_buffer encoded = { .arena = memory };
    if (kept.body_size <= options->max_response_bytes) {
        kept.headers = replayed_headers(options, response->headers, &kept.header_count, memory);
        if (!kept.headers || idem_encode(&stored_type, &kept, &encoded, NULL) != IDEM_OK)
            return idem_error_set(error, IDEM_ERR_UNREPLAYABLE, "memory ran out for the response");
    }
    if (encoded.size == 0 || encoded.size > options->max_response_bytes)
        return idem_error_set(error, IDEM_ERR_UNREPLAYABLE,
                              "the response was over the limit of %" PRIu64 " bytes",
                              options->max_response_bytes);
    *outcome = idem_buffer_bytes(&encoded);
    return IDEM_OK;
}

idem_status idem_http_response_by_hand(const idem_http_options *options,
                                       idem_http_response response, idem_arena *memory,
                                       idem_bytes *outcome, idem_error *error)
{
    const char *fault = idem_http_response_fault(&response);
    idem_http_response_drop_forbidden_body(&response);
    idem_error cause;
    if (!fault && idem_http_response_store(options, &response, memory, outcome, &cause) != IDEM_OK)
        fault = cause.message;
    return fault ? idem_error_set(error, IDEM_ERR_ARGUMENT,
                                  "the response could not be replayed: %s", fault)
                 : IDEM_OK;
}

static idem_status unfit(idem_error *error, const char *fault)
{
    return idem_error_set(error, IDEM_ERR_UNREPLAYABLE, "the stored response is unfit: %s", fault);
}

idem_status idem_http_response_mark_replayed(const idem_http_options *options,
                                             idem_http_response *response, idem_arena *memory,
                                             idem_error *error)
{
    const char *const fault = idem_http_response_fault(response);
    if (fault)
        return unfit(error, fault);
    idem_http_header *const headers =
        replayed_headers(options, response->headers, &response->header_count, memory);
    if (!headers)
        return idem_error_no_memory(error);
    headers[response->header_count++] = (idem_http_header){ options->replayed_header, "true" };
    response->headers = headers;
    idem_http_response_drop_forbidden_body(response);
    return IDEM_OK;
}

idem_status idem_http_response_replay(const idem_http_options *options, idem_bytes outcome,
                                      idem_arena *memory, idem_http_response *response,
                                      idem_error *error)
{
    if (idem_outcome_status(outcome, error) != IDEM_OK)
        return IDEM_ERR_UNREPLAYABLE;
    stored kept;
    const idem_status status =
        idem_decode(&stored_type, outcome, IDEM_UNKNOWN_REFUSED, &kept, memory, error);
    if (status != IDEM_OK)
        return status;

    *response = (idem_http_response){ .size = sizeof *response,
                                      .status = kept.status,
                                      .headers = kept.headers,
                                      .header_count = kept.header_count,
                                      .body = kept.body,
                                      .body_size = kept.body_size };
    if (kept.format != FORMAT || !kept.body)
        return unfit(error, kept.format != FORMAT ? "its format is unknown" : "it has no body");
    return idem_http_response_mark_replayed(options, response, memory, error);
}

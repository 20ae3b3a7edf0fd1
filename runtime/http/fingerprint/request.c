#include "http/fingerprint/request.h"

#include "http/fingerprint/formats.h"
#include "http/fingerprint/parameters.h"
#include "http/router.h"

/* Each of these starts an item in the list that describes the body. */
enum { END, RAW_TYPE, MEDIA_TYPE, PARAMETER, CODING };

typedef struct media_type {
    idem_span essence; /* "type/subtype" */
    idem_span parameters;
    idem_span boundary;
    idem_body_format format; /* that the body should have */
} media_type;

static bool is_utf8_charset(const idem_parameter *parameter)
{
    return idem_span_is(parameter->name, "charset") && idem_span_is(parameter->value, "utf-8");
}

static idem_body_format format_of(idem_span essence)
{
    const size_t suffix = sizeof "+json" - 1;
    if (idem_span_is(essence, "application/json") ||
        (essence.size > suffix &&
         idem_span_is(idem_span_after(essence, essence.size - suffix), "+json")))
        return IDEM_BODY_JSON;
    if (idem_span_is(essence, "application/x-www-form-urlencoded"))
        return IDEM_BODY_FORM;
    return idem_span_starts(essence, "multipart/") ? IDEM_BODY_MULTIPART : IDEM_BODY_BYTES;
}

static bool read_media_type(idem_span text, media_type *type)
{
    text = idem_span_trim(text);
    const char *const start = text.at;
    if (idem_span_take_token(&text).size == 0 || !idem_span_starts(text, "/"))
        return false;
    text = idem_span_after(text, 1);
    idem_span_take_token(&text);
    *type = (media_type){ .essence = { start, (size_t)(text.at - start) }, .parameters = text };
    type->format = format_of(type->essence);

    /* In another character set, a byte that looks like a quote may be half of a letter. */
    unsigned charsets = 0;
    for (idem_parameter parameter; idem_take_parameter(&text, &parameter);) {
        if (idem_span_is(parameter.name, "charset")) {
            if (++charsets > 1 || (type->format == IDEM_BODY_JSON && !is_utf8_charset(&parameter)))
                type->format = IDEM_BODY_BYTES;
        } else if (idem_span_starts(parameter.name, "boundary")) {
            if (type->boundary.at || !idem_span_starts(type->essence, "multipart/") ||
                !idem_span_is(parameter.name, "boundary"))
                return false;
            type->boundary = parameter.value;
        }
    }
    return text.size == 0;
}

bool idem_http_body_may_be_json(const idem_http_request *request)
{
    for (size_t i = 0; i < request->header_count; i++) {
        const char *const name = request->headers[i].name;
        const char *const value = request->headers[i].value;
        media_type type;
        if (idem_caseless_equal(name, "Content-Type") &&
            !(read_media_type(idem_span_of(value), &type) && type.format == IDEM_BODY_JSON))
            return false;
        if (idem_caseless_equal(name, "Content-Encoding") &&
            !idem_span_is(idem_span_trim(idem_span_of(value)), "identity"))
            return false;
    }
    return true;
}

static void hash_span(idem_hasher *hasher, idem_span span)
{
    idem_hash_bytes(hasher, span.at, span.size);
}

static void hash_lower_case(idem_hasher *hasher, idem_span span)
{
    idem_hash_number(hasher, span.size);
    for (size_t i = 0; i < span.size; i++)
        idem_hash_number(hasher, (unsigned char)idem_lower(span.at[i]));
}

static void hash_media_type(idem_hasher *hasher, const media_type *type)
{
    idem_hash_number(hasher, MEDIA_TYPE);
    hash_lower_case(hasher, type->essence);
    idem_span text = type->parameters;
    for (idem_parameter parameter; idem_take_parameter(&text, &parameter);) {
        /* The boundary goes with the body, and JSON is UTF-8 whether or not that is said. */
        if (parameter.value.at == type->boundary.at ||
            (type->format == IDEM_BODY_JSON && is_utf8_charset(&parameter)))
            continue;
        idem_hash_number(hasher, PARAMETER);
        hash_lower_case(hasher, parameter.name);
        if (idem_span_is(parameter.name, "charset"))
            hash_lower_case(hasher, parameter.value);
        else
            hash_span(hasher, parameter.value);
    }
}

/* Hash the headers that say how to read the body, and return how it can be read. */
static media_type hash_description(idem_hasher *hasher, const idem_http_request *request)
{
    media_type type = { 0 };
    size_t types = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        if (!idem_caseless_equal(request->headers[i].name, "Content-Type"))
            continue;
        const idem_span value = idem_span_of(request->headers[i].value);
        media_type read;
        if (++types == 1 && read_media_type(value, &read)) {
            type = read;
            hash_media_type(hasher, &type);
        } else {
            type.format = IDEM_BODY_BYTES;
            idem_hash_number(hasher, RAW_TYPE);
            hash_span(hasher, idem_span_trim(value));
        }
    }
    for (size_t i = 0; i < request->header_count; i++) {
        if (idem_caseless_equal(request->headers[i].name, "Content-Encoding")) {
            type.format = IDEM_BODY_BYTES;
            idem_hash_number(hasher, CODING);
            hash_lower_case(hasher, idem_span_trim(idem_span_of(request->headers[i].value)));
        }
    }
    idem_hash_number(hasher, END);
    return type;
}

static bool hash_content(idem_hasher *hasher, const media_type *type, idem_span text,
                         bool keeps_escapes)
{
    idem_body_format format = text.size > IDEM_HTTP_BODY_BYTES_MAX ? IDEM_BODY_BYTES : type->format;
    if (format == IDEM_BODY_JSON)
        format = idem_hash_json(hasher, text, keeps_escapes);
    else if (format == IDEM_BODY_FORM)
        format = idem_hash_form(hasher, text);
    else if (format == IDEM_BODY_MULTIPART)
        format = idem_hash_multipart(hasher, text, type->boundary,
                                     idem_span_is(type->essence, "multipart/form-data"));
    if (format == IDEM_BODY_BYTES) {
        idem_hash_number(hasher, format);
        hash_span(hasher, type->boundary);
        hash_span(hasher, text);
    }
    return format != IDEM_BODY_NO_MEMORY;
}

static void start(idem_hasher *hasher, const char *source, const char *key)
{
    idem_hasher_start(hasher, IDEM_HASH_HTTP_PAYLOAD);
    idem_hash_text(hasher, source);
    idem_hash_text(hasher, key);
}

bool idem_http_fingerprint_request(const idem_http_request *request, const char *key,
                                   bool keeps_escapes, idem_digest *fingerprint)
{
    const idem_target target = idem_target_split(request->target);
    idem_hasher hasher;
    start(&hasher, "request", key);
    idem_hash_text(&hasher, request->method);
    hash_span(&hasher, target.path);
    if (!hash_content(&hasher, &(const media_type){ .format = IDEM_BODY_FORM }, target.query,
                      false))
        return false;

    const media_type type = hash_description(&hasher, request);
    const idem_span body = { request->body_size > 0 ? request->body : "", request->body_size };
    if (!hash_content(&hasher, &type, body, keeps_escapes))
        return false;
    *fingerprint = idem_hasher_finish(&hasher);
    return true;
}

idem_digest idem_http_fingerprint_custom(idem_bytes material, const char *key)
{
    idem_hasher hasher;
    start(&hasher, "custom", key);
    idem_hash_bytes(&hasher, material.data, material.size);
    return idem_hasher_finish(&hasher);
}

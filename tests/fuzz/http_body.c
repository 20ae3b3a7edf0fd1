/*
 * A Content-Type, a line break, then two bodies with the byte 1 between them. Bodies that match
 * can differ only in order, whitespace and escapes, and JSON that was understood survives more
 * whitespace.
 */
#include "base/common.h"
#include "fuzz.h"
#include "http/fingerprint/formats.h"
#include "http/fingerprint/request.h"

#include <stdlib.h>

static idem_digest digest_of(const char *type, idem_span body)
{
    /* A copy of its own, so that reading past its end is caught. */
    char *const copy = memcpy(malloc(body.size + !body.size), body.at, body.size);
    const idem_http_header header = { "Content-Type", type };
    idem_digest digest;
    REQUIRE(idem_http_fingerprint_request(
        &(idem_http_request){ 0, "POST", "/", &header, 1, copy, body.size }, "k", false, &digest));
    free(copy);
    return digest;
}

static bool match(const char *type, idem_span a, idem_span b)
{
    const idem_digest first = digest_of(type, a), second = digest_of(type, b);
    return idem_digest_equal(&first, &second);
}

static void require_same_bytes_but_whitespace(idem_span a, idem_span b)
{
    long counts[256] = { 0 };
    for (size_t i = 0; i < a.size; i++)
        counts[(unsigned char)a.at[i]]++;
    for (size_t i = 0; i < b.size; i++)
        counts[(unsigned char)b.at[i]]--;
    counts[' '] = counts['\t'] = counts['\r'] = counts['\n'] = 0;
    for (size_t i = 0; i < 256; i++)
        REQUIRE(counts[i] == 0);
}

static void require_spacing_counts_only_if_not_json(idem_span text)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_HTTP_PAYLOAD);
    const bool is_json = idem_hash_json(&hasher, text, false) == IDEM_BODY_JSON;

    char *const spaced = malloc(2 * text.size + 1);
    size_t size = 0;
    spaced[size++] = '\n';
    for (size_t i = 0, quotes = 0; i < text.size; i++) {
        const char c = spaced[size++] = text.at[i];
        quotes += c == '"';
        if (c == '\\' && i + 1 < text.size)
            spaced[size++] = text.at[++i];
        else if (quotes % 2 == 0 && c && strchr("{}[]:,\"", c))
            spaced[size++] = ' ';
    }
    REQUIRE(match("application/json", text, (idem_span){ spaced, size }) == is_json);
    free(spaced);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    idem_span second = { (const char *)data, size };
    const idem_span line = idem_span_cut(&second, '\n');
    const idem_span first = idem_span_cut(&second, '\1');
    char *const type = strndup(line.at, line.size);
    if (match(type, first, second) && !memchr(data, '\\', size))
        require_same_bytes_but_whitespace(first, second);
    require_spacing_counts_only_if_not_json(first);
    free(type);
    return 0;
}

/* Spans of HTTP text. Letter case is ASCII's, whatever the locale. */
#pragma once

#include "base/hex.h"

typedef struct idem_span {
    const char *at;
    size_t size;
} idem_span;

static inline idem_span idem_span_of(const char *text)
{
    return (idem_span){ text, strlen(text) };
}

static inline idem_span idem_span_after(idem_span span, size_t count)
{
    return (idem_span){ span.at + count, span.size - count };
}

/* Remove and return what comes before the first `separator`, which is dropped; or all of it. */
static inline idem_span idem_span_cut(idem_span *span, char separator)
{
    const char *const found = memchr(span->at, separator, span->size);
    const idem_span first = { span->at, found ? (size_t)(found - span->at) : span->size };
    *span = idem_span_after(*span, first.size + (found != NULL));
    return first;
}

static inline bool idem_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline idem_span idem_span_trim(idem_span span)
{
    while (span.size > 0 && idem_is_blank(span.at[0]))
        span = idem_span_after(span, 1);
    while (span.size > 0 && idem_is_blank(span.at[span.size - 1]))
        span.size--;
    return span;
}

/* These two ignore letter case. */
static inline bool idem_span_starts(idem_span span, const char *prefix)
{
    const size_t size = strlen(prefix);
    return size <= span.size && idem_caseless_equal_n(span.at, prefix, size);
}

static inline bool idem_span_is(idem_span span, const char *text)
{
    return strlen(text) == span.size && idem_caseless_equal_n(span.at, text, span.size);
}

/* Remove and return the leading characters that a header's name may have. */
static inline idem_span idem_span_take_token(idem_span *span)
{
    idem_span token = { span->at, 0 };
    for (; token.size < span->size; token.size++) {
        const char c = span->at[token.size];
        if (!idem_is_letter(c) && !idem_is_digit(c) && c != '-' &&
            !(c && strchr("!#$%&'*+.^_`|~", c)))
            break;
    }
    *span = idem_span_after(*span, token.size);
    return token;
}

static inline bool idem_is_token(const char *text)
{
    idem_span rest = idem_span_of(text);
    return idem_span_take_token(&rest).size > 0 && rest.size == 0;
}

/* Remove one byte from a span that has some, undoing percent-encoding. A stray '%' is itself. */
static inline char idem_span_take_decoded(idem_span *span)
{
    const char first = span->at[0];
    const int byte = idem_percent_byte(span->at, span->size);
    *span = idem_span_after(*span, byte >= 0 ? 3 : 1);
    return (char)(byte >= 0 ? byte : first);
}

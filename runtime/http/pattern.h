/* The text of a route. idem-gen compiles this too, so that the build refuses what set-up would. */
#pragma once

#include "http/text.h"

#include <stdint.h>

enum { IDEM_HTTP_METHODS = 4, IDEM_HTTP_SEGMENTS_MAX = 32, IDEM_HTTP_STATUS_END = 600 };

/* The methods that can be protected. */
extern const char *const idem_http_methods[IDEM_HTTP_METHODS];

/* From the most specific to the least. */
typedef enum idem_segment_kind {
    IDEM_SEGMENT_LITERAL,
    IDEM_SEGMENT_PARAMETER, /* {name} */
    IDEM_SEGMENT_REST,      /* {name...}: all that is left, which may be nothing */
} idem_segment_kind;

typedef struct idem_segment {
    idem_segment_kind kind;
    idem_span text; /* the literal, or the name */
} idem_segment;

typedef struct idem_http_pattern {
    unsigned methods; /* a bit per entry of idem_http_methods */
    size_t count;
    idem_segment segments[IDEM_HTTP_SEGMENTS_MAX];
} idem_http_pattern;

/* Returns NULL, or what is wrong with `text`, as static words that follow its name. */
const char *idem_http_pattern_read(idem_http_pattern *pattern, const char *text);

/* What that returns for GET, HEAD, OPTIONS and TRACE. */
extern const char idem_http_safe_method_fault[];

/* Puts the more specific path first. Zero if both match the same paths. */
int idem_http_pattern_compare(const idem_http_pattern *a, const idem_http_pattern *b);

/* What a route's `keep` says of each status: '+' to store it, '-' to release its key, or zero. */
typedef struct idem_http_statuses {
    char signs[IDEM_HTTP_STATUS_END];
} idem_http_statuses;

/* `text` may be NULL. Returns as idem_http_pattern_read(). */
const char *idem_http_statuses_read(idem_http_statuses *statuses, const char *text);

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

/*
 * The pattern that records are stored under, for a route that serves `served` and has the stored
 * name `name`, which may be NULL. Returns as idem_http_pattern_read().
 */
const char *idem_http_name_read(idem_http_pattern *stored, const idem_http_pattern *served,
                                const char *name);

/* The index of the parameter that has the name of `parameter`, or `in->count`. */
size_t idem_http_find_parameter(const idem_http_pattern *in, const idem_segment *parameter);

/* The method that a request with the one at `index` is stored under. */
const char *idem_http_stored_method(const idem_http_pattern *stored, unsigned index);

/*
 * Write the name of the records for the method at `index`, and return its end. `out` has room for
 * the route's pattern, its stored name and IDEM_HTTP_NAME_SPARE.
 */
enum { IDEM_HTTP_NAME_SPARE = sizeof "DELETE //" };
char *idem_http_name_write(char *out, const idem_http_pattern *stored, unsigned index);

/* Puts the more specific path first. Zero if both match the same paths. */
int idem_http_pattern_compare(const idem_http_pattern *a, const idem_http_pattern *b);

/* What a route's `keep` says of each status: '+' to store it, '-' to release its key, or zero. */
typedef struct idem_http_statuses {
    char signs[IDEM_HTTP_STATUS_END];
} idem_http_statuses;

/* `text` may be NULL. Returns as idem_http_pattern_read(). */
const char *idem_http_statuses_read(idem_http_statuses *statuses, const char *text);

/*
 * The plain reading of a path splits it at slashes, drops empty segments and decodes the rest.
 * Servers have further quirks, each its own mix. A path whose route depends on the mix is
 * ambiguous: passing it on could run a protected handler without its record.
 */
#include "http/router.h"

#include "base/arena.h"

enum quirk {
    SPLITS_AT_ENCODED_SLASH = 1 << 0,
    SPLITS_AT_BACKSLASH = 1 << 1,
    STOPS_AT_NUL = 1 << 2,
    STOPS_AT_HASH = 1 << 3,
    DROPS_MATRIX_PARAMETERS = 1 << 4, /* /a;b=c */
    RESOLVES_DOTS = 1 << 5,
    KEEPS_EMPTY_SEGMENTS = 1 << 6,
    SKIPS_HOST = 1 << 7, /* //host/a */
};

/* A path that has many quirks and is also long is not read in every way, but refused. */
enum { REPARSE_BYTES_MAX = 128 << 10 };

typedef struct parsed_path {
    size_t count; /* may be more than are kept */
    idem_span segments[IDEM_HTTP_SEGMENTS_MAX];
} parsed_path;

idem_target idem_target_split(const char *target)
{
    idem_target split = { .query = idem_span_of(target) };
    split.path = idem_span_cut(&split.query, '?');

    idem_span rest = split.path;
    const idem_span scheme = idem_span_cut(&rest, '/');
    if (scheme.size > 0 && scheme.at[scheme.size - 1] == ':' && idem_span_starts(rest, "/")) {
        rest = idem_span_after(rest, 1);
        const idem_span host = idem_span_cut(&rest, '/');
        split.path = idem_span_after(split.path, scheme.size + 2 + host.size);
    }
    return split;
}

static unsigned quirk_at(char c, bool encoded)
{
    switch (c) {
    case '/':
        return encoded ? SPLITS_AT_ENCODED_SLASH : 0;
    case '\\':
        return SPLITS_AT_BACKSLASH;
    case '\0':
        return STOPS_AT_NUL;
    case '#':
        return encoded ? 0 : STOPS_AT_HASH;
    case ';':
        return DROPS_MATRIX_PARAMETERS;
    default:
        return 0;
    }
}

/* The quirks that might change how `path` is read. */
static unsigned quirks_in(idem_span path)
{
    unsigned found = idem_span_starts(path, "//") ? SKIPS_HOST : 0;
    bool after_separator = false;
    for (const char *const start = path.at; path.size > 0;) {
        const char *const at = path.at;
        const char c = idem_span_take_decoded(&path);
        const bool separates = c == '/' || c == '\\';
        found |= quirk_at(c, path.at - at > 1);
        if (c == '.' && (after_separator || at == start))
            found |= RESOLVES_DOTS;
        if (after_separator && (separates || c == ';'))
            found |= KEEPS_EMPTY_SEGMENTS;
        after_separator = separates;
    }
    return found;
}

/* Remove and return the next segment. */
static idem_span take_segment(idem_span *path, unsigned quirks)
{
    idem_span segment = { path->at, 0 };
    bool in_matrix = false;
    while (path->size > 0) {
        const char *const at = path->at;
        const char c = idem_span_take_decoded(path);
        const unsigned taken = quirk_at(c, path->at - at > 1) & quirks;
        if (taken & (STOPS_AT_NUL | STOPS_AT_HASH))
            path->size = 0;
        if (*at == '/' || taken & ~(unsigned)DROPS_MATRIX_PARAMETERS)
            break;
        in_matrix |= taken != 0;
        if (!in_matrix)
            segment.size = (size_t)(path->at - segment.at);
    }
    return segment;
}

static bool decodes_to(idem_span segment, idem_span literal, bool any_case)
{
    for (size_t i = 0; i < literal.size; i++) {
        if (segment.size == 0)
            return false;
        const char c = idem_span_take_decoded(&segment);
        if (any_case ? idem_lower(c) != idem_lower(literal.at[i]) : c != literal.at[i])
            return false;
    }
    return segment.size == 0;
}

static void parse_path(parsed_path *parsed, idem_span path, unsigned quirks)
{
    parsed->count = 0;
    if (quirks & SKIPS_HOST) {
        path = idem_span_after(path, 2);
        idem_span_cut(&path, '/');
    } else if (idem_span_starts(path, "/")) {
        path = idem_span_after(path, 1);
    }
    while (path.size > 0) {
        const idem_span segment = take_segment(&path, quirks);
        const bool resolves = quirks & RESOLVES_DOTS;
        if (resolves && decodes_to(segment, idem_span_of(".."), false))
            parsed->count -= parsed->count > 0;
        else if ((segment.size == 0 && !(quirks & KEEPS_EMPTY_SEGMENTS)) ||
                 (resolves && decodes_to(segment, idem_span_of("."), false)))
            continue;
        else if (parsed->count++ < IDEM_HTTP_SEGMENTS_MAX)
            parsed->segments[parsed->count - 1] = segment;
    }
}

static bool matches(const idem_http_pattern *pattern, const parsed_path *parsed, bool any_case)
{
    const bool has_rest =
        pattern->count > 0 && pattern->segments[pattern->count - 1].kind == IDEM_SEGMENT_REST;
    const size_t fixed = pattern->count - has_rest;
    if (has_rest ? parsed->count < fixed : parsed->count != fixed)
        return false;
    for (size_t i = 0; i < fixed; i++)
        if (pattern->segments[i].kind == IDEM_SEGMENT_LITERAL &&
            !decodes_to(parsed->segments[i], pattern->segments[i].text, any_case))
            return false;
    return true;
}

/* With no path, any route that has the method. */
static const idem_route *find(const idem_router *router, unsigned method, const parsed_path *parsed)
{
    for (size_t i = 0; i < router->count; i++) {
        const idem_route *const route = &router->routes[i];
        if (route->pattern.methods & 1U << method &&
            (!parsed || matches(&route->pattern, parsed, true)))
            return route;
    }
    return NULL;
}

idem_match idem_router_match(const idem_router *router, const char *method, idem_span path)
{
    unsigned index = 0;
    while (!idem_caseless_equal(method, idem_http_methods[index]))
        if (++index == IDEM_HTTP_METHODS)
            return (idem_match){ 0 };

    parsed_path parsed;
    parse_path(&parsed, path, 0);
    idem_match match = { .route = find(router, index, &parsed) };
    const unsigned possible = quirks_in(path);
    /* A NUL would also cut a parameter short. */
    match.ambiguous =
        match.route && (possible & STOPS_AT_NUL || !matches(&match.route->pattern, &parsed, false));

    if (possible != 0 && path.size << __builtin_popcount(possible) > REPARSE_BYTES_MAX)
        match = (idem_match){ match.route ? match.route : find(router, index, NULL), NULL, true };

    for (unsigned mix = possible; mix != 0 && !match.ambiguous; mix = (mix - 1) & possible) {
        parse_path(&parsed, path, mix);
        const idem_route *const other = find(router, index, &parsed);
        if (other && other != match.route)
            match = (idem_match){ .route = other, .ambiguous = true };
    }
    match.name = match.route ? match.route->names[index] : NULL;
    return match;
}

bool idem_route_parameters(const idem_route *route, idem_span path, idem_arena *memory,
                           const char *values[IDEM_HTTP_SEGMENTS_MAX])
{
    for (size_t i = 0; i < route->pattern.count; i++) {
        while (idem_span_starts(path, "/"))
            path = idem_span_after(path, 1);
        const idem_segment_kind kind = route->pattern.segments[i].kind;
        idem_span raw = kind == IDEM_SEGMENT_REST ? path : take_segment(&path, 0);
        if (kind == IDEM_SEGMENT_LITERAL)
            continue;
        char *value = idem_arena_alloc(memory, raw.size + 1);
        if (!value)
            return false;
        values[i] = value;
        while (raw.size > 0)
            *value++ = idem_span_take_decoded(&raw);
    }
    return true;
}

static bool is_stored_as_served(const idem_route *route)
{
    bool same = route->stored->count == route->pattern.count;
    for (size_t i = 0; same && i < route->pattern.count; i++) {
        const idem_span served = route->pattern.segments[i].text;
        const idem_segment *const stored = &route->stored->segments[i];
        same = stored->kind == route->pattern.segments[i].kind &&
               stored->text.size == served.size &&
               memcmp(stored->text.at, served.at, served.size) == 0;
    }
    return same;
}

bool idem_route_restate(const idem_route *route, idem_http_request *request, idem_arena *memory)
{
    const idem_http_pattern *const stored = route->stored;
    unsigned method = 0;
    while (method + 1 < IDEM_HTTP_METHODS &&
           !idem_caseless_equal(request->method, idem_http_methods[method]))
        method++;
    if (stored->methods != route->pattern.methods)
        request->method = idem_http_stored_method(stored, method);
    if (is_stored_as_served(route))
        return true;

    const idem_target target = idem_target_split(request->target);
    idem_span path = target.path;
    idem_span given[IDEM_HTTP_SEGMENTS_MAX];
    for (size_t i = 0; i < route->pattern.count; i++) {
        while (idem_span_starts(path, "/"))
            path = idem_span_after(path, 1);
        given[i] = route->pattern.segments[i].kind == IDEM_SEGMENT_REST ? idem_span_cut(&path, '?')
                                                                        : take_segment(&path, 0);
    }

    char *end = idem_arena_alloc(memory, strlen(request->target) + strlen(route->options.name) +
                                             IDEM_HTTP_SEGMENTS_MAX + sizeof "/?");
    if (!(request->target = end))
        return false;
    for (const idem_segment *each = stored->segments; each < stored->segments + stored->count;
         each++) {
        const idem_span text = each->kind == IDEM_SEGMENT_LITERAL
                                   ? each->text
                                   : given[idem_http_find_parameter(&route->pattern, each)];
        end = mempcpy(stpcpy(end, "/"), text.at, text.size);
    }
    const bool ends_in_slash = target.path.size > 0 && target.path.at[target.path.size - 1] == '/';
    end = stpcpy(end, end == request->target || (ends_in_slash && end[-1] != '/') ? "/?" : "?");
    if (target.query.size > 0)
        memcpy(end, target.query.at, target.query.size);
    return true;
}

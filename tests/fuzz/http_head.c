/* One text, as a request's target, as a key and as a route. */
#include "base/arena.h"
#include "fuzz.h"
#include "http/key.h"
#include "http/router.h"

#include <stdlib.h>

/* As libmicrohttpd reads it, with the slashes that an application might forgive. */
static bool lenient_server_routes(const char *target)
{
    char path[16] = "";
    size_t size = 0;
    for (idem_span raw = { target, strcspn(target, "?") }; raw.size > 0 && size < 15;) {
        const char c = idem_span_take_decoded(&raw);
        if (c != '/' || size == 0 || path[size - 1] != '/')
            path[size++] = idem_lower(c);
    }
    return strcmp(path, "/a/b") == 0 || strcmp(path, "/a/b/") == 0;
}

static void try_as_target(const char *target, idem_arena *memory)
{
    static const idem_http_route routes[] = { { .pattern = "/a/b" },
                                              { .pattern = "/a/{x}/c" },
                                              { .pattern = "/b/{y...}" } };
    idem_router router;
    REQUIRE(idem_router_build(&router, routes, 3, memory, NULL) == IDEM_OK);
    const idem_span path = idem_target_split(target).path;
    const idem_match match = idem_router_match(&router, "POST", path);
    if (lenient_server_routes(target))
        REQUIRE(match.route && (match.ambiguous || strcmp(match.name, "POST /a/b") == 0));
    if (!match.route || match.ambiguous)
        return;
    const char *values[IDEM_HTTP_SEGMENTS_MAX] = { 0 };
    REQUIRE(idem_route_parameters(match.route, path, memory, values));
    REQUIRE(match.route->pattern.segments[1].kind != IDEM_SEGMENT_PARAMETER || *values[1]);
}

static const char *key_in(const char *value, idem_arena *memory)
{
    const idem_http_request request = { .headers = &(idem_http_header){ "Key", value },
                                        .header_count = 1 };
    return idem_http_find_key(&request, "key", 20, memory, &(idem_refusal){ 0 });
}

static void try_as_key(const char *value, idem_arena *memory)
{
    const char *const key = key_in(value, memory);
    if (!key)
        return;
    REQUIRE(*key && strlen(key) <= 20);
    char quoted[48] = "\"", *end = quoted + 1;
    for (const char *at = key; *at; *end++ = *at++) {
        REQUIRE(*at >= ' ' && *at <= '~');
        if (*at == '"' || *at == '\\')
            *end++ = '\\';
    }
    *end = '"';
    const char *const again = key_in(quoted, memory);
    REQUIRE(again && strcmp(again, key) == 0);
}

/* A route that is accepted must match its own stored name. */
static void try_as_route(const char *text, idem_arena *memory)
{
    idem_http_statuses statuses;
    idem_http_statuses_read(&statuses, text);
    idem_router router;
    if (idem_router_build(&router, &(idem_http_route){ .pattern = text }, 1, memory, NULL))
        return;
    for (size_t i = 0; i < IDEM_HTTP_METHODS; i++) {
        const char *const name = router.routes->names[i];
        const idem_match match = idem_router_match(&router, idem_http_methods[i],
                                                   idem_span_of(name ? strchr(name, '/') : "/"));
        REQUIRE(match.name == name && !match.ambiguous);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const text = strndup((const char *)data, size);
    idem_arena memory = { 0 };
    try_as_target(text, &memory);
    try_as_key(text, &memory);
    try_as_route(text, &memory);
    idem_arena_free(&memory);
    free(text);
    return 0;
}

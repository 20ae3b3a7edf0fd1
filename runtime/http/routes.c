/* Checking and copying the table of routes. */
#include "base/arena.h"
#include "base/error.h"
#include "base/options.h"
#include "bus/engine.h"
#include "http/router.h"

#include <stdlib.h>

enum { ROUTES_MAX = 65536 };

static idem_status name_route(idem_route *route, idem_arena *memory, idem_error *error)
{
    const char *const pattern = route->options.pattern;
    const char *const name = route->options.name;
    idem_http_pattern stored;
    const char *const fault = idem_http_name_read(&stored, &route->pattern, name);
    if (fault)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`name` of route '%.80s' %s", pattern,
                              fault);
    if (name) {
        if (!(route->stored = idem_arena_alloc(memory, sizeof stored)))
            return idem_error_no_memory(error);
        *route->stored = stored;
    }

    for (unsigned i = 0; i < IDEM_HTTP_METHODS; i++) {
        if (!(route->pattern.methods & 1U << i))
            continue;
        char *const text = idem_arena_alloc(memory, strlen(pattern) + (name ? strlen(name) : 0) +
                                                        IDEM_HTTP_NAME_SPARE);
        if (!text)
            return idem_error_no_memory(error);
        idem_http_name_write(text, &stored, i);
        route->names[i] = text;
    }
    return IDEM_OK;
}

static const char *check_settings(const idem_http_route *route)
{
    if ((unsigned)route->key > IDEM_HTTP_KEY_FORWARDED)
        return "has a `key` that is no idem_http_key_rule";
    if (route->rerun > 1)
        return "has a `rerun` that is neither 0 nor 1";
    if (route->ttl_s > IDEM_DURATION_S_MAX)
        return "has a TTL of over 100 years";
    if (route->key == IDEM_HTTP_KEY_FORWARDED && (route->rerun || route->ttl_s || route->keep))
        return "forwards its key and stores nothing, so `ttl_s`, `rerun` and `keep` have no effect";
    if (route->slow > 1)
        return "has a `slow` that is neither 0 nor 1";
    if (route->slow && !route->handler && !route->binding)
        return "is slow, and has no `handler` for a worker to call";
    if (route->binding && (route->handler || route->key != IDEM_HTTP_KEY_REQUIRED || route->rerun ||
                           route->ttl_s || route->keep || route->name))
        return "is on a command, so `handler`, `key`, `rerun`, `ttl_s`, `keep` and `name` have no "
               "effect";
    return NULL;
}

static bool copy_text(const char **text, idem_arena *memory)
{
    return !*text || (*text = idem_arena_copy(memory, *text, strlen(*text)));
}

static idem_status read_route(idem_route *route, const void *given, idem_arena *memory,
                              idem_error *error)
{
    idem_http_route *const options = &route->options;
    const idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_http_route", error);
    if (status != IDEM_OK)
        return status;
    if (!options->pattern)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "a route has no pattern");
    if (!copy_text(&options->pattern, memory) || !copy_text(&options->keep, memory) ||
        !copy_text(&options->name, memory))
        return idem_error_no_memory(error);

    const char *fault = idem_http_pattern_read(&route->pattern, options->pattern);
    if (fault || (fault = check_settings(options)))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "route '%.80s' %s", options->pattern,
                              fault);
    if ((fault = idem_http_statuses_read(&route->statuses, options->keep)))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`keep` of route '%.80s' %s",
                              options->pattern, fault);
    return name_route(route, memory, error);
}

static int by_specificity(const void *a, const void *b)
{
    return idem_http_pattern_compare(&((const idem_route *)a)->pattern,
                                     &((const idem_route *)b)->pattern);
}

static idem_status refuse_duplicates(const idem_router *router, idem_error *error)
{
    const idem_route *const end = router->routes + router->count;
    for (const idem_route *route = router->routes; route < end; route++)
        for (const idem_route *other = route + 1; other < end && by_specificity(route, other) == 0;
             other++)
            if (route->pattern.methods & other->pattern.methods)
                return idem_error_set(error, IDEM_ERR_ARGUMENT,
                                      "routes '%.80s' and '%.80s' match the same requests",
                                      route->options.pattern, other->options.pattern);
    return IDEM_OK;
}

idem_status idem_router_build(idem_router *router, const idem_http_route *routes, size_t count,
                              idem_arena *memory, idem_error *error)
{
    if (!routes || count == 0 || count > ROUTES_MAX)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "routes and route_count must give from 1 to %d routes", ROUTES_MAX);
    *router = (idem_router){ idem_arena_alloc(memory, count * sizeof(idem_route)), count };
    if (!router->routes)
        return idem_error_no_memory(error);

    const size_t stride = routes->size ? (size_t)routes->size : sizeof *routes;
    for (size_t i = 0; i < count; i++) {
        const idem_status status =
            read_route(&router->routes[i], (const char *)routes + i * stride, memory, error);
        if (status != IDEM_OK)
            return status;
    }
    qsort(router->routes, count, sizeof(idem_route), by_specificity);
    return refuse_duplicates(router, error);
}

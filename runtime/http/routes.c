/* Checking and copying the table of routes. */
#include "base/arena.h"
#include "base/error.h"
#include "base/options.h"
#include "bus/engine.h"
#include "http/router.h"

#include <stdlib.h>

enum { ROUTES_MAX = 65536 };

/* Parameters' names are left out, so that renaming one does not orphan the route's records. */
static const char *stored_name(const idem_route *route, const char *method, idem_arena *memory)
{
    char *const name = idem_arena_alloc(memory, strlen(route->options.pattern) + sizeof "DELETE /");
    if (!name)
        return NULL;
    char *end = stpcpy(stpcpy(name, method), " /");
    for (size_t i = 0; i < route->pattern.count; i++) {
        const idem_segment *const segment = &route->pattern.segments[i];
        end = stpcpy(end, i > 0 ? "/" : "");
        if (segment->kind == IDEM_SEGMENT_LITERAL)
            end = mempcpy(end, segment->text.at, segment->text.size);
        else
            end = stpcpy(end, segment->kind == IDEM_SEGMENT_REST ? "{...}" : "{}");
    }
    return name;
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
    if (!copy_text(&options->pattern, memory) || !copy_text(&options->keep, memory))
        return idem_error_no_memory(error);

    const char *fault = idem_http_pattern_read(&route->pattern, options->pattern);
    if (fault || (fault = check_settings(options)))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "route '%.80s' %s", options->pattern,
                              fault);
    if ((fault = idem_http_statuses_read(&route->statuses, options->keep)))
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "`keep` of route '%.80s' %s",
                              options->pattern, fault);

    for (unsigned i = 0; i < IDEM_HTTP_METHODS; i++)
        if (route->pattern.methods & 1U << i &&
            !(route->names[i] = stored_name(route, idem_http_methods[i], memory)))
            return idem_error_no_memory(error);
    return IDEM_OK;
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

/* Finding a request's route, however a server might read its path. */
#pragma once

#include "http/pattern.h"

#include <idem/http.h>

typedef struct idem_route {
    idem_http_route options; /* with its text in the router's memory */
    idem_http_pattern pattern;
    idem_http_pattern *stored; /* NULL unless it has a `name` */
    idem_http_statuses statuses;
    const char *names[IDEM_HTTP_METHODS]; /* the stored name, for each method that it has */
} idem_route;

typedef struct idem_router {
    idem_route *routes; /* the most specific first */
    size_t count;
} idem_router;

/* Check and copy `routes`. The router lasts as long as `memory`. */
idem_status idem_router_build(idem_router *router, const idem_http_route *routes, size_t count,
                              idem_arena *memory, idem_error *error);

typedef struct idem_target {
    idem_span path; /* without the scheme and host that a request to a proxy has */
    idem_span query;
} idem_target;

idem_target idem_target_split(const char *target);

typedef struct idem_match {
    const idem_route *route; /* NULL if no reading of the path has one */
    const char *name;
    bool ambiguous; /* servers differ on whether the path is this route's */
} idem_match;

idem_match idem_router_match(const idem_router *router, const char *method, idem_span path);

/* Decode, by segment of the pattern, what `path` gives its parameters. False without memory. */
bool idem_route_parameters(const idem_route *route, idem_span path, idem_arena *memory,
                           const char *values[IDEM_HTTP_SEGMENTS_MAX]);

/*
 * Give `request` the method and the path that it would have under the stored name of its route,
 * which has one. False without memory.
 */
bool idem_route_restate(const idem_route *route, idem_http_request *request, idem_arena *memory);

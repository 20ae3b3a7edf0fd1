/* Every way to declare a route. */
/* clang-format off */
#pragma once
#include <idem/http.h>

#define API "/v1"
#define DAY 86400
#define ALSO_ERRORS "+5xx, -404"

IDEM_ROUTE("POST " API "/payments") IDEM_TTL(7 * DAY)
void create_payment(void *context, idem_http_exchange *exchange);

IDEM_ROUTE(API "/notes/{id}", optional)
IDEM_ROUTE("PUT, DELETE /notes/{rest...}", required)
idem_http_handler write_note;

IDEM_RERUN IDEM_ROUTE("POST /jobs", keep = ALSO_ERRORS)
void start_job(void *context, idem_http_exchange *exchange);

/* For the application's own router. */
IDEM_ROUTE("POST /orders", forwarded) int place_order(const char *body);

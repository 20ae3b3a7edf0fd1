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

IDEM_ROUTE("POST /reports", forwarded, slow) idem_http_handler report;

/* Routes on commands. */
typedef struct {
    IDEM_SCOPE uint64_t account;
    IDEM_KEY char id[40];
} envelope;

typedef struct IDEM_COMMAND {
    envelope meta;
    IDEM_SCOPE IDEM_NAME("store") int shop;
    const char *item;
} order;

typedef struct { int64_t number; } receipt;

IDEM_ROUTE("POST /shops/{shop}/orders", status = 201) IDEM_ROUTE("PUT /{item}/{store}", quick)
IDEM_HANDLER idem_status take_order(idem_call *call, const order *cmd, receipt *result);

typedef struct IDEM_COMMAND { IDEM_KEY const char *id; } ping;

IDEM_ROUTE("POST /ping") IDEM_HANDLER IDEM_RERUN idem_status on_ping(idem_call *call, const ping *cmd);

/* A bus on IDEM_TEST_URL (or in memory) with some routes, and a handler that counts its runs. */
#pragma once

#include "support/check.h"

#include <idem/http.h>

typedef struct fixture {
    /* Read by fixture_open(). */
    idem_bus_options bus_options;
    idem_http_options options;

    idem_bus *bus;
    idem_http *http;
    idem_http_response response; /* what the handler gives */
    int runs;
    int observed;
    idem_http_outcome last_outcome;
    char last_target[64];
} fixture;

extern fixture the;

/* For `.init` and `.fini`. */
void fixture_prepare(void);
void fixture_close(void);

/* Call it after changing the options; a first request does so otherwise. */
void fixture_open(void);

/* A request. Zero means POST /payments from ann, with a JSON body and no key. */
typedef struct asking {
    const char *method;
    const char *target;
    const char *key;
    const char *user;
    const char *body;
    idem_http_header extra[2];
} asking;

/* The result lasts until the fixture closes. */
const idem_http_request *request_of(asking asked);

/* Begin a request that must get as far as its handler. The caller finishes and ends it. */
idem_http_exchange *hold(asking asked);

/* Take a request to its end. NULL if it passes. The fixture ends the exchange. */
const idem_http_exchange *ask(asking asked);

#define ASK(...) ask((asking){ __VA_ARGS__ })
#define HOLD(...) hold((asking){ __VA_ARGS__ })

/* The response's headers as "Name: value\n" lines, and its body. Each lasts until the next call. */
const char *headers_of(const idem_http_exchange *exchange);
const char *body_of(const idem_http_exchange *exchange);

#define EXPECT(exchange, expected_status, expected_outcome) \
    do { \
        const idem_http_exchange *const got = (exchange); \
        cr_assert_not_null(got, "the request passed"); \
        cr_assert(got->response->status == (expected_status) && \
                      got->outcome == IDEM_HTTP_##expected_outcome, \
                  "%s: got %d %s (%s)", got->request->target, got->response->status, \
                  idem_http_outcome_name(got->outcome), got->cause); \
    } while (0)

/* An exchange, as the library sees it. */
#pragma once

#include "base/common.h"
#include "bus/call.h"
#include "http/head.h"
#include "http/settings.h"

#include <stdatomic.h>

enum { IDEM_PROBLEM_BYTES_MAX = 384 };

/* Space for a problem, so that refusing a request cannot run out of memory. */
typedef struct idem_problem_space {
    idem_http_header headers[2];
    char retry_after[sizeof "18446744073709551615"];
    char body[IDEM_PROBLEM_BYTES_MAX];
} idem_problem_space;

typedef struct idem_exchange {
    idem_http_exchange view;
    idem_http *http;
    const idem_route *route;
    idem_http_request request;
    idem_http_response response;
    idem_arena memory;
    idem_arena *lender; /* the server's memory, which holds it; NULL if the heap does */
    idem_http_step step;
    bool claims;
    bool custom;   /* its fingerprint is the application's */
    bool digested; /* its fingerprints are taken, or its command is made */
    bool finished; /* the handler has given its response, or never will */
    bool ran;      /* and the attempt knows */
    idem_ending ending;
    idem_bytes outcome;

    /* After idem_http_submit(). Of its callback and idem_http_end(), the later one frees it. */
    idem_loop *loop;
    idem_http_callback *callback;
    void *callback_context;
    atomic_bool let_go;

    /* Of a route on a command. */
    void *payload;
    void *result;
    idem_origin origin;
    idem_reply reply;

    /* From here on, nothing is read before it is written. */
    idem_owner owner;
    idem_identity identity; /* a forwarded route has its id too, for derived keys */
    idem_error error;
    const char *parameters[IDEM_HTTP_SEGMENTS_MAX];
    idem_outcome_space outcome_space;
    idem_problem_space problem_space;
    alignas(max_align_t) unsigned char seed[2560];
} idem_exchange;

#define IDEM_EXCHANGE_OF(exchange) IDEM_HOLDER(exchange, idem_exchange, view)

static inline const idem_exchange *idem_exchange_behind(const idem_http_exchange *exchange)
{
    return (const idem_exchange *)(const void *)exchange;
}

/*
 * Look at a request that has a route, as far as that needs no store. It is left at IDEM_HTTP_SEND
 * if it is refused. Otherwise it `claims`, or runs without a record of its own.
 */
void idem_exchange_admit(idem_exchange *exchange, idem_http_head head);

/* Take the fingerprints of one that claims, unless memory runs out. This calls no hook. */
void idem_exchange_digest(idem_exchange *exchange);

/* Whether 0.1 could have stored the request with this other fingerprint. */
bool idem_exchange_had_fingerprint(const idem_exchange *exchange, const idem_digest *stored,
                                   bool under_former_id);

/* With the response in place: tell the store, then go on to IDEM_HTTP_SEND. */
void idem_exchange_ran(idem_exchange *exchange, idem_ending ending, idem_bytes outcome);

/* Make the response a problem. `detail` is static words for the client, or NULL for the usual. */
void idem_exchange_refuse(idem_exchange *exchange, idem_http_outcome outcome, const char *detail);

/*
 * The same, with the message of `error` as the detail. For IDEM_HTTP_REJECTED and IDEM_HTTP_FAILED,
 * its code is the `reason`, and the status too if it is a 4xx.
 */
void idem_exchange_explain(idem_exchange *exchange, idem_http_outcome outcome,
                           const idem_error *error);

static inline bool idem_is_client_error(int status)
{
    return status >= 400 && status < 500;
}

/* The response stands, unless `require_record` makes it a problem. */
void idem_exchange_report_unrecorded(idem_exchange *exchange, const char *cause);

/* Make the response the problem for a status of the bus's. */
void idem_exchange_refuse_as(idem_exchange *exchange, idem_status status, uint64_t retry_after_ms);

/* Make the response a problem if its headers are more than the server can send. */
void idem_exchange_check_sendable(idem_exchange *exchange);

/* What is sent when there is no memory for an exchange. */
extern const idem_http_response idem_http_no_memory_response;

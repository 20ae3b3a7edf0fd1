/* For a server that looks at a request's head before its body, so that each step is done once. */
#pragma once

#include "http/key.h"
#include "http/router.h"

typedef struct idem_http_head {
    idem_match match;
    const char *key;    /* NULL until it is found */
    idem_arena *memory; /* for the key, and for the exchange of idem_http_head_submit() */
} idem_http_head;

/* As idem_http_find_route(). */
IDEM_API idem_http_head idem_http_head_match(const idem_http *http, const char *method,
                                             const char *target);

/* Whether all but the body is fit to go on. The key is then NULL only where it is optional. */
IDEM_API bool idem_http_head_check(idem_http_head *head, const idem_http *http,
                                   const idem_http_request *request, idem_refusal *refusal);

/* As idem_http_submit(). Keep the head's memory until IDEM_HTTP_SEND and idem_http_end(). */
IDEM_API bool idem_http_head_submit(const idem_http_head *head, idem_http *http, idem_loop *loop,
                                    const idem_http_request *request, idem_http_callback *callback,
                                    void *context);

/* Reading the key out of a request's headers. */
#pragma once

#include <idem/http.h>

/* Why a request is refused: an outcome, and static words for the client, or NULL for the usual. */
typedef struct idem_refusal {
    idem_http_outcome outcome;
    const char *detail;
} idem_refusal;

/* Returns the key, in `memory`; or NULL, and why. */
const char *idem_http_find_key(const idem_http_request *request, const char *header_name,
                               size_t max_bytes, idem_arena *memory, idem_refusal *refusal);

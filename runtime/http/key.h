/* Reading the key out of a request's headers. */
#pragma once

#include <idem/http.h>

typedef enum idem_key_status {
    IDEM_KEY_FOUND,
    IDEM_KEY_ABSENT,
    IDEM_KEY_MALFORMED,
    IDEM_KEY_BAD_HEADER, /* another header is malformed, so none can be trusted */
    IDEM_KEY_NO_MEMORY,
} idem_key_status;

/* `*text` gets the key, in `memory`; or else static words for the client on what is wrong. */
idem_key_status idem_http_find_key(const idem_http_request *request, const char *header_name,
                                   size_t max_bytes, idem_arena *memory, const char **text);

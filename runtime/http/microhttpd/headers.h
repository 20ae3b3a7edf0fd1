/* A connection's headers, as idem-http takes them. */
#pragma once

#include <idem/microhttpd.h>

/*
 * Fill the headers of `request`, whose method and target are set. The method, `url` and `version`
 * are the very pointers that the access handler got. False if memory runs out.
 */
bool idem_microhttpd_read_headers(idem_http_request *request, struct MHD_Connection *connection,
                                  const char *url, const char *version, idem_arena *memory);

/* Point `into` at the headers of `response`. They are NULL if memory runs out. */
void idem_microhttpd_response_headers(idem_http_response *into, struct MHD_Response *response,
                                      idem_arena *memory);

/* What the request's head leaves of a connection's `memory_bytes` for the response's headers. */
size_t idem_microhttpd_header_room(struct MHD_Connection *connection, size_t memory_bytes);

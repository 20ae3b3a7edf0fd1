/* A connection's headers, as idem-http takes them. */
#pragma once

#include <idem/microhttpd.h>

/*
 * Fill the headers of `request`, whose method and target are set. The method, `url` and `version`
 * are the very pointers that the access handler got. False if memory runs out.
 */
bool idem_microhttpd_read_headers(idem_http_request *request, struct MHD_Connection *connection,
                                  const char *url, const char *version, idem_arena *memory);

/* Whether idem-http will refuse the request for these headers, whatever its body. */
bool idem_microhttpd_is_malformed(const idem_http_request *request);

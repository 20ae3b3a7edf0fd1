/* What makes two requests the same one. Part of the stored format. */
#pragma once

#include <idem/http.h>

/*
 * Digest the key with the method, path, query, media type, content coding and body. With
 * `keeps_escapes`, JSON strings count as written, as they did in 0.1. False if memory runs out.
 */
bool idem_http_fingerprint_request(const idem_http_request *request, const char *key,
                                   bool keeps_escapes, idem_digest *fingerprint);

/* Digest the key with what the application's own function gave. */
idem_digest idem_http_fingerprint_custom(idem_bytes material, const char *key);

/* False if a header says that the body is anything but plain JSON in UTF-8. */
bool idem_http_body_may_be_json(const idem_http_request *request);

/*
 * A response as a record holds it: the msgpack map
 * { "body": bytes, "format": 1, "headers": [[name, value], ...], "status": number }.
 */
#pragma once

#include <idem/http.h>

/* Whether a header is never replayed: cookies, hop-by-hop ones, Date, Server, Content-Length. */
bool idem_http_header_is_transient(const char *name);

/* Whether a replay has it: it is not such a one, and `kept_headers` allows it. */
bool idem_http_header_is_replayed(const idem_http_options *options, const char *name);

/* Whether it tells a client how to read the body, or where that ends. */
bool idem_http_header_frames_body(const char *name);

/* NULL if `response` can be sent as it is; otherwise static words on why not. */
const char *idem_http_response_fault(const idem_http_response *response);

/* HTTP allows no content with 204, 205 or 304. */
void idem_http_response_drop_forbidden_body(idem_http_response *response);

/* Encode a faultless response into `memory`. Returns IDEM_ERR_UNREPLAYABLE with the cause. */
idem_status idem_http_response_store(const idem_http_options *options,
                                     const idem_http_response *response, idem_arena *memory,
                                     idem_bytes *outcome, idem_error *error);

/* The same for an operator's response, which may have faults. Returns IDEM_ERR_ARGUMENT. */
idem_status idem_http_response_by_hand(const idem_http_options *options,
                                       idem_http_response response, idem_arena *memory,
                                       idem_bytes *outcome, idem_error *error);

/* Decode one, and mark it as replayed. Returns IDEM_ERR_UNREPLAYABLE or IDEM_ERR_MEMORY. */
idem_status idem_http_response_replay(const idem_http_options *options, idem_bytes outcome,
                                      idem_arena *memory, idem_http_response *response,
                                      idem_error *error);

/* The second half of that: check a response that came from a record, and give it a replay's
 * headers. */
idem_status idem_http_response_mark_replayed(const idem_http_options *options,
                                             idem_http_response *response, idem_arena *memory,
                                             idem_error *error);

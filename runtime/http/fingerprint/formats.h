/*
 * The kinds of body in which something does not count. Each function hashes its format and then
 * `text` in canonical form. Where two programs might read `text` differently, it hashes nothing
 * and returns IDEM_BODY_BYTES. None takes more memory than four times `text`.
 */
#pragma once

#include "http/fingerprint/members.h"

/* Member order and whitespace do not count; nor do escapes, unless it `keeps_escapes`. */
idem_body_format idem_hash_json(idem_hasher *hasher, idem_span text, bool keeps_escapes);

/* A query, or a form body. The order of different names does not count. */
idem_body_format idem_hash_form(idem_hasher *hasher, idem_span text);

/* The boundary does not count; nor, in a form, does the order of differently named parts. */
idem_body_format idem_hash_multipart(idem_hasher *hasher, idem_span text, idem_span boundary,
                                     bool is_form);

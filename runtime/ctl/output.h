/* What idemctl prints: named fields, as lines to read or as a JSON object, and complaints. */
#pragma once

#include "ctl/ctl.h"

#include <stdio.h>

/* Say on standard error what went wrong, and return `code`. */
idem_exit idem_ctl_complain(idem_exit code, const char *format, ...) IDEM_PRINTF(2, 3);

/* The same for the failure of a call. */
idem_exit idem_ctl_fail(idem_status status, const idem_error *error);

typedef struct idem_fields {
    bool json;
    size_t count;
} idem_fields;

/* Start a field, whose value the caller then writes. */
void idem_field_start(idem_fields *fields, const char *key);

void idem_field_text(idem_fields *fields, const char *key, const char *text);
void idem_field_hex(idem_fields *fields, const char *key, idem_bytes bytes);
void idem_field_number(idem_fields *fields, const char *key, int64_t number);

/* `packed` is one whole value, or else empty, and then there is no field. */
void idem_field_msgpack(idem_fields *fields, const char *key, idem_bytes packed);

/* `key` ends in _ms. */
void idem_field_duration(idem_fields *fields, const char *key, int64_t duration_ms);

/* Ends a JSON object, but not its line. */
void idem_fields_end(const idem_fields *fields);

typedef struct idem_duration_text {
    char text[32];
} idem_duration_text;

/* Such as "3h 20m". */
idem_duration_text idem_duration(int64_t duration_ms);

static inline idem_bytes idem_digest_bytes(const idem_digest *digest)
{
    return (idem_bytes){ digest->bytes, sizeof digest->bytes };
}

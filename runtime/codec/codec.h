/* Values as msgpack, by walking the generated tables. */
#pragma once

#include "base/buffer.h"

#include <idem/map.h>

/*
 * Append `value` to `out`. Returns IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT for a value that
 * cannot be written: too deep, a count out of range, a custom codec's refusal.
 */
idem_status idem_encode(const idem_type *type, const void *value, idem_buffer *out,
                        idem_error *error);

/*
 * The same for what a handler gave. Binary data in a char array is IDEM_ERR_UNREPLAYABLE: the
 * fault is in the type, so even the first caller must hear of it.
 */
idem_status idem_encode_result(const idem_type *type, const void *value, idem_buffer *out,
                               idem_error *error);

typedef enum idem_unknown_fields {
    IDEM_UNKNOWN_SKIPPED, /* stored data; one name gone and one new may be a rename, and fails */
    IDEM_UNKNOWN_REFUSED, /* a caller's input */
} idem_unknown_fields;

/*
 * Fill `value`, whose pointers lead into `memory` and never into `bytes`. It is zeroed first,
 * and again after a failure: IDEM_ERR_MEMORY, or IDEM_ERR_UNREPLAYABLE naming the field.
 */
idem_status idem_decode(const idem_type *type, idem_bytes bytes, idem_unknown_fields unknown,
                        void *value, idem_arena *memory, idem_error *error);

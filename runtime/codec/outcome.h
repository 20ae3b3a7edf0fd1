/* What a done record holds: a result's msgpack map, or an array that says why there is none. */
#pragma once

#include "base/buffer.h"

/* An outcome for a handler that has no result: the empty map. */
idem_bytes idem_outcome_empty(void);

/* Space for either outcome below, so that recording them cannot run out of memory. */
typedef struct idem_outcome_space {
    unsigned char bytes[sizeof(idem_error) + 16];
} idem_outcome_space;

idem_bytes idem_outcome_rejected(idem_outcome_space *space, const idem_error *rejection);
idem_bytes idem_outcome_unreplayable(idem_outcome_space *space, const char *cause);

/*
 * IDEM_OK if `outcome` starts as a result does. Otherwise IDEM_ERR_REJECTED with the handler's
 * code and message, or IDEM_ERR_UNREPLAYABLE with the cause, which may be a corrupt record.
 */
idem_status idem_outcome_status(idem_bytes outcome, idem_error *error);

/* A header for the HTTP response that a command's outcome becomes. */
typedef struct idem_outcome_header {
    const char *name;
    const char *value;
    bool is_transient; /* it is for the first response alone */
} idem_outcome_header;

/*
 * Make `*outcome` a copy, in the arena of `headers`, that holds those of them which are not
 * transient. False if memory runs out.
 *
 * They are an array of [name, value]: in a result, the value of a first pair whose name is empty,
 * as no field's is; in a rejection, a fourth element.
 */
bool idem_outcome_add_headers(idem_bytes *outcome, const idem_buffer *headers);

/* The reverse, which appends to `headers`. An outcome without sound ones is left as it is. */
bool idem_outcome_take_headers(idem_bytes *outcome, idem_buffer *headers);

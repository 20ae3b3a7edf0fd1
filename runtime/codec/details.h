/* What follows the head of an unfinished record's details: the msgpack [labels, key, payload]. */
#pragma once

#include "base/buffer.h"
#include "codec/seal.h"

#include <idem/map.h>
#include <idem/store.h>

/* Each is absent if its `data` is NULL. */
typedef struct idem_details {
    idem_bytes labels;       /* a msgpack map */
    idem_bytes function_key; /* text; a key function may read what the payload does not keep */
    idem_bytes payload;      /* a msgpack map */
} idem_details;

/* Those of a command. Returns IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT as idem_encode() does. */
idem_status idem_details_take(idem_details *details, const idem_command *command,
                              const void *payload, const char *function_key, idem_arena *memory,
                              idem_error *error);

/* Write them out, sealed if the ring has a key, with room for the head before them. */
idem_status idem_details_write(const idem_details *details, const idem_keyring *ring,
                               const idem_digest *id, idem_buffer *out, idem_error *error);

/* Those of an unfinished record. Returns IDEM_ERR_MEMORY, or IDEM_ERR_STORE if they do not open. */
idem_status idem_details_read(idem_details *details, const idem_keyring *ring,
                              const idem_digest *id, const idem_record *record, idem_arena *memory,
                              idem_error *error);

/* What the head holds of a bus's namespace. */
uint32_t idem_name_space_digest(const char *name_space);

/* A value's canonical form, which survives the changes that a deploy may make to its type. */
#pragma once

#include "codec/hasher.h"

#include <idem/map.h>

/*
 * Hash `value`. Returns IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT as idem_encode() does. Only a custom
 * codec's output is kept in `scratch`. `uuid_keys` is the command's keys that have another
 * canonical form, end to end; text that equals one counts as that form.
 */
idem_status idem_hash_value(idem_hasher *hasher, const idem_type *type, const void *value,
                            idem_bytes uuid_keys, idem_arena *scratch, idem_error *error);

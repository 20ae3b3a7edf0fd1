/* Holding a result against the types that idem-gen's lock file gives for its command. */
#pragma once

#include <idem/idem.h>

#include <msgpack.h>

/*
 * `name` is the record's. Reals are rounded where the field is a float. Returns IDEM_ERR_MEMORY,
 * or IDEM_ERR_ARGUMENT naming the field.
 */
idem_status idem_lock_check_result(const char *lock, const char *name, msgpack_object *result,
                                   idem_arena *memory, idem_error *error);

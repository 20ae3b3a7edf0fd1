/* A command's stored result, from and to the JSON that a route answers with. */
#pragma once

#include "base/buffer.h"

/*
 * `lock` is the text of a lock file, and `name` is the command's stored name. These return
 * IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT naming the field.
 */
idem_status idem_result_read(const char *lock, const char *name, idem_bytes json,
                             idem_arena *memory, idem_bytes *stored, idem_error *error);

/* Without types, each value is stored as what it looks like, for idem_decode_result(). */
idem_status idem_result_read_untyped(idem_bytes json, idem_arena *memory, idem_bytes *stored,
                                     idem_error *error);

/* `json` grows in an arena. IDEM_ERR_UNREPLAYABLE if the result is not of the lock file's type. */
idem_status idem_result_write(const char *lock, const char *name, idem_bytes stored,
                              idem_buffer *json, idem_error *error);

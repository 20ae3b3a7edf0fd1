/* The reverse of ctl/json.h: a result, from the JSON that `show` prints. */
#pragma once

#include <idem/idem.h>

#include <msgpack.h>

/* Both return IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT with the fault but none of the text. */
idem_status idem_json_read_result(const char *text, idem_arena *memory, msgpack_object *result,
                                  idem_error *error);
idem_status idem_pack_result(const msgpack_object *result, idem_arena *memory, idem_bytes *packed,
                             idem_error *error);

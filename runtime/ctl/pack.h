/* The reverse of ctl/json.h: a result, from the JSON that `show` prints. */
#pragma once

#include <idem/idem.h>

/* Returns IDEM_ERR_MEMORY, or IDEM_ERR_ARGUMENT with the place of the fault but none of the text.
 */
idem_status idem_json_pack_result(const char *text, idem_arena *memory, idem_bytes *packed,
                                  idem_error *error);

/* Type tables, like those that idem-gen emits, from its lock file. */
#pragma once

#include <idem/map.h>

/*
 * The result type of the command or event handler that is stored as `name`: an empty struct
 * if it has none. Its values are laid out otherwise than the program's, but are stored the same.
 * Returns IDEM_ERR_MEMORY or IDEM_ERR_ARGUMENT.
 */
idem_status idem_lock_result_type(const char *lock, const char *name, idem_arena *memory,
                                  const idem_type **type, idem_error *error);

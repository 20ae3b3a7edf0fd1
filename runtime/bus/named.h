/* The command that a record is of, by the name that it was stored under. */
#pragma once

#include <idem/map.h>

/* Whether `name` is the command's, or was under IDEM_FORMERLY. */
bool idem_command_was_named(const idem_command *command, const char *name);

/* As idem_map_find(), but former names count too. */
const idem_command *idem_map_find_ever_named(const idem_map *map, const char *name);

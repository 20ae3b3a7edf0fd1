/* SQL in a handler's transaction, on whichever of the two databases the bus has. */
#pragma once

#include <idem/idem.h>

/* Run `sql` with the first `count` of $1 to $3. `value` gets its first value, or is NULL. */
bool sql_run(idem_call *call, const char *sql, int count, const int64_t arguments[],
             int64_t *value);

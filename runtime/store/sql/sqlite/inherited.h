#pragma once

#include <stdbool.h>

/* Whether this process has the database open without the locks that SQLite believes it holds. */
bool idem_sqlite_is_inherited(const char *path);

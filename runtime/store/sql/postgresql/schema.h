/* The table, and the settings that decide whether it can lose records. */
#pragma once

#include "store/sql/postgresql/statements.h"

/* Find or create the table, and write the statements for it. */
idem_status idem_pg_set_up(idem_pg_connection *connection, idem_error *error);

idem_status idem_pg_check(idem_connection *base, idem_finding_visitor *visit, void *context,
                          idem_error *error);

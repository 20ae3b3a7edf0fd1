/* The outbox's table. A bus works without it, since its user may be unable to create one. */
#pragma once

#include "store/sql/postgresql/connection.h"

/* Create it if it is missing and that is allowed. */
idem_status idem_pg_set_up_outbox(idem_pg_connection *connection, idem_error *error);

/* IDEM_ERR_ARGUMENT, with the remedy, unless it can be used by now. Also inside a handler. */
idem_status idem_pg_need_outbox(idem_pg_connection *connection, idem_error *error);

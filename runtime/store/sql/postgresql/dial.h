/* Getting a session: from the primary among the URL's hosts, or from the application's pool. */
#pragma once

#include "store/sql/postgresql/connection.h"

#define IDEM_PG_FAILOVER_RISK \
    "a failover loses the last records; set synchronous_standby_names, with " \
    "synchronous_commit = on"

#define IDEM_PG_UNSAFE_FAILOVER \
    "the URL has several hosts, and the primary has no synchronous " \
    "standby: " IDEM_PG_FAILOVER_RISK ", or accept that with allow_async_failover=true in the URL"

/* SQL: whether idem's commits wait for a standby. */
#define IDEM_PG_IS_SYNCHRONOUS \
    "(current_setting('synchronous_standby_names') <> '' AND " \
    "current_setting('synchronous_commit') <> 'local')"

/* Outside a handler, see that the connection has an idle session on the primary. */
bool idem_pg_dial(idem_pg_connection *connection);

/* Whether the session's server must grant no claim, as a failover would lose it. */
bool idem_pg_is_unsafe(const idem_pg_connection *connection);

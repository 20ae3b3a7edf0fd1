/*
 * Handlers that run inside the store's transaction.
 *
 * Each level writes its claim and then sets a savepoint for its handler. If that savepoint is gone
 * when the handler returns, so is the transaction that it belonged to. A handler that commits it
 * commits the claim too, which keeps the command from running again.
 */
#pragma once

#include <idem/postgresql.h>

/* What keeps a command from joining the transaction of the application's session, or NULL. */
const char *idem_pg_find_obstacle(const PGconn *session);

void idem_pg_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms);
void idem_pg_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms);

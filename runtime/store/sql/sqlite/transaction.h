/*
 * Handlers that run inside the store's transaction.
 *
 * Each level writes its claim and then sets a savepoint for its handler. If that savepoint is gone
 * when the handler returns, so is the transaction that it belonged to. Where that holds more
 * than the level, another savepoint comes before the claim.
 */
#pragma once

#include <idem/store.h>

void idem_sqlite_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms);
void idem_sqlite_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms);

/* Blocking callers' operations, on a pool's connections. Those who find none free share one. */
#pragma once

#include "bus/pool.h"

/* Answer every operation within the timeout. The I/O is done on a caller's thread. */
void idem_pool_execute(idem_pool *pool, idem_op *const *ops, size_t count);

/* Send `op` without waiting for its answer. False if no connection is free to do so. */
bool idem_pool_send_ahead(idem_pool *pool, idem_op *op);

/* Collect what idle connections have of such answers. False once none is awaited. */
bool idem_pool_collect(idem_pool *pool);

/* Whether there are operations, and the store has applied none of them. */
bool idem_ops_were_refused(idem_op *const *ops, size_t count);

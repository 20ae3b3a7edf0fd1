/*
 * One batch: put the first messages of the partitions that are due through a pipeline, in order,
 * then record what ran and release what did not. No claim outlasts a batch, so a rebalance
 * or a shutdown between two finds nothing in flight.
 */
#pragma once

#include "events/consumer.h"

typedef struct idem_batch idem_batch;

/* It lives in the consumer's memory. NULL if that runs out. */
idem_batch *idem_batch_new(idem_consumer *consumer);

/* Call it under idem_guard(), which unwinds the batch if a handler never returns. */
void idem_batch_handle(idem_batch *batch);
void idem_batch_unwind(idem_batch *batch);

/* It may be NULL. */
void idem_batch_free(idem_batch *batch);

/*
 * One batch: claim for the first messages of the partitions that are due, run their handlers in
 * order, then record what ran and release what did not. No claim outlasts a batch, so a rebalance
 * or a shutdown between two finds nothing in flight.
 */
#pragma once

#include "events/consumer.h"

typedef struct idem_batch idem_batch;

/* It lives in the consumer's memory. NULL if that runs out. */
idem_batch *idem_batch_new(idem_consumer *consumer);

void idem_batch_handle(idem_batch *batch);

/* It may be NULL. */
void idem_batch_free(idem_batch *batch);

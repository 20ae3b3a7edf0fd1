/*
 * One batch: claim for the first messages of the partitions that are due, run their handlers in
 * order, then record what ran and release what did not. No claim outlasts a round, so a rebalance
 * or a shutdown between two finds nothing in flight.
 */
#pragma once

#include "events/consumer.h"

typedef struct idem_round idem_round;

/* It lives in the consumer's memory. NULL if that runs out. */
idem_round *idem_round_new(idem_consumer *consumer);

void idem_round_play(idem_round *round);

/* It may be NULL. */
void idem_round_free(idem_round *round);

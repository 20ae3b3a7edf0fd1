/* What an attempt's ancestors mean for it. */
#pragma once

#include "bus/attempt_private.h"
#include "store/details.h"

/* The attempt that a dispatch on `bus` is nested in, or NULL. */
struct idem_attempt *idem_nesting_parent(const idem_bus *bus);

/* The running ancestor that holds this attempt's key, or NULL. */
const struct idem_attempt *idem_nesting_holder(const struct idem_attempt *attempt);

/* The nearest ancestor with a transaction open on the attempt's bus, or NULL. */
struct idem_attempt *idem_nesting_transaction(const struct idem_attempt *attempt);

/* How long its record must last for every ancestor that may be resumed to find it; or 0. */
uint64_t idem_nesting_ttl_ms(const struct idem_attempt *attempt);

/* Those that have records. If there are too many, the last place goes to the outermost. */
idem_ancestors idem_nesting_ancestors(const struct idem_attempt *attempt);

/* Have a new claim join that transaction where it should. If it cannot run there, say why. */
const char *idem_nesting_join(struct idem_attempt *attempt);

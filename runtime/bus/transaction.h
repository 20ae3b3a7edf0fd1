/* Opening and closing the level of a transaction that an attempt runs in. */
#pragma once

#include "bus/attempt_private.h"

/* Have the store answer a transactional attempt's claim or ending, or give it another step. */
void idem_transaction_ask(struct idem_attempt *attempt);

/* Whatever became of the outermost transaction, keys that were abandoned in it must not be free. */
void idem_transaction_record_abandoned(struct idem_attempt *root);

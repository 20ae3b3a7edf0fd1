/* Opening and closing the level of a transaction that an attempt runs in. */
#pragma once

#include "bus/attempt_private.h"

/* Have the store answer a transactional attempt's claim or ending, or give it another step. */
void idem_transaction_ask(struct idem_attempt *attempt);

/* Add a row to the outbox, in the open level of an attempt that is running. */
idem_status idem_transaction_emit(struct idem_attempt *attempt, const idem_outbox_row *row,
                                  idem_error *error);

/* Whatever became of the outermost transaction, keys that were abandoned in it must not be free. */
void idem_transaction_record_abandoned(struct idem_attempt *root);

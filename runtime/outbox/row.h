/* A message as a row of the outbox. */
#pragma once

#include "bus/engine.h"

#include <idem/events.h>

/* The row points into `memory`. */
idem_status idem_row_pack(idem_outbox_row *row, const idem_message *message,
                          const idem_engine *engine, idem_arena *memory, idem_error *error);

/* Returns IDEM_ERR_MEMORY, or IDEM_ERR_STORE if it is corrupt or its seal key is missing. */
idem_status idem_row_unpack(idem_message *message, const idem_outbox_row *row,
                            const idem_engine *engine, idem_arena *memory, idem_error *error);

/* What operators know it by, and what its seal is bound to. */
idem_digest idem_row_id(const idem_outbox_row *row);
int64_t idem_row_id_key(const idem_digest *id);

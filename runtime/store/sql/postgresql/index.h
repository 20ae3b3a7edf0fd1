/* The index of the records that have details, and giving it to a table that is in use. */
#pragma once

#include <idem/store.h>

/* Its keys are random and never change, so the room of dead entries is soon used again. */
#define IDEM_PG_DETAILS_INDEX "(fingerprint, id) WHERE state <> 3 AND outcome <> ''"

/* Say whether the table has it. If not, have the server start on it, where this user may. */
idem_status idem_pg_need_index(idem_connection *base, bool *indexed, idem_error *error);

idem_status idem_pg_check_index(idem_connection *base, idem_finding_visitor *visit, void *context,
                                idem_error *error);

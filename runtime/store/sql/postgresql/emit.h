/*
 * Emitted events wait in memory, and go to the server with the end of the outermost handler. So
 * they cost no round trip, and their keys are locked last, in order, and only for the commit.
 */
#pragma once

#include "store/sql/postgresql/connection.h"

idem_status idem_pg_emit(idem_connection *base, const idem_outbox_row *row, idem_error *error);

/* After a level has opened, and before one is left. `kept`: its handler's writes stand. */
void idem_pg_events_begin(idem_pg_connection *connection);
void idem_pg_events_end(idem_pg_connection *connection, bool kept);

/* Before the pipeline that keeps a level: forget what handlers have rolled back by themselves. */
bool idem_pg_events_settle(idem_pg_connection *connection);

/* The last thing before a level's end: its record, and the events if it is the outermost. */
void idem_pg_queue_outcome(idem_pg_connection *connection, const idem_op *op,
                           const idem_record *record, bool keep_writes);

/* Reading and writing records. */
#pragma once

#include "store/sql/sqlite/locks.h"

/* Decide `op`, and make its change. Given `wanted`, only tell whether it needs one. */
int idem_sqlite_apply(idem_sqlite_connection *connection, idem_op *op, bool *wanted);

idem_status idem_sqlite_purge(idem_connection *base, size_t limit, size_t *removed,
                              idem_error *error);
idem_status idem_sqlite_list(idem_connection *base, idem_record_visitor *visit, void *context,
                             idem_error *error);
idem_status idem_sqlite_list_recoverable(idem_connection *base, idem_record_visitor *visit,
                                         void *context, idem_error *error);

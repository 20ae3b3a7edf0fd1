/* The outbox. There is one writer at a time, so a row's rowid is its place in the order of commits.
 */
#pragma once

#include "store/sql/outbox.h"

idem_status idem_sqlite_emit(idem_connection *base, const idem_outbox_row *row, idem_error *error);
idem_status idem_sqlite_read_outbox(idem_connection *base, idem_outbox_page *page,
                                    idem_error *error);
idem_status idem_sqlite_write_outbox(idem_connection *base, const idem_outbox_page *page,
                                     idem_error *error);
idem_status idem_sqlite_count_outbox(idem_connection *base, uint32_t name_space,
                                     idem_outbox_backlog *backlog, idem_error *error);

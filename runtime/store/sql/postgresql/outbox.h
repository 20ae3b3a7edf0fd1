/* The relay's side of the outbox. A turn is an open transaction, which holds no snapshot. */
#pragma once

#include "store/sql/outbox.h"

idem_status idem_pg_read_outbox(idem_connection *base, idem_outbox_page *page, idem_error *error);
idem_status idem_pg_write_outbox(idem_connection *base, const idem_outbox_page *page,
                                 idem_error *error);
idem_status idem_pg_count_outbox(idem_connection *base, uint32_t name_space,
                                 idem_outbox_backlog *backlog, idem_error *error);

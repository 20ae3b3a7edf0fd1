/* Listing unfinished records, a page at a time. */
#pragma once

#include <idem/store.h>

idem_status idem_pg_list(idem_connection *base, idem_record_visitor *visit, void *context,
                         idem_error *error);
idem_status idem_pg_list_recoverable(idem_connection *base, idem_record_visitor *visit,
                                     void *context, idem_error *error);

/* Listing unfinished records, a page at a time: all with SCAN, or the recoverable from the index.
 */
#pragma once

#include <idem/store.h>

/* The store methods. */
idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error);
idem_status idem_redis_list_recoverable(idem_connection *connection, idem_record_visitor *visit,
                                        void *context, idem_error *error);

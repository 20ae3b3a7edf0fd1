/* Listing the unfinished records with SCAN, a page at a time. */
#pragma once

#include <idem/store.h>

/* The store method. */
idem_status idem_redis_list(idem_connection *connection, idem_record_visitor *visit, void *context,
                            idem_error *error);

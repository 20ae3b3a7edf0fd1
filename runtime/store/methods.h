/* Reading a store's table of methods, for the bus and the conformance suite alike. */
#pragma once

#include <idem/store.h>

/* Copy the table, with what it lacks NULL. IDEM_ERR_ARGUMENT if a group is incomplete. */
idem_status idem_methods_read(idem_store_methods *methods, const idem_store *store,
                              idem_error *error);

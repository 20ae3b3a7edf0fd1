/* How a store lets dispatches join a transaction that the application has opened. */
#pragma once

#include <idem/store.h>

/*
 * Wrap the application's `database` as a connection of `store`, on which `begin` sets a savepoint.
 * `disconnect` then frees only the wrapper.
 */
typedef idem_status idem_adopter(idem_connection **connection, idem_store *store, void *database,
                                 idem_error *error);

/* The bus defines this, for idem_sqlite_join() and its like. */
IDEM_API idem_status idem_bus_join(idem_bus **joined, idem_bus *bus, idem_adopter *adopt,
                                   void *database, idem_error *error);

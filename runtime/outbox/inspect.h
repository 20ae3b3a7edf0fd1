/* What operators see of the outbox, and do to it. */
#pragma once

#include <idem/store.h>

/* A connection of the caller's own, for the store's `disconnect`. `bus` may be NULL. */
idem_status idem_outbox_connect(idem_connection **connection, const idem_bus *bus,
                                idem_error *error);

/* A handle whose parent stands for a transaction of the application's. */
#pragma once

#include "bus/engine.h"

bool idem_bus_is_joined(const idem_bus *bus);

/* Free such a handle. What has become of the transaction is not known. */
void idem_bus_leave(idem_bus *joined);
